"""Get a result to people: as a fix PR, a comment, suggestions, or edits to their checkout."""
