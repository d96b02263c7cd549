"""Confinement by the kernel, for code that an LLM may have written."""
