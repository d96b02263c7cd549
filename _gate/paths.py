"""Which paths no fix may touch."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from parrot._checks.checkers import CHECKERS, PINNED_NAMES
from parrot._gate.ruling import Policy

_CI_FOLDERS = {".github", ".gitea", ".forgejo"}
_GENERAL_SETTINGS = (
    r"tox\.(ini|toml)|toxfile\.py|\.python-version|\.git(ignore|attributes|modules)"
    # Python runs these at start-up, before any check.
    r"|(site|user)customize\.py|.*\.pth"
)
_SETTINGS_FILE = re.compile(
    "|".join(
        [_GENERAL_SETTINGS, *(each.settings_files for each in CHECKERS if each.settings_files)]
    )
)
# `python -m pytest` puts the charm on the import path, where these would replace the checker.
_MODULES = "|".join(map(re.escape, ("tox", "_pytest", *PINNED_NAMES)))
_CHECKER_MODULE = re.compile(rf"((src|lib)/)?({_MODULES})(\.py$|/)")


def is_private(parts: Sequence[str]) -> bool:
    return any(part.lower() == ".git" or part.lower().startswith(".env") for part in parts)


def path_refusal(path: str, policy: Policy) -> str | None:
    full = PurePosixPath(path)
    if full.is_absolute() or ".." in full.parts or not full.is_relative_to(policy.charm_dir):
        return f"{path} is outside the charm"
    inner = full.relative_to(policy.charm_dir).as_posix()
    lowered = PurePosixPath(inner.lower())
    if is_private(lowered.parts) or _CI_FOLDERS.intersection(map(str.lower, full.parts)):
        return f"{path} is CI configuration or private"
    if lowered.suffix == ".charm":
        return f"{path} is a packed charm"
    library = re.search(r"(?:^|/)lib/charms/([^/]+)/", str(lowered))
    if library and library[1] != policy.charm_name.replace("-", "_"):
        return f"{path} is another charm's vendored library"
    if _SETTINGS_FILE.fullmatch(lowered.name) or inner in policy.settings_files:
        return f"{path} decides what the checks check"
    if _CHECKER_MODULE.match(inner):
        return f"{path} would be imported in place of a checker"
    if any(protects(entry, inner) for entry in policy.settings.protect):
        return f"{path} is protected by [tool.parrot]"
    return None


def protects(entry: str, path: str) -> bool:
    """Return whether an entry of `protect` covers a path, which is relative to the charm."""
    glob = entry.removeprefix("./").strip("/")
    return matches_glob(path, glob) or matches_glob(path, f"{glob}/**")


def matches_glob(path: str, glob: str) -> bool:
    """`*` stays within a folder and `**` spans any number. A bare name matches at any depth."""
    pattern = glob.removeprefix("./").split("/") if "/" in glob else ["**", glob]
    names = path.split("/")
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], piece)}
        if not reached:
            return False
    return len(names) in reached
