# ruff: noqa: I001
from parrot._delivery.hosts import Host  # noqa: F401  MOVED
from parrot._delivery.target import Target  # noqa: F401  MOVED
from parrot._delivery.target import read_target  # noqa: F401  MOVED
from parrot._delivery.target import target_of_pull  # noqa: F401  MOVED
from parrot._report.workflow import run_url  # noqa: F401  MOVED
