# ruff: noqa: I001
from parrot._delivery.local import apply_to_checkout  # noqa: F401  MOVED
from parrot._delivery.local import merged_paths  # noqa: F401  MOVED
from parrot._delivery.local import why_not_here  # noqa: F401  MOVED
