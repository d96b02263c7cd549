from parrot._workspace.checkout import Saved  # noqa: F401, I001  MOVED
from parrot._workspace.checkout import Start  # noqa: F401  MOVED
from parrot._workspace.checkout import record_start  # noqa: F401  MOVED
from parrot._workspace.checkout import written_since  # noqa: F401  MOVED
