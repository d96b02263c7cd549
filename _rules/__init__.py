"""Rule files: their format, where they are found, and how they match a log."""
