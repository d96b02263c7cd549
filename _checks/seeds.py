from parrot._checks.failure import Seeds  # noqa: F401  MOVED
