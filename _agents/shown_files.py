"""The files that an LLM with no tools is shown, and the way back for its edits to them."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from parrot._base.errors import ParrotError, Refused
from parrot._base.redact import MASK, Redactor
from parrot._checks.checkers import LOCK_FILES
from parrot._gate.site import Site
from parrot._python.imports import imports_of

_FIRST_CHARACTERS, _MOST_CHARACTERS = 80_000, 200_000
_MOST_LISTED, _LONG_FILE = 200, 30
_WORD = re.compile(r"[\w./@+-]*\w")


class ShownFiles:
    def __init__(self, site: Site, redact: Redactor) -> None:
        """Begin with the files that the failure concerns, as far as there is room."""
        self._site, self._redact = site, redact
        self._all = [
            path
            for path in site.walk("**/*")
            if PurePosixPath(path).name not in LOCK_FILES and "/.aider" not in f"/{path}"
        ]
        self._paths: list[str] = []
        self._room = _FIRST_CHARACTERS
        at_fault = (site.located(each.path) for each in site.log.diagnostics if each.path)
        named = sorted(path for path in site.named_places if path.endswith(".py"))
        self._add([*at_fault, *named, *self._changed_by_the_author()])
        self._add([*self._imported(), "src/charm.py"])
        self._room += _MOST_CHARACTERS - _FIRST_CHARACTERS

    @property
    def texts(self) -> dict[str, str]:
        """The current text of each shown file, with secrets masked."""
        return {path: self._redact(text) for path in self._paths if (text := self._read(path))}

    @property
    def others(self) -> list[str]:
        rest = [path for path in self._all if path not in self._paths]
        rest.sort(key=lambda path: not path.endswith(".py"))
        return rest[:_MOST_LISTED]

    def add_those_named_in(self, answer: str) -> list[str]:
        return self._add(word.removeprefix("./") for word in _WORD.findall(answer))

    def take(self, edited: Mapping[str, str]) -> None:
        """Write the edits, or raise Refused."""
        for path, text in edited.items():
            if self._site.writable(path).exists() and (old := self._site.read(path)):
                if path not in self._paths:
                    self._add([path])
                    raise Refused(f"{path} exists, and you had not seen it")
                if _LONG_FILE <= old.count("\n") > 2 * text.count("\n"):
                    raise Refused(f"most of {path} would be lost; leave none of a file out")
                text = self._unmasked(path, text)
            self._site.write(path, text)
            if path not in self._paths:
                self._paths.append(path)

    def _unmasked(self, path: str, text: str) -> str:
        """Return the text with the real lines in place of those that were masked."""
        real = self._site.read(path)
        old, shown = (each.splitlines(keepends=True) for each in (real, self._redact(real)))
        for kind, a, b, c, d in difflib.SequenceMatcher(None, old, shown).get_opcodes():
            if kind == "replace":
                text = text.replace("".join(shown[c:d]), "".join(old[a:b]), 1)
        if text.count(MASK) > real.count(MASK):
            raise Refused(f"your edit to {path} changes or adds a line with {MASK}")
        return text

    def _add(self, paths: Iterable[str]) -> list[str]:
        added = []
        for path in dict.fromkeys(paths):
            is_new = path in self._all and path not in self._paths
            if is_new and 0 < (size := len(self._read(path))) <= self._room:
                self._room -= size
                self._paths.append(path)
                added.append(path)
        return added

    def _read(self, path: str) -> str:
        """Return the file's text, or an empty string if it is not UTF-8 text."""
        with suppress(Refused, OSError, UnicodeError):
            return self._site.read(path).encode().decode()
        return ""

    def _changed_by_the_author(self) -> list[str]:
        site = self._site
        with suppress(ParrotError):
            for base in site.earlier_commits()[:1]:
                changed = site.workspace.repo.differences(base, site.workspace.tree_as_tested())
                own = (path for path in self._all if site.in_repository(path) in changed)
                return [path for path in own if path.endswith(".py") and site.may_write(path)]
        return []

    def _imported(self) -> Iterator[str]:
        for text in self.texts.values():
            for each in imports_of(text):
                yield f"src/{each.loads.removeprefix('src.').replace('.', '/')}.py"
