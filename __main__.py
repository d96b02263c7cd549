"""`python -m parrot`: parsing and exit codes."""

import gc
import os
import sys

# `python -m` puts the current folder first on the path, where a charm's files could shadow ours.
if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]

from pathlib import Path

from parrot._base.options import Collection, Deliver
from parrot._cli.failed_commit import require_the_failed_commit
from parrot._pipeline.exit_codes import exit_code_of
from parrot._pipeline.green_path import run
from parrot._pipeline.request import OneCheck, Request

_EVERYDAY_OPTIONS = {"--charm-path", "--output-dir", "--deliver", "--env", "--command"}


def _everyday_request(argv: list[str]) -> Request | None:
    """Parse the command that stands in front of every CI job, or return None for any other.

    Loading click would be a quarter of what parrot adds to a green run. Errors are left to it.
    """
    name, *rest = argv or [""]
    given = dict(zip(rest[::2], rest[1::2], strict=False))
    is_plain = 2 * len(given) == len(rest) and given.keys() <= _EVERYDAY_OPTIONS
    deliver = given.get("--deliver", Deliver.default(os.environ))
    if name not in ("lint", "static", "unit") or not is_plain or deliver not in list(Deliver):
        return None
    folder, env = Path(given.get("--charm-path", ".")), given.get("--env", "")
    check = OneCheck(Collection(name), folder, env, command=given.get("--command"))
    output_dir = Path(given["--output-dir"]) if "--output-dir" in given else None
    return Request(check, Deliver(deliver), output_dir)


def _dispatch() -> int:
    request = _everyday_request(sys.argv[1:])
    if request:
        require_the_failed_commit(request.charm_paths, request.deliver, os.environ)
        return run(request, os.environ)
    from parrot._cli.cli import dispatch

    return dispatch()


def main() -> None:
    gc.set_threshold(50_000)  # at the default, collecting is a quarter of loading an LLM's SDK
    code = exit_code_of(_dispatch)
    gc.freeze()  # spares the interpreter a last walk over every object
    sys.exit(code)


if __name__ == "__main__":
    main()
