"""What every layer uses: child processes, signals, text, errors and settings."""
