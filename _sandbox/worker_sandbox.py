"""The sandbox for a charm's first runs in a worker, whose checkout is nobody's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from parrot._base.process import without_credentials
from parrot._sandbox.readable import programs_named_in
from parrot._sandbox.sandbox import Area, Sandbox
from parrot._workspace.checkout import find_checkout

_PARROTS_OWN = re.compile(r"(PARROT|THEOW|AIDER|COPILOT|HF)_\w+|\w+_BASE_URL")


def around_the_checkout(charm_path: Path, folder: Path, environ: Mapping[str, str]) -> Sandbox:
    """Keep an index's login among the variables, since no unconfined run could install with it."""
    variables = {
        name: value
        for name, value in without_credentials(environ).items()
        if not _PARROTS_OWN.fullmatch(name)
    }
    checkout = find_checkout(charm_path)
    assert checkout, "the worker has made one"
    area = Area([checkout.root], [checkout.git_dir], checkout.root)
    return Sandbox(area, folder, environ, variables, programs_named_in(charm_path))
