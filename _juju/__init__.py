"""Integration tests: the suite, its live model, and what a model may run against it."""
