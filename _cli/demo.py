"""`parrot demo`: break a copy of the example charm, and heal it as CI would."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from parrot._base import process
from parrot._base.errors import ParrotError, ParrotHealed, SetupError
from parrot._base.options import Collection, Deliver
from parrot._base.settings import PACKAGE
from parrot._base.text import one_line
from parrot._delivery import pages
from parrot._pipeline import green_path
from parrot._pipeline.request import OneCheck, Request
from parrot._report.result import Outcome, parse_report
from parrot._workspace.repo import Repo

_FAULTS = {
    "a typo in a comment": ("# Pebble restarts the service", "# Pebble restarts teh service"),
    "an unused import": ("import logging\n", "import logging\nimport os\n"),
    "bad formatting": ('ops.ActiveStatus(f"serving', 'ops.ActiveStatus( f"serving'),
}


@click.command()
def demo() -> None:
    """Break a copy of the example charm and heal it. Needs no token and no LLM."""
    if not shutil.which("uv"):
        raise SetupError("the example charm needs uv; install it (pip install uv)")
    # The demo is the same everywhere: no LLM, no other rules, and nothing for a workflow.
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GITEA_", "FORGEJO_", "PARROT_")):
            del os.environ[name]
    os.environ["PARROT_LLM"] = "none"
    with tempfile.TemporaryDirectory(prefix="parrot-demo-") as scratch:
        charm, output = Path(scratch, "charm").resolve(), Path(tempfile.mkdtemp(prefix="parrot-"))
        _heading(f"Breaking a copy of the example charm with {', '.join(_FAULTS)}")
        _broken_charm(charm)
        _heading("Running: parrot lint --dry-run")
        request = Request(OneCheck(Collection.LINT, charm), Deliver.PATCH, output)
        with suppress(ParrotHealed):
            green_path.run(request, os.environ)
        result = parse_report((output / "report.json").read_bytes(), output)
        if result.outcome is not Outcome.HEALED:
            raise ParrotError(f"the demo ended as {result.outcome}; the output above says why")
        _heading("The fix")
        print((output / "fix.patch").read_text(), end="")
        _heading("The pull request that CI would open")
        print(pages.preview(result), end="")


def _broken_charm(path: Path) -> None:
    caches = shutil.ignore_patterns("__pycache__", ".tox", ".venv", ".*_cache", "uv.lock")
    # Not copy2, which would carry over the modes of a read-only install.
    shutil.copytree(PACKAGE / "examples/charm", path, ignore=caches, copy_function=shutil.copyfile)
    for folder, _, _ in path.walk():
        folder.chmod(0o755)
    locked = process.run(["uv", "lock"], cwd=path, timeout=600, label="uv lock")
    if not locked.ok:
        raise ParrotError(f"uv could not lock the example charm: {one_line(locked.text)}")
    source = path / "src/charm.py"
    text = source.read_text()
    for right, wrong in _FAULTS.values():
        text = text.replace(right, wrong, 1)
    source.write_text(text)
    repo = Repo(path)
    repo("init", "--quiet", "--template=")
    repo("add", "--all")
    repo("commit", "--quiet", "--no-gpg-sign", "--message", "feat: add the example charm")


def _heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)
