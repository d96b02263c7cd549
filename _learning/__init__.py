"""Asking an LLM for a rule, and promoting one that proves itself."""
