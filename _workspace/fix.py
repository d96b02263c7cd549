from parrot._workspace.change import applied  # noqa: F401, I001  MOVED
from parrot._workspace.change import as_committed  # noqa: F401  MOVED
from parrot._workspace.change import combined as side_by_side  # noqa: F401  MOVED
from parrot._workspace.change import difference  # noqa: F401  MOVED
from parrot._workspace.change import from_patch  # noqa: F401  MOVED
from parrot._workspace.change import is_within  # noqa: F401  MOVED
from parrot._workspace.change import load_fix  # noqa: F401  MOVED
from parrot._workspace.change import merge  # noqa: F401  MOVED
from parrot._workspace.change import moved_to  # noqa: F401  MOVED
from parrot._workspace.change import rebased  # noqa: F401  MOVED
from parrot._workspace.change import to_patch  # noqa: F401  MOVED
from parrot._workspace.change import tree_with  # noqa: F401  MOVED
