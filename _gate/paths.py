# ruff: noqa: I001
from parrot._gate.policy import is_private  # noqa: F401  MOVED
from parrot._gate.policy import path_refusal  # noqa: F401  MOVED
