"""Read which header license-eye, ruff or flake8-copyright demands of a file."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import yaml

from parrot._checks.commands import option_values
from parrot._gate.header_text import HEAD, NOTICE
from parrot._gate.policy import matches_glob
from parrot._gate.site import Site

_MARGIN = re.compile(r"(?m)^\s*(?:\{#|<!--|/\*|\.\.|[#/;*~-]+)")
_YEAR_REGEX = re.compile(r"(?:\\d|\[0-9\])\{4\}|20(?:\\d|\[0-9\])\{2\}")
_USUAL_NOTICE = r"Copyright\s+(?:(?:\(C\)|©)\s+)?\d{4}(?:(?:-|,\s?)\d{4})*\s+"


def this_year() -> str:
    return str(datetime.now(UTC).year)


@dataclass(frozen=True)
class Demand:
    """What a checker's settings say about the header. Any part may be unknown."""

    text: str = ""
    owner: str = ""
    regex: str = ""
    """What the top of a file must match."""
    year: str = field(default_factory=this_year)

    def accepts(self, text: str) -> bool:
        """Return whether the checker is likely to accept a file. Its own run has the last word."""
        head = text[:HEAD]
        forms = (head, _on_one_line(_MARGIN.sub("", head)))
        try:
            return any(re.search(self.regex, form, re.IGNORECASE) for form in forms)
        except re.error:  # Go and Rust have syntax that Python lacks.
            return True


class HeaderSettings:
    """The checkers' settings files, each of which is read once."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._loaded: dict[str, Any] = {}

    def of_ruff(self, path: str) -> Demand:
        for file in self._files_above(path, ".ruff.toml", "ruff.toml", "pyproject.toml"):
            settings = self._load(file)
            ruff = _table(settings, "tool", "ruff") if "pyproject" in file else _table(settings)
            if ruff:
                table = _table(ruff, "lint", "flake8-copyright") or _table(ruff, "flake8-copyright")
                owner = str(table.get("author", ""))
                regex = str(table.get("notice-rgx", _USUAL_NOTICE)).removeprefix("(?i)")
                return Demand(owner=owner, regex=rf"(?:{regex})\s*{re.escape(owner)}")
        return Demand()

    def of_flake8(self, path: str) -> Demand:
        for file in self._files_above(path, "pyproject.toml", "setup.cfg", "tox.ini", ".flake8"):
            settings = self._load(file)
            table = _table(settings, "tool", "flake8") or _table(settings, "flake8")
            options = {name.replace("_", "-"): str(value) for name, value in table.items()}
            if "copyright-check" in options:
                author = options.get("copyright-author", "")  # which is a regex
                regex = options.get("copyright-regexp", f"{_USUAL_NOTICE}%(author)s")
                return Demand(owner=_literal(author), regex=regex.replace("%(author)s", author))
        return Demand()

    def of_license_eye(self, path: str, reported: str) -> Demand:
        """Return the demand that a file fails. `reported` is its path from where the tool ran."""
        calls = self._site.toolchain.commands("license-eye")
        named = option_values(calls[0].args, "-c", "--config") if calls else []
        file = posixpath.join(path.removesuffix(reported), (named or [".licenserc.yaml"])[-1])
        header = _table(self._load(self._site.located(file))).get("header")
        sections = [_table(each) for each in (header if isinstance(header, list) else [header])]
        if len(sections) > 1:
            sections = [each for each in sections if _covers(each, reported)]
        demands = [_demand_of(_table(each, "license")) for each in sections]
        text = self._site.read(path)
        return min(demands, key=lambda each: each.accepts(text), default=Demand())

    def _files_above(self, path: str, *names: str) -> Iterator[str]:
        """Yield these names in each folder from the file's up to the repository's root."""
        for folder in PurePosixPath(self._site.in_repository(path)).parents:
            yield from (self._site.policy.in_charm(str(folder / name)) for name in names)

    def _load(self, file: str) -> Any:
        """Return a file's settings, or None if it is missing or does not parse."""
        if file not in self._loaded:
            self._loaded[file] = None
            with suppress(ValueError, yaml.YAMLError, configparser.Error):
                self._loaded[file] = _parsed(file, self._site.read_at(self._site.checkpoint, file))
        return self._loaded[file]


def _parsed(file: str, text: str) -> Any:
    if file.endswith(".toml"):
        return tomllib.loads(text)
    if not file.endswith((".cfg", ".ini", ".flake8")):
        return yaml.safe_load(text)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one if there is none."""
    if not isinstance(value, dict):
        return {}
    return _table(value.get(keys[0]), *keys[1:]) if keys else value


def _covers(section: dict[str, Any], path: str) -> bool:
    """Return whether a section of .licenserc.yaml applies to the file."""

    def is_listed(globs: list[object]) -> bool:
        return any(
            matches_glob(path, f"./{glob}/**") or glob == posixpath.basename(path)
            for glob in (str(each).rstrip("/") for each in globs)
        )

    is_ignored = is_listed(section.get("paths-ignore") or [])
    return is_listed(section.get("paths") or ["**"]) and not is_ignored


def _demand_of(licence: dict[str, Any]) -> Demand:
    """Return what the `license` table of .licenserc.yaml demands."""
    owner, name, content, pattern, fixed_year = (
        str(licence.get(key) or "").strip()
        for key in ("copyright-owner", "software-name", "content", "pattern", "copyright-year")
    )
    year = fixed_year or this_year()
    for placeholder, value in {"[year]": year, "[owner]": owner, "[software-name]": name}.items():
        content = content.replace(placeholder, value) if value else content
    if pattern:
        demand = Demand(owner=owner, regex=_on_one_line(pattern), year=year)
        literal = _literal(_YEAR_REGEX.sub(year, pattern))
        usable = (text for text in (content, literal) if NOTICE.search(text))
        return replace(demand, text=next(filter(demand.accepts, usable), ""))
    if content:
        text = "" if re.search(r"\[(owner|software-name)\]", content) else content
        return Demand(text, owner, re.escape(_on_one_line(_MARGIN.sub("", content))), year)
    if licence.get("spdx-id"):  # The tool has the text, and so do the files that it accepts.
        return Demand(owner=owner, regex=rf" {year} {re.escape(owner)}.+licen[cs]e", year=year)
    return Demand()


def _literal(regex: str) -> str:
    """Return the text that a regex spells out, or "" if it has more than dots and escapes."""
    bare = re.sub(r"\\\W", "", regex)
    return "" if re.search(r"[\\()\[\]{}|*+?^$]", bare) else re.sub(r"\\(\W)", r"\1", regex)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
