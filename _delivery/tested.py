# ruff: noqa: I001
from parrot._delivery.target import ref_to_check_out  # noqa: F401  MOVED
from parrot._delivery.target import require_tested  # noqa: F401  MOVED
