from parrot._delivery.fix_pull import DoesNotFit  # noqa: F401  MOVED
