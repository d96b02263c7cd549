from parrot._delivery.hosts import NEEDS_A_USER  # noqa: F401  MOVED
