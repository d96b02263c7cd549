"""Putting a task to an LLM, and taking its edits."""
