"""`parrot flaky`: list the repository's unreliable tests."""

import os
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from parrot._base.errors import SetupError
from parrot._cli.shared_options import json_option
from parrot._cli.tables import print_json, print_table
from parrot._delivery.flakes import Flakes
from parrot._delivery.hosts import Host
from parrot._delivery.remote import Remote
from parrot._workspace.checkout import find_checkout
from parrot._workspace.repo import Repo, empty_repo

_MOST_SHOWN = 20


@click.command()
@json_option
def flaky(as_json: bool) -> None:
    """List the tests that have failed and then passed on the same commit, the worst first.

    It reads what parrot has recorded on the remote `origin`, and changes nothing.
    """
    checkout = find_checkout(Path.cwd())
    if not checkout:
        raise SetupError("this is not in a git repository; run `parrot flaky` in your charm's")
    with tempfile.TemporaryDirectory(prefix="parrot-flakes-") as folder:
        repo = empty_repo(Path(folder), checkout.head(os.environ))
        remote = Remote(repo, Host.from_environment(os.environ), Repo(checkout.root))
        rows = list(map(asdict, Flakes(remote).read()))
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows[:_MOST_SHOWN], ("times", "last_seen", "test"), width=200)
        if rows[_MOST_SHOWN:]:
            print(f"and {len(rows) - _MOST_SHOWN} more; --json lists them all")
    else:
        print("No test has been seen to fail and then pass on the same commit.")
