"""Find the folders of a repository whose checks parrot runs, on disk or in a commit."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Self

from parrot._base.charm import METADATA_FILES
from parrot._base.command_checks import found_checks, has_checks, means_to_list_checks
from parrot._base.folder_files import Read, reader, seen_from, tox_config_in
from parrot._workspace.repo import Repo

_SETTINGS_FILES = ("pyproject.toml", "parrot.toml")
_BUNDLE = re.compile(rb"""(?m)^(?:\xef\xbb\xbf)?type: *["']?bundle\b""")


@dataclass(frozen=True)
class Layout:
    """Where a repository has its charms and its checks. Folders are given from its root."""

    paths: Collection[str]
    """The paths of its files, or at least of those that hold metadata or settings."""
    read: Read

    @classmethod
    def on_disk(cls, root: Path) -> Self:
        patterns = (f":(glob)**/{name}" for name in (*METADATA_FILES, *_SETTINGS_FILES))
        listed = Repo(root).names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
        return cls([path for path in listed if (root / path).is_file()], reader(root))

    @classmethod
    def of_a_commit(cls, repo: Repo, commit: str) -> Self:
        paths = repo.entries(commit).keys()
        return cls(paths, cache(lambda path: repo.read(commit, path) if path in paths else None))

    def in_folder(self, folder: PurePosixPath | str) -> Read:
        return seen_from(str(folder), self.read)

    def folders_with_checks(self) -> list[str]:
        """Return the folder that checks each charm, and any whose settings list checks."""
        folders = set(filter(None, map(self._checked_from, self._charms())))
        if not folders and has_checks(self.read):
            folders.add(PurePosixPath())
        with_settings = {file.parent for file in self._files(_SETTINGS_FILES)}
        folders |= {each for each in with_settings if means_to_list_checks(self.in_folder(each))}
        return list(map(str, sorted(folders)))

    def charms_without_checks(self) -> list[str]:
        checked = set(map(PurePosixPath, self.folders_with_checks()))
        return [str(each) for each in self._charms() if checked.isdisjoint((each, *each.parents))]

    def _files(self, names: Collection[str]) -> list[PurePosixPath]:
        """Return the files of these names, other than those of test fixtures."""
        files = (PurePosixPath(path) for path in self.paths if path.rpartition("/")[2] in names)
        return [file for file in files if {"test", "tests"}.isdisjoint(file.parent.parts)]

    def _charms(self) -> list[PurePosixPath]:
        files = self._files(METADATA_FILES)
        return sorted({f.parent for f in files if not _BUNDLE.search(self.read(str(f)) or b"")})

    def _checked_from(self, charm: PurePosixPath) -> PurePosixPath | None:
        """Return the nearest folder at or above a charm that has tox, or else the usual recipes."""
        for find in (tox_config_in, found_checks):
            for folder in (charm, *charm.parents):
                if find(self.in_folder(folder)):
                    return folder
        return None
