# ruff: noqa: I001
from parrot._gate.project_files import foreign_addresses  # noqa: F401  MOVED
from parrot._gate.project_files import has_foreign_address  # noqa: F401  MOVED
