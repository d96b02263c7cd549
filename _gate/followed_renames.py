"""Whether tests only follow a rename or a corrected typo, and expect what they did."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from parrot._base.errors import Refused
from parrot._checks.log import Log
from parrot._gate.site import Site
from parrot._gate.syntax import FUNCTIONS, parse_python
from parrot._workspace.change import Change

_WORD = re.compile(r"([^\W\d]\w*)")
_NO_SUCH_NAME = (
    r"""(?:no attribute|not have the attribute|import name|[Nn]o module named|fixture"""
    r"""|keyword argument) ['"](?:\w+\.)*{}['"]"""
)


def renamed_words(site: Site, changes: Sequence[Change], original: Log) -> dict[str, str]:
    """Each old word with its new one. Empty unless that is all that these changes do.

    The site holds the fix. `original` is the log of the original tests against the fixed source.
    """
    renames: dict[str, str] = {}
    sides = [(_words(each.path, each.old), _words(each.path, each.new)) for each in changes]
    for (old, _), (new, _) in sides:
        if old[::2] != new[::2]:
            return {}
        for was, now in zip(old[1::2], new[1::2], strict=True):
            if was != now and renames.setdefault(was, now) != now:
                return {}
    modules: dict[str, str] = {}
    for (_, old_imports), (_, new_imports) in sides:
        moved = _moved_modules(old_imports, new_imports, renames)
        if moved is None or not all(_cannot_import_from(was, original) for was in moved):
            return {}
        modules |= moved
    doubtful = {
        was: now
        for was, now in renames.items()
        if not _is_the_tests_own(was, now, changes) and not _has_gone(site, was, now, original)
    }
    return renames | modules if not doubtful or _are_typos(site, doubtful) else {}


def _words(path: str, text: str) -> tuple[list[str], set[str]]:
    """The file's words and what is between them, in turns; and apart from those, its imports.

    Python's layout and comments are left out. A new name can sort elsewhere among the imports.
    """
    with suppress(SyntaxError, ValueError, RecursionError):
        if path.endswith(".py"):
            body = parse_python(text).body
            imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
            rest = ast.Module([node for node in body if node not in imports], [])
            return _WORD.split(ast.unparse(rest)), {
                f"{getattr(node, 'module', '')} {ast.unparse(alias)}"
                for node in imports
                for alias in node.names
            }
    return _WORD.split(text), set()


def _moved_modules(old: set[str], new: set[str], renames: dict[str, str]) -> dict[str, str] | None:
    """The modules from which names used to be imported, and now are. None for any other change."""
    renamed = {_WORD.sub(lambda word: renames.get(word[0], word[0]), each) for each in old}
    lost, gained = (
        {name: module for module, _, name in (each.partition(" ") for each in imports)}
        for imports in (renamed - new, new - renamed)
    )
    return None if gained.keys() - lost.keys() else {lost[name]: gained[name] for name in gained}


def _is_the_tests_own(was: str, now: str, changes: Sequence[Change]) -> bool:
    """A name that the tests define, and that gives way to one that they did not use."""
    old, new = ("\n".join(getattr(each, side) for each in changes) for side in ("old", "new"))
    is_clean = not re.search(rf"\b{was}\b", new) and not re.search(rf"\b{now}\b", old)
    is_quoted = re.search(rf"""["'][^"'\n]*\b{was}\b[^"'\n]*["']""", old)
    return is_clean and not is_quoted and any(was in _defined(each.old) for each in changes)


def _has_gone(site: Site, was: str, now: str, original: Log) -> bool:
    """Python said that there is no such name, or the source defines the new one in its place."""
    if re.search(_NO_SUCH_NAME.format(was), original.output):
        return True
    sources = {word: _sources_with(site, word) for word in (was, now)}
    with suppress(Refused):
        return not sources[was] and any(now in _defined(site.read(p)) for p in sources[now])
    return False


def _cannot_import_from(module: str, original: Log) -> bool:
    name = re.escape(module)
    return bool(re.search(rf"(No module named|import name '\w+' from) '{name}'", original.output))


def _sources_with(site: Site, word: str) -> list[str]:
    paths = site.files_with([rf"\b{word}\b"], "*.py")
    return [path for path in paths if not site.policy.is_test_side(site.in_repository(path))]


def _defined(text: str) -> set[str]:
    names = set()
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(parse_python(text)):
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                names.add(node.name)
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                names.add(node.id if isinstance(node, ast.Name) else node.attr)
    return names


def _are_typos(site: Site, corrections: dict[str, str]) -> bool:
    """By the charm's own codespell. Likeness would not do: `https` is no respelling of `http`."""
    if not (commands := site.toolchain.commands("codespell")):
        return False
    words = site.workspace.scratch / "words.txt"
    words.write_text("\n".join(corrections), encoding="utf-8")
    said = site.toolchain.run(commands[0], [str(words)]).text
    return all(re.search(rf": {was} +==> .*\b{now}\b", said) for was, now in corrections.items())
