"""`python -m parrot`: parsing and exit codes."""

import gc
import os
import sys

# `python -m` puts the current folder first on the path, where a charm's files could shadow ours.
if __name__ == "__main__" and not sys.flags.safe_path:
    del sys.path[0]

from pathlib import Path

from parrot._base.settings import Collection, Deliver, Options
from parrot._cli import exit_code_of

_EVERYDAY_OPTIONS = {"--charm-path", "--output-dir", "--deliver", "--env"}


def _everyday_options(argv: list[str]) -> Options | None:
    """The command that stands in front of every CI job. None for anything else, errors included.

    Loading click would be a quarter of what parrot adds to a green run.
    """
    name, *rest = argv or [""]
    given = dict(zip(rest[::2], rest[1::2], strict=False))
    is_plain = 2 * len(given) == len(rest) and given.keys() <= _EVERYDAY_OPTIONS
    deliver = given.get("--deliver", Deliver.default(os.environ))
    if name not in ("lint", "static", "unit") or not is_plain or deliver not in list(Deliver):
        return None
    return Options(
        Collection(name),
        Path(given.get("--charm-path", ".")),
        Deliver(deliver),
        output_dir=Path(given["--output-dir"]) if "--output-dir" in given else None,
        env=given.get("--env", ""),
    )


def _dispatch() -> int:
    if options := _everyday_options(sys.argv[1:]):
        from parrot._cli.failed_commit import require_the_failed_commit
        from parrot._pipeline.heal import heal

        require_the_failed_commit([options.charm_path], options.deliver, os.environ)
        return heal(options, os.environ)
    from parrot._cli.cli import dispatch

    return dispatch()


def main() -> None:
    gc.set_threshold(50_000)  # at the default, collecting is a quarter of loading an LLM's SDK
    code = exit_code_of(_dispatch)
    gc.freeze()  # spares the interpreter a last walk over every object
    sys.exit(code)


if __name__ == "__main__":
    main()
