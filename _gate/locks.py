"""Keep the address of a runner's own package mirror out of a fix.

uv and pip-compile write the index that they used into their output. An index is the charm's own
if the file already had it, or if the repository's dependency files name it.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from parrot._workspace.change import Change, Fix
from parrot._workspace.workspace import Workspace

_PACKAGING_FILE = re.compile(
    r"(.*/)?(.*\.lock|(pylock.*|pyproject|uv)\.toml|.*(requirements|constraints).*\.(txt|in))"
)
_DECLARING_FILES = ("*pyproject.toml", "*requirements*.txt", "*.in")
_INDEX = re.compile(
    r"""(?mx)
      \b(?:registry|index|index-url) \ =\ "(?P<setting> [^"]*/[^"]* )"
    | ^(?:type\ =\ "legacy" | \[\[(?:tool\.uv\.)?index\]\] | \[\[tool\.poetry\.source\]\])
      \s+ (?:\w+\ =.*\s+)*? url\ =\ "(?P<table> [^"]+ )"
    | ^(?:-i|-f|--(?:extra-)?index-url|--find-links) [\ =] (?P<option> \S+ )
    """
)
_DOWNLOAD = re.compile(r'\burl = "([^"]+)", hash = "([^"]+)"')


def indexes_in(text: str) -> set[str]:
    """Return the package indexes that a lock, a list of requirements or a project file names."""
    return {match[match.lastgroup or 0].rstrip("/") for match in _INDEX.finditer(text)}


def undeclared_indexes(workspace: Workspace, text: str) -> list[str]:
    """Return the indexes in the text that the repository does not name, the commonest last."""
    found = (each for each in sorted(indexes_in(text)) if not _is_declared(workspace, each))
    return sorted(found, key=text.count)


def has_foreign_address(workspace: Workspace, change: Change) -> bool:
    """Return whether the change would have packages come from somewhere else."""
    if not _PACKAGING_FILE.fullmatch(change.path):
        return False
    added = indexes_in(change.new) - indexes_in(change.old)
    if undeclared := [each for each in added if not _is_declared(workspace, each)]:
        # A lock's first package brings uv's default index with it.
        is_first = change.path.endswith("uv.lock") and not undeclared_indexes(workspace, change.old)
        return not is_first or any(map(_is_the_runners, undeclared))
    if added:  # The repository asks for another index, so the files move with it.
        return False
    known = {digest: url for url, digest in _DOWNLOAD.findall(change.old)}
    return any(
        url != known.get(digest, url) and url not in change.old and not _is_declared(workspace, url)
        for url, digest in _DOWNLOAD.findall(change.new)
    )


def foreign_addresses(workspace: Workspace, fix: Fix) -> Iterator[str]:
    """Yield a refusal for each such change. It leaves out the address, which may be private."""
    for change in fix:
        if has_foreign_address(workspace, change):
            yield f"{change.path} gains a package index that the repository does not name"


def _is_the_runners(address: str) -> bool:
    """Return whether this machine's variables or uv.toml name it."""
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    shared = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    files = [Path(folder, "uv/uv.toml") for folder in (own, *shared, "/etc")]
    files.append(Path(os.environ.get("UV_CONFIG_FILE", "")))
    settings = [os.fsdecode(file.read_bytes()) for file in files if file.is_file()]
    return any(_without_login(address) in text for text in (*os.environ.values(), *settings))


def _without_login(address: str) -> str:
    """Return the address from its host on, since a lock leaves out the user and password."""
    return re.sub(r"^\w+://([^/@]*@)?", "", address)


def _is_declared(workspace: Workspace, address: str) -> bool:
    place = _without_login(address)
    # A uv.toml that is not committed is the runner's.
    searches = ((workspace.origin, _DECLARING_FILES), (workspace.start.head, ("*uv.toml",)))
    return any(
        workspace.repo.maybe("grep", "-lF", "-e", place, version, "--", *files)
        for version, files in searches
    )
