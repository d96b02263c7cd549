"""What the docs checks would download for Vale, taken from clones as they were on a given day."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from replay.clones import Clone, git

_EXPORTING = Lock()


@dataclass(frozen=True)
class Styles:
    folder: Path
    guide: Clone | None
    """Canonical's style guide, which the Sphinx starter pack's Makefile would clone."""
    packages: Sequence[Clone]
    """The packages that `vale sync` would install, each after those that it names."""

    def synced(self, date: str) -> Path:
        """Return a folder with what `vale sync` would put in the StylesPath."""
        commits = [_commit_of_day(package, date) for package in self.packages]
        target = self.folder / "-".join(["synced", *(commit[:9] for commit in commits)])
        with _once(target) as new:
            if new:
                (new / ".vale-config").mkdir()
                for number, package in enumerate(self.packages):
                    commit = commits[number]
                    _export(package, commit, new)
                    settings = package.read(commit, "vale.ini") or package.read(commit, ".vale.ini")
                    lines = settings.splitlines(keepends=True)
                    own = (line for line in lines if not line.startswith("StylesPath"))
                    (new / f".vale-config/{number}-package.ini").write_text("".join(own))
        return target

    def starter_pack(self, date: str, home: str, venv: str) -> Path:
        """Return a folder with all that the pack's Makefile looks for before it downloads.

        The virtual environment in it is empty, so the recipes run the programs on PATH.
        """
        assert self.guide
        commit = _commit_of_day(self.guide, date)
        target = self.folder / f"pack-{commit[:9]}-{home}-{venv.replace('/', '-')}"
        with _once(target) as new:
            if new:
                _export(self.guide, commit, new / home / "styles")
                (new / home / "vale.ini").write_text(self.guide.read(commit, "vale.ini"))
                for package in ("vale/vale_bin", "pymarkdown"):
                    (new / venv / "lib/python3/site-packages" / package).mkdir(parents=True)
                (new / venv / "bin").mkdir()
                (new / venv / "bin/activate").touch()
        return target


@contextmanager
def _once(target: Path) -> Iterator[Path | None]:
    """Yield an empty folder that then becomes the target, or None if the target exists."""
    with _EXPORTING:
        if target.exists():
            yield None
            return
        new = target.with_name("new")
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir(parents=True)
        yield new
        new.rename(target)


def _commit_of_day(clone: Clone, date: str) -> str:
    before = git(clone.path, "rev-list", "-1", "--first-parent", f"--before={date}", "HEAD")
    return before.strip() or clone.resolve("HEAD")


def _export(clone: Clone, commit: str, styles: Path) -> None:
    for name in clone.files(commit):
        if name.startswith("styles/"):
            path = styles / name.removeprefix("styles/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(clone.read(commit, name))
