"""Read a failed CI run: its jobs, their logs and their causes."""
