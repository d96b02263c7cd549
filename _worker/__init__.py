"""The queue of failure reports, and the worker that heals them. Both need the extra `worker`."""

from importlib.util import find_spec

from parrot._base.errors import SetupError

if not all(map(find_spec, ("procrastinate", "psycopg"))):
    raise SetupError(
        "the queue needs the extra `worker`; in its clone, run `uv tool install '.[worker]'`"
    )
