from parrot._sandbox.sandbox import around_the_checkout  # noqa: F401  MOVED
