from parrot._checks.tox import tox_lock as turn_at_tox  # noqa: F401  MOVED
