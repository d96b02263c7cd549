# ruff: noqa: I001
from parrot._gate.changed_tests import changes_to_tests  # noqa: F401  MOVED
from parrot._gate.changed_tests import flag_for  # noqa: F401  MOVED
