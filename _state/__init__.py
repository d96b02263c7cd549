"""What the healing of one check knows, and what has happened so far."""
