"""What the gate is given and what it answers."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Self

from parrot._base.redact import Redactor
from parrot._base.settings import CharmSettings

_CONFIG_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", ".codespellrc", "ruff.toml")
_TEST_FOLDER = re.compile(r"(unit_?)?tests?|test_?data|__snapshots__")
_TEST_FILE = re.compile(r"(test_.*|.*_test|conftest)\.py")
_FILE_SETTING = re.compile(
    r"""(?:[\s"']-[IxDcp]|\b(?:ignore-words|exclude-file|dictionary|extend|config(?:-file)?|rcfile))"""
    r"""[ =,"'\[]+(?:\{tox_?(?:inidir|root)\}/)?([\w./-]+)"""
)


@dataclass(frozen=True)
class Policy:
    charm_dir: str
    """The charm's folder relative to the repository; "." at the root."""
    charm_name: str
    settings: CharmSettings = field(default_factory=CharmSettings)
    redact: Redactor = field(default_factory=Redactor)
    settings_files: frozenset[str] = frozenset()
    """Files with no well-known name that configure a check, relative to the charm."""

    @classmethod
    def read(
        cls, charm_dir: str, charm_name: str, read: Callable[[str], bytes | None], redact: Redactor
    ) -> Self:
        """From the charm's files as they were before any fix. `read` takes a file's name."""
        files = {name: read(name) or b"" for name in _CONFIG_FILES}
        source = str(PurePosixPath(charm_dir, "pyproject.toml"))
        named = _FILE_SETTING.findall(b"\n".join(files.values()).decode(errors="replace"))
        return cls(
            charm_dir,
            charm_name,
            CharmSettings.parse(files["pyproject.toml"], source),
            redact,
            frozenset(str(PurePosixPath(name)) for name in named) - {"pyproject.toml", "setup.cfg"},
        )

    def in_charm(self, path: str) -> str:
        """Turn a path from the repository's root into one from the charm's folder."""
        return posixpath.relpath(f"/{path}", f"/{self.charm_dir}")

    def is_test_side(self, path: str) -> bool:
        """For a path from the repository's root, where the charm may itself be under `tests/`."""
        return is_for_tests(path.removeprefix(f"{self.charm_dir}/"))


def is_for_tests(path: str) -> bool:
    """Whether its name or place shows that it is a test, or is there for the tests."""
    file = PurePosixPath(path)
    is_in_a_test_folder = any(map(_TEST_FOLDER.fullmatch, file.parts[:-1]))
    return is_in_a_test_folder or bool(_TEST_FILE.fullmatch(file.name))


@dataclass
class Ruling:
    refusals: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    """Allowed, but a reviewer should look."""
    renamed_tests: set[str] = field(default_factory=set)
    """Old names of tests that live on under another name or in another file."""
    former_names: dict[str, str] = field(default_factory=dict)
    """For each such test, by `path::name`, what it was."""
