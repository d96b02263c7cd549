"""`python -m parrot`: parsing and exit codes."""

import gc
import os
import sys

# `python -m` puts the current folder first on the path, where a charm's files could shadow ours.
if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]

from pathlib import Path

from parrot._base.settings import Collection, Deliver, Options
from parrot._commands import exit_code_of


def _dispatch() -> int:
    match sys.argv[1:]:
        # The command that stands in front of every CI job. Loading click would be a quarter of
        # what parrot adds to a green run.
        case ["lint" | "static" | "unit" as name, "--charm-path", path]:
            from parrot._heal import heal

            return heal(
                Options(Collection(name), Path(path), Deliver.default(os.environ)), os.environ
            )
    from parrot._commands.cli import dispatch

    return dispatch()


def main() -> None:
    code = exit_code_of(_dispatch)
    gc.freeze()  # spares the interpreter a last walk over every object
    sys.exit(code)


if __name__ == "__main__":
    main()
