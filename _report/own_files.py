from parrot._report.output import is_output  # noqa: F401  MOVED
