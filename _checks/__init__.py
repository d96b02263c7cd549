"""Run a charm's checks, and read what they print."""
