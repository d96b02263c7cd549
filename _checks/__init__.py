"""Running checks and reading what they print."""
