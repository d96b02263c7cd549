from parrot._workspace.repo import EMAIL  # noqa: F401, I001  MOVED
from parrot._workspace.repo import NAME  # noqa: F401  MOVED
from parrot._workspace.repo import is_sealed  # noqa: F401  MOVED
from parrot._workspace.repo import seal  # noqa: F401  MOVED
