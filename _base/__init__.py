"""The basics that every layer uses: child processes, signals, text, errors and settings."""
