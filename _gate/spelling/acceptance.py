"""Decide which reported words a project's word list may gain, and which list that is."""

import posixpath
import re
import sysconfig
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from parrot._base.errors import ParrotError
from parrot._checks.checker import Objection
from parrot._checks.checkers import BY_NAME
from parrot._checks.commands import option_values
from parrot._gate.site import Site
from parrot._gate.spelling import current_files, files_at
from parrot._gate.spelling.misspellings import Misspelling
from parrot._gate.spelling.name_uses import (
    file_with_the_name,
    file_with_the_spelling,
    public_names,
)
from parrot._gate.spelling.prose import Files, lists_dependencies
from parrot._gate.word_lists import (
    CODESPELL_SETTINGS,
    PLAIN_WORD,
    codespell_settings,
    entries,
    list_refusal,
)
from parrot._python.imports import imports_of
from parrot._workspace.repo import Repo

_INFLECTION = re.compile(r"['\u2019]s$|(?<=[A-Z]{2})s$|(?<=\w{4})(?<![hiosuxyz])s$")
_ABBREVIATION = r"[A-Z]{2,5}"
_INNER_CAPITALS = r"(?=\w*[a-z])\w+[A-Z]\w*"
_STARTER_PACKS_LIST = ".wordlist.txt"  # which an update of Canonical's Sphinx files overwrites
_SHORTEST_PART = 3


@dataclass(frozen=True)
class Acceptance:
    """A reported word, and whether its checker's list may gain it."""

    word: str
    word_list: str
    """The list's path in the charm, or "" if the checker has none."""
    user: str = ""
    """Who uses the word as a name, such as `src/charm.py on the base branch`."""
    obstacle: str = ""
    """Why the word is not added, phrased to follow "because", or "" if it is."""


def acceptances(site: Site, found: Sequence[Misspelling]) -> list[Acceptance]:
    """Judge each word that a spell checker reports and that parrot does not correct."""
    by_word = defaultdict(list)
    for each in found:
        by_word[each.word.lower()].append(each)
    judge = _Judge(site, current_files(site))
    wanted = {
        (each.word, judge.list_for(each)): by_word[each.word.lower()]
        for each in found
        if each.doubt and each.objection in (Objection.TYPO, Objection.UNKNOWN)
    }
    return [judge.judged(word, word_list, same) for (word, word_list), same in wanted.items()]


@dataclass
class _Judge:
    site: Site
    files: Files

    def judged(self, word: str, word_list: str, same: Sequence[Misspelling]) -> Acceptance:
        """`same` holds every finding of the word, in any case and from any checker."""
        obstacle = self._obstacle(word, word_list, same)
        # The plural of a name is as good as the name, unless it is a known misspelling.
        stem = word if any(each.suggestions for each in same) else _INFLECTION.sub("", word)
        users = (self._user(name, same) for name in dict.fromkeys([word, stem]))
        user = "" if obstacle else next(filter(None, users), "")
        if not obstacle and not user:
            obstacle = "neither the base branch nor a dependency uses it as a name"
        return Acceptance(word, word_list, user, obstacle)

    def list_for(self, typo: Misspelling) -> str:
        """Return the list that the checker reads for the word's file, or "" if there is none."""
        if typo.tool == "codespell":
            return self._codespells_list
        is_a_list = re.compile(BY_NAME[typo.tool].word_lists).fullmatch
        lists = [path for path in self._paths if is_a_list(posixpath.basename(path).lower())]
        in_reach = [path for path in lists if typo.path.startswith(_home(path))]
        # A root's Vale and a docs folder's have different lists, and may check the same file.
        folders = self.site.toolchain.folders_of_the_check()
        reported = {each.path for each in self.site.log.diagnostics if each.tool == typo.tool}

        def runs_in(home: str) -> bool:
            return self.site.path / home in folders or typo.path.removeprefix(home) in reported

        return min(
            in_reach or lists,
            key=lambda path: (
                not runs_in(_home(path)),
                -len(_home(path)),
                posixpath.basename(path) == _STARTER_PACKS_LIST,
                "/local/" not in path,
            ),
            default="",
        )

    def _obstacle(self, word: str, word_list: str, same: Sequence[Misspelling]) -> str:
        if any(each.is_plain_typo for each in same):
            return "it looks like a plain misspelling"
        # Vale exempts an accepted word from all of its rules.
        if any(each.objection in (Objection.CAPITALS, Objection.NOT_INCLUSIVE) for each in same):
            return "the checker objects to more than its spelling"
        if not word_list:
            return "the project has no word list for this checker"
        if not PLAIN_WORD.fullmatch(word):
            return "it is not a plain word"
        for listed in entries(word_list, self.files.read(word_list)) or ():
            if listed.lower() == word.lower() and listed != word and not listed.islower():
                return f'{word_list} has it as "{listed}"'
        return list_refusal(self.site.in_repository(word_list), self.site.policy) or ""

    def _user(self, name: str, same: Sequence[Misspelling]) -> str:
        """Return who uses the name, or "" if nobody does."""
        # What codespell takes for a typo may well be one, in a name such as `on_recieve`.
        as_a_part = len(name) >= _SHORTEST_PART and (
            name.isupper() or not any(each.suggestions for each in same)
        )
        for base in self._bases:
            if name.istitle() and file_with_the_spelling(_INNER_CAPITALS, name, base):
                return ""  # as `Github` is a slip for `GitHub`
            path = file_with_the_name(name, base, as_a_part=as_a_part)
            if not path and re.fullmatch(_ABBREVIATION, name):
                path = file_with_the_spelling(name, name, base)
            if path:
                return f"{path} on the base branch"
        return file_with_the_name(name, self._dependencies, as_a_part=as_a_part) or next(
            self._packages_that_define(name, {each.path for each in same}), ""
        )

    @cached_property
    def _paths(self) -> list[str]:
        names = self.site.workspace.repo.names(
            "ls-tree", "-rz", "--name-only", self.site.snapshot()
        )
        return [self.site.policy.in_charm(name) for name in names]

    @cached_property
    def _codespells_list(self) -> str:
        """The file that codespell is given, or else the settings file that has its list."""
        site, named, own_settings = self.site, [], []
        for command in site.toolchain.commands("codespell"):
            named += option_values(command.args, "-I", "--ignore-words")
            own_settings += option_values(command.args, "--toml")
        with_a_list = []
        for path in [*CODESPELL_SETTINGS, *map(self._in_charm, own_settings)]:
            text = self.files.read(path)
            named += str((codespell_settings(path, text) or {}).get("ignore-words", "")).split(",")
            if text and entries(path, text) is not None:
                with_a_list.append(path)
        files = (self._in_charm(each) for each in named if each)
        return next((path for path in [*files, *with_a_list] if path in self._paths), "")

    def _in_charm(self, given: str) -> str:
        return posixpath.relpath(self.site.path / self.site.located(given), self.site.path)

    @cached_property
    def _bases(self) -> list[Files]:
        """The base branch's files. A commit on that branch does not vouch for its own words."""
        site, start = self.site, self.site.workspace.start
        is_committed = not start.staged and not start.edited
        tips = [each for each in site.bases() if each != start.head or not is_committed]
        return [files_at(site, each) for each in dict.fromkeys(tips or site.earlier_commits()[:1])]

    @cached_property
    def _dependencies(self) -> Files:
        """The lists of the charm's dependencies, and the libraries that it has fetched."""
        own_library = f"lib/charms/{self.site.name.replace('-', '_')}/"

        def is_of_a_dependency(path: str) -> bool:
            is_fetched = path.startswith("lib/charms/") and not path.startswith(own_library)
            return is_fetched or lists_dependencies(path)

        def containing(text: str) -> list[str]:
            return list(filter(is_of_a_dependency, self.files.containing(text)))

        return Files(self.files.read, containing, self.files.may_write)

    def _packages_that_define(self, name: str, paths: set[str]) -> Iterator[str]:
        """Yield the packages that these files import, and whose interface has the name."""
        imports = (
            e for path in paths if path.endswith(".py") for e in imports_of(self.files.read(path))
        )
        packages = sorted({each.package for each in imports} - {""})
        folders = [Path(sysconfig.get_path("stdlib"))]
        with suppress(ParrotError, OSError):  # the check may have no Python of its own
            folders += self.site.toolchain.package_folders if packages else []
        for package in packages:
            for folder in filter(Path.is_dir, folders):
                where = [f"{package}.py", f"{package}/*.py"]
                found = Repo(folder).maybe("grep", "--no-index", "-zlwF", "-e", name, "--", *where)
                files = (folder / each for each in (found or "").split("\0") if each)
                if any(name in public_names(each.read_text("utf-8", "replace")) for each in files):
                    yield f"the package {package}"


def _home(word_list: str) -> str:
    """Return the folder that a list serves, such as `docs/` for `docs/.sphinx/.wordlist.txt`."""
    return re.split(r"(?<![^/])(?:[._]|styles/|[^/]*$)", word_list)[0]
