# ruff: noqa: I001
from parrot._gate.behaviour import is_cosmetic  # noqa: F401  MOVED
from parrot._python.normal_form import is_same_code  # noqa: F401  MOVED
from parrot._python.syntax import FUNCTIONS  # noqa: F401  MOVED
from parrot._python.syntax import Function  # noqa: F401  MOVED
from parrot._python.syntax import last_name  # noqa: F401  MOVED
from parrot._python.syntax import parse_python  # noqa: F401  MOVED
