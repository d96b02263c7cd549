"""The checkout: its checkpoints, the fix made in it, and the gate that judges the fix."""
