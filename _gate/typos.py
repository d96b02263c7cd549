# ruff: noqa: I001
from parrot._gate.spelling import reported_typos  # noqa: F401  MOVED
from parrot._gate.spelling import respelled_names  # noqa: F401  MOVED
