"""The command line, and the steps of the action."""
