from parrot._checks.failure import places_in  # noqa: F401  MOVED
