"""Check settings that share a file with other things, and the versions of the checkers."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from parrot._workspace.change import Change

_CHECKERS = (
    "ruff codespell pyright basedpyright mypy pytest coverage parrot tox black isort flake8 pylint"
)
_NAMES = _CHECKERS.split()
_REQUIREMENT = re.compile(rf"\s*({'|'.join(_NAMES)})(?![\w.-])", re.IGNORECASE)
_SECTION = re.compile(rf"(tool:)?({'|'.join(_NAMES)}|testenv)\b")


def objections(change: Change) -> Iterator[str]:
    name = PurePosixPath(change.path).name
    if name == "pyproject.toml":
        old, new = _toml(change.old), _toml(change.new)
        for tool in _NAMES:
            if _table(old, "tool").get(tool) != _table(new, "tool").get(tool):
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
    elif name in ("uv.lock", "poetry.lock"):
        now = _locked(change.new)
        for tool, version in _locked(change.old).items():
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


def _checker_pins(value: Any, where: str = "") -> set[str]:
    if isinstance(value, list):
        return {pin for item in value for pin in _checker_pins(item, where)}
    if isinstance(value, dict):
        pins = set()
        for key, item in value.items():
            if key in _NAMES and where.endswith(("dependencies", "sources")):  # poetry's form
                pins.add(f"{where}.{key} {item}")
            elif where != ".tool" or key not in _NAMES:
                pins |= _checker_pins(item, f"{where}.{key}")
        return pins
    is_pin = "dependenc" in where and isinstance(value, str) and _REQUIREMENT.match(value)
    return {f"{where} {value}"} if is_pin else set()


def _check_sections(text: str) -> dict[str, dict[str, str]] | str:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return text
    return {name: dict(parser[name]) for name in parser.sections() if _SECTION.match(name)}


def _locked(text: str) -> dict[str, tuple[int, ...]]:
    packages = _toml(text).get("package")
    return {
        package["name"]: tuple(map(int, re.findall(r"\d{1,9}", str(package.get("version")))))
        for package in (packages if isinstance(packages, list) else [])
        if isinstance(package, dict) and package.get("name") in _NAMES
    }
