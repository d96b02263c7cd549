"""Check settings that share a file with other things, and the versions of the checkers."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from parrot._checks.checkers import LOCK_FILES, PINNED_NAMES
from parrot._workspace.change import Change

_NAMES = ("parrot", "tox", *PINNED_NAMES)
_ANY_NAME = "|".join(map(re.escape, _NAMES))
_REQUIREMENT = re.compile(rf"\s*({_ANY_NAME})(?![\w.-])", re.IGNORECASE)
_SECTION = re.compile(rf"(tool:)?({_ANY_NAME}|testenv)\b")


def objections(change: Change) -> Iterator[str]:
    name = PurePosixPath(change.path).name
    if name == "pyproject.toml":
        old, new = _toml(change.old), _toml(change.new)
        for tool in _NAMES:
            before, after = (_unsorted(_table(side, "tool").get(tool)) for side in (old, new))
            if before != after:
                yield f"changes the settings of {tool}"
        if _checker_pins(old) != _checker_pins(new):
            yield "changes which version of a checker runs"
        if "pytest11" in change.new and "pytest11" not in change.old:
            yield "registers a pytest plugin"
    elif name == "setup.cfg" and _check_sections(change.old) != _check_sections(change.new):
        yield "changes the settings of a check"
    elif re.fullmatch(r".*(requirements|constraints).*\.(txt|in)", name):
        old, new = (
            set(filter(_REQUIREMENT.match, t.splitlines())) for t in (change.old, change.new)
        )
        if old != new:
            yield "changes which version of a checker runs"
    elif name in LOCK_FILES:
        now = _locked_checkers(change.new)
        for tool, version in _locked_checkers(change.old).items():
            if now.get(tool, ()) < version:
                yield f"drops or downgrades {tool}"


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError:
        return {}


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _unsorted(value: Any, key: str = "") -> Any:
    """Settings in a form that stays the same when a formatter sorts their lists."""
    if isinstance(value, dict):
        return {name: _unsorted(item, name) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    if not all(isinstance(item, str) for item in value):
        return [_unsorted(item, key) for item in value]
    return value if _order_matters(key, value) else sorted(value)


def _order_matters(key: str, items: list[str]) -> bool:
    if key == "filterwarnings":  # of two that disagree, the later one wins
        return len({item.partition(":")[0] for item in items}) > 1
    if key == "addopts":  # a word that is no option belongs to the one before it
        return not all(item.startswith("-") for item in items)
    return key.startswith("commands")


def _checker_pins(value: Any, where: str = "") -> set[object]:
    if isinstance(value, list):
        return {pin for item in value for pin in _checker_pins(item, where)}
    if isinstance(value, dict):
        pins: set[object] = set()
        for key, item in value.items():
            if key in _NAMES and where.endswith(("dependencies", "sources")):  # poetry's form
                pins.add(f"{where}.{key} {item}")
            elif where != ".tool" or key not in _NAMES:
                pins |= _checker_pins(item, f"{where}.{key}")
        return pins
    if "dependenc" not in where or not isinstance(value, str) or not _REQUIREMENT.match(value):
        return set()
    try:  # a formatter turns `Ruff >= 0.5.0` into `ruff>=0.5`
        pin = Requirement(value)
    except InvalidRequirement:
        return {(where, value)}
    details = frozenset(pin.extras), pin.specifier, pin.url, str(pin.marker)
    return {(where, canonicalize_name(pin.name), *details)}


def _check_sections(text: str) -> dict[str, dict[str, str]] | str:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return text
    return {name: dict(parser[name]) for name in parser.sections() if _SECTION.match(name)}


def locked_versions(text: str) -> dict[str, set[str]]:
    """By package. A lock can hold one version for each Python or platform."""
    packages, found = _toml(text).get("package"), {}
    for package in packages if isinstance(packages, list) else []:
        if isinstance(package, dict):
            found.setdefault(str(package.get("name")), set()).add(str(package.get("version")))
    return found


def _locked_checkers(text: str) -> dict[str, tuple[int, ...]]:
    return {
        name: max(tuple(map(int, re.findall(r"\d{1,9}", version))) for version in versions)
        for name, versions in locked_versions(text).items()
        if name in _NAMES
    }
