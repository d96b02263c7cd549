"""Red checks on real git, whose envs are shell scripts so that a run takes milliseconds.

The stand-in for tox prints what parrot reads of tox's output, and takes no other command line.
"""

import os
from contextlib import ExitStack

import pytest

from parrot._base.options import Collection, Deliver
from parrot._delivery.hosts import Host
from parrot._delivery.target import Target
from parrot._pipeline.check_healer import CheckHealer
from parrot._pipeline.copies import copy_for, require_the_faulty_files
from parrot._pipeline.request import OneCheck, Request
from parrot._pipeline.running import run_the_checks
from parrot._report.result import Attempt, Fault
from parrot._state.memory import Memory
from support.repos import commit, repository
from support.world import write_files

_TOX = """\
#!/bin/sh
case "$1 $2 $3" in
"config -e ALL") for env in envs/*; do printf '[testenv:%s]\\nenv_dir = %s\\ncommands = sh %s\\n' "${env#envs/}" "$PWD/.tox/${env#envs/}" "$env"; done ;;
"config -e "*) [ -e "envs/$3" ] ;;
"-e "*) echo "$2: commands[0]> sh envs/$2"
        sh "envs/$2" || { echo "$2: exit 1 (0.01 seconds) $PWD> sh envs/$2"; exit 1; } ;;
*) echo "unexpected arguments: $*"; exit 64 ;;
esac
"""
LINT = "! grep -Hn BAD src/*.py | sed 's/:BAD.*/:1: X001 bad/' | grep .\n"
"""Reports each line that starts with BAD."""


def scripted_environ(folder):
    """Put the stand-in for tox in the folder, and return variables that use it and no LLM."""
    write_files(folder, {"bin/tox": _TOX})
    (folder / "bin/tox").chmod(0o755)
    return dict(os.environ) | {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "PARROT_BACKOFF": "0",
        "PARROT_LLM": "none",
        "PARROT_EMBEDDER": "none",
        "PARROT_HOME": str(folder),
        "XDG_STATE_HOME": str(folder / "state"),
    }


class RedCheck:
    """A check whose first run has failed, in its private copy."""

    def __init__(self, state, copy, request, environ):
        self._arguments = state, copy, request, environ
        self.state, self.workspace, self.notes = state, copy.workspace, state.notes
        self.healer = CheckHealer(*self._arguments)
        self.history = self.healer.new_history()

    @property
    def site(self):
        return self.healer.sites.latest(self.history)

    def review(self, edits, by_llm=False):
        write_files(self.workspace.charm_path, edits)
        return self.healer.reviewer.review(self.workspace.snapshot(), self.history, by_llm=by_llm)

    def attempt(self, edits, rule="rule", **fields):
        """Review the edits as one attempt from the latest checkpoint, and record that."""
        self.workspace.restore(self.history.tree)
        attempt = Attempt(rule, **fields)
        self.history.record(attempt, self.review(edits, attempt.by_llm))

    def result(self, head=None):
        """End the recovery. With `head`, the fix is for a PR that has that commit."""
        if head:
            self.state.target = Target(Host("", "acme/charms", False, ""), head, "feature")
            self.healer = CheckHealer(*self._arguments)
        self.healer.conclude(self.history, Memory(), Fault.UNKNOWN)
        self.state.bring_up_to_date()
        return self.state.result


@pytest.fixture
def red(tmp_path):
    """Makes a RedCheck from a charm's files. `later` are those of a second commit."""

    def make(files, collection="lint", uncommitted=None, later=None):
        charm = {"tox.ini": "[tox]\n", "charmcraft.yaml": "name: ports\n", "envs/lint": LINT}
        root = repository(tmp_path / "charm", charm | files)
        if later:
            commit(root, later)
        write_files(root, uncommitted or {})
        environ = scripted_environ(tmp_path)
        request = Request(OneCheck(Collection(collection), root), Deliver.PATCH, tmp_path / "out")
        batch = run_the_checks(request, environ, None, stack)
        (state,) = batch.checks
        copy = stack.enter_context(copy_for([state], batch))
        require_the_faulty_files(state, copy.workspace)
        return RedCheck(state, copy, request, environ)

    with ExitStack() as stack:
        yield make
