# ruff: noqa: I001
from parrot._gate.broken_imports import lost_imports  # noqa: F401  MOVED
from parrot._gate.broken_imports import lost_side_effects  # noqa: F401  MOVED
