"""The action that adds or mends the copyright headers that a checker finds fault with."""

import re
from collections import Counter
from functools import cached_property
from pathlib import PurePosixPath
from statistics import mode

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.header_text import (
    HASH,
    NOTICE,
    differ_only_in_the_header,
    header_in,
    owner_in,
    plain_name,
    texts_with_header,
    with_years,
)
from parrot._gate.site import Site
from parrot._workspace.edits import Edit
from parrot.actions._fixers import format_code
from parrot.actions._header_settings import Demand, HeaderSettings

_CODES = ("license-header", "C801", "CPY001", "missing-copyright-notice")
_FOREIGN_FOLDER = re.compile(r"_?vendor(ed)?|(third|3rd)[-_]?party|external")
_LICENCE_FILES = ("LICENSE", "LICENCE", "LICENSE.txt", "LICENSE.md", "COPYING")
_SHARE_OF_THE_OWNER = 0.8


def fix_headers(site: Site) -> None:
    """Give each reported file the project's header, and note in `site.left` those that are left."""
    findings = [each for each in site.log.diagnostics if each.code in _CODES]
    # Of two findings in one file, license-eye's counts, since it demands more.
    findings.sort(key=lambda each: each.tool == "license-eye")
    by_path = {site.located(each.path): each for each in findings}
    settings, project, redated = HeaderSettings(site), _Project(site, set(by_path)), []
    reworded: dict[str, str] = {}
    in_reach = (path for path in by_path if site.may_write(path, even_settings=True))
    for path, text in site.texts(in_reach):
        try:
            demand = _demand(settings, path, by_path[path])
            new = _with_header(path, text, project.header_for(path, demand), demand)
        except Refused as why:
            site.left[Edit(site.in_repository(path), added="a copyright header")] = str(why)
            continue
        if not site.may_write(path) and not differ_only_in_the_header(path, text, new):
            continue
        if new.count("\n") == text.count("\n"):
            reworded[path] = new
        else:
            site.write(path, new, even_settings=True)
        old_notice = NOTICE.search(text)
        if old_notice and old_notice["years"] not in new:
            redated.append(path)
    if redated:
        site.flag(f"the checker demands another copyright year in {', '.join(redated[:5])}")
    # New lines may need blank ones below them. A new year is no reason to format a file.
    format_code(site)
    for path, new in reworded.items():
        site.write(path, new, even_settings=True)


def _demand(settings: HeaderSettings, path: str, found: Diagnostic) -> Demand:
    if found.tool == "license-eye":
        return settings.of_license_eye(path, found.path)
    return settings.of_flake8(path) if found.code == "C801" else settings.of_ruff(path)


def _with_header(path: str, text: str, header: str, demand: Demand) -> str:
    new = next(filter(demand.accepts, texts_with_header(path, text, header)), text)
    if new == text:
        raise Refused("it has another header already, which is for a person to reword")
    return new


class _Project:
    """The headers that the charm's own files have."""

    def __init__(self, site: Site, reported: set[str]) -> None:
        self._site, self._reported = site, reported

    def header_for(self, path: str, demand: Demand) -> str:
        """Return the header from the settings, or else from the nearest files, or raise Refused."""
        owner = owner_in(demand.text) or plain_name(demand.owner) or self._usual_owner
        if self._is_in_a_foreign_folder(path, owner):
            raise Refused("the files in its folder seem to be somebody else's")
        if demand.text:
            return demand.text
        if not owner:
            raise Refused("neither the checker's settings nor the other files say who the owner is")
        for header in self._candidates(path, owner, demand):
            if demand.accepts(HASH.comment(header)):
                return header
        raise Refused("neither the checker's settings nor the other files have a text that fits")

    def _candidates(self, path: str, owner: str, demand: Demand) -> list[str]:
        """Return the usual header of the nearest folder that has one, and then a bare notice."""
        own = {file: text for file, text in self._headers.items() if owner_in(text) == owner}
        # When a new year begins, every file may be reported.
        own = {file: text for file, text in own.items() if file not in self._reported} or own
        candidates = []
        for folder in PurePosixPath(path).parents:
            near = [text for file, text in own.items() if folder in PurePosixPath(file).parents]
            dated = Counter(with_years(text, demand.year) for text in near)
            for header, count in dated.most_common(1):
                # A long text that only one file has may be about that file.
                if count > len(near) / 2 and (count > 1 or header.count("\n") < 2):
                    candidates += [header, mode(near)]
        names = Counter(found["owner"] for text in own.values() for found in NOTICE.finditer(text))
        spellings = [demand.owner] if demand.owner else [name for name, _ in names.most_common(1)]
        return candidates + [f"Copyright {demand.year} {name}" for name in spellings]

    @cached_property
    def _headers(self) -> dict[str, str]:
        paths = self._site.files_with(["Copyright|COPYRIGHT"], "*")
        headers = {path: header_in(text) for path, text in self._site.texts(paths)}
        return {path: header for path, header in headers.items() if header}

    @cached_property
    def _usual_owner(self) -> str:
        """The owner whom nearly all headers name, or "" if there is none."""
        owners = Counter(map(owner_in, self._headers.values()))
        enough = _SHARE_OF_THE_OWNER * owners.total()
        return next((owner for owner, count in owners.items() if count >= enough), "")

    def _is_in_a_foreign_folder(self, path: str, owner: str) -> bool:
        """Return whether a folder's name, its licence or its files say that it is not ours."""
        *folders, top = PurePosixPath(path).parents
        if any(_FOREIGN_FOLDER.fullmatch(folder.name) for folder in folders):
            return True
        if any(self._licences_in(folder) - self._licences_in(top) for folder in folders):
            return True
        owners = {
            owner_in(header)
            for file, header in self._headers.items()
            if file != path and [PurePosixPath(file).parent] == folders[:1]
        }
        return bool(owner and owners) and owner not in owners

    def _licences_in(self, folder: PurePosixPath) -> set[str]:
        """Return how each licence file in the folder begins, which tells one from another."""
        paths = (str(folder / name) for name in _LICENCE_FILES)
        return {" ".join(text.split()[:20]) for _, text in self._site.texts(paths)}
