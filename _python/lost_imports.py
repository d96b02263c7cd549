# ruff: noqa: I001
from parrot._python.import_edits import import_lines  # noqa: F401  MOVED
from parrot._python.import_edits import line_of_each_import as imports_of  # noqa: F401  MOVED
from parrot._python.import_edits import lost_imports  # noqa: F401  MOVED
from parrot._python.import_edits import with_imports_back  # noqa: F401  MOVED
from parrot._python.import_edits import without_imports  # noqa: F401  MOVED
