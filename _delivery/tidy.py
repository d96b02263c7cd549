from parrot._delivery.delivery import tidy  # noqa: F401  MOVED
