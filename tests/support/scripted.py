"""A Run on a real repository whose envs are shell scripts, so that a run takes milliseconds.

The stand-in for tox prints what parrot reads of tox's output, and takes no other command line.
"""

import os
from contextlib import contextmanager

from parrot import parrot
from parrot._base.settings import Collection, Deliver, Options
from parrot._pipeline.first_run import first_run
from parrot._pipeline.private_copy import private_copy
from parrot._recovery.recovery import Recovery
from parrot._state.notes import Notes
from parrot._state.run import open_run
from support.repos import commit, repository
from support.world import write_files

_TOX = """\
#!/bin/sh
case "$1 $2 $3" in
"config -e ALL") for env in envs/*; do printf '[testenv:%s]\\ncommands = sh %s\\n' "${env#envs/}" "$env"; done ;;
"-e "*) echo "$2: commands[0]> sh envs/$2"
        sh "envs/$2" || { echo "$2: exit 1 (0.01 seconds) $PWD> sh envs/$2"; exit 1; } ;;
*) echo "unexpected arguments: $*"; exit 64 ;;
esac
"""
LINT = "! grep -Hn BAD src/*.py | sed 's/:BAD.*/:1: X001 bad/' | grep .\n"
"""Reports each line that starts with BAD."""


@contextmanager
def scripted_recovery(
    folder, files, collection="lint", deliver="patch", uncommitted=None, later=None
):
    """`later` are the files of a second commit."""
    files = {"tox.ini": "[tox]\n", "charmcraft.yaml": "name: ports\n", "envs/lint": LINT} | files
    root = repository(folder / "charm", files)
    if later:
        commit(root, later)
    write_files(root, uncommitted or {})
    write_files(folder, {"bin/tox": _TOX})
    (folder / "bin/tox").chmod(0o755)
    environ = dict(os.environ) | {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "PARROT_BACKOFF": "0",
        "PARROT_LLM": "none",
        "PARROT_EMBEDDER": "none",
        "PARROT_HOME": str(folder),
        "XDG_STATE_HOME": str(folder / "state"),
    }
    options = Options(Collection(collection), root, Deliver(deliver), output_dir=folder / "out")
    with first_run(options, environ) as first:
        assert not first.is_green
        notes = Notes.of(first)
        failure = first.failure(notes.redact)
        with private_copy(first, failure, notes) as copy:
            yield Recovery(open_run(first, copy, notes, parrot, failure), parrot, failure)
