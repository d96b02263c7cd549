"""The forms in which a fix reaches a person."""
