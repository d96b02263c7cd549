"""Put a person's fix to unit tests through the whole review, experiments included."""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from replay.charms import Charm
from replay.clones import Clone, git
from replay.runner import Runner

from proof import hand_in

_AUTHOR = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"
_TIMEOUT = 400


def can_run(clone: Clone, commit: str, folder: str, tests: Sequence[str]) -> bool:
    """Return whether the commit edits unit tests, uses tox 4, and needs only the registries."""
    charm = Charm(clone, commit, folder)
    is_recent = _date(clone, commit) >= "2023"
    edits_unit_tests = any("tests/unit/" in path for path in tests)
    return is_recent and edits_unit_tests and "unit" in charm.sections and not charm.other_host()


def review(
    clone: Clone, commit: str, folder: str, tests: Sequence[str], work: Path
) -> tuple[str, str] | None:
    """Give parrot the commit with its parent's tests, and its edits to the tests as the fix."""
    place = work / f"{clone.name}-{commit[:9]}"
    root, report = place / "checkout", place / "output/report.json"
    if not report.exists():
        shutil.rmtree(place, ignore_errors=True)
        clone.check_out(commit, clone.resolve(f"{commit}^"), root)
        git(root, "reset", "--soft", "HEAD^")
        git(root, "restore", "--source=HEAD", "--staged", "--worktree", "--", *tests)
        git(root, *_AUTHOR, "commit", "--allow-empty", "--message=The commit without its tests")
        git(root, "diff", "--binary", f"--output={place / 'patch'}", "HEAD", commit)
        hand_in.write_rule(place / "home", place / "patch")
        is_locked = Charm(clone, commit, folder).has_uv_lock
        runner = Runner.of_day(
            _date(clone, commit), work / "tools", is_locked=is_locked, timeout=_TIMEOUT
        )
        runner = Runner({**runner.environ, "PARROT_HOME": str(place / "home")}, runner.timeout)
        argv = [sys.executable, "-P", "-m", "parrot", "unit", "--charm-path", str(root / folder)]
        argv += ["--deliver", "patch", "--output-dir", str(report.parent)]
        runner.run(argv, root, place / "parrot.log")
        shutil.rmtree(root, ignore_errors=True)
    return hand_in.fate(json.loads(report.read_text())) if report.exists() else None


def _date(clone: Clone, commit: str) -> str:
    return git(clone.path, "log", "-1", "--format=%cI", commit).strip()
