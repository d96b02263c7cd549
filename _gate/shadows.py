from parrot._gate.broken_imports import hidden_modules  # noqa: F401  MOVED
