"""Describe what a fix changes in the tests, and tell when it only follows a rename or a typo."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from parrot._checks.log import Log
from parrot._gate.behaviour import is_cosmetic
from parrot._gate.policy import Policy, is_for_tests
from parrot._gate.site import Site
from parrot._python.imports import Import, is_import, top_level_imports
from parrot._python.syntax import (
    FUNCTIONS,
    PARSE_ERRORS,
    defined_names,
    is_docstring,
    parse_or_empty,
    parse_python,
)
from parrot._workspace.change import Change, Fix

_MOST_NAMES = 5
_TOP_LEVEL = "its top level"
_WORD = re.compile(r"([^\W\d]\w*)")
_NO_SUCH_NAME = (
    r"""(?:no attribute|not have the attribute|import name|[Nn]o module named|fixture"""
    r"""|keyword argument) ['"](?:\w+\.)*{}['"]"""
)


def changes_to_tests(fix: Fix, policy: Policy) -> Iterator[str]:
    """Yield a flag for each changed file of the tests, for when no experiment has judged it."""
    for change in fix:
        flag = flag_for(change) if policy.is_test_side(change.path) else None
        if flag:
            yield flag


def flag_for(change: Change, *, with_new_tests: bool = True) -> str | None:
    """Return a flag that names the changed parts of a test file, or None if there are none.

    Layout, comments and removed imports do not count.
    """
    # Among the tests, any other document may be a golden file.
    if is_cosmetic(change) and change.path.endswith((".py", ".pyi", "README.md")):
        return None
    old, new = _parts(change.path, change.old), _parts(change.path, change.new)
    if old is None or new is None:
        return f"a file of the tests is changed: {change.path}"
    names = [name for name in old | new if old.get(name) != new.get(name)]
    if _has_other_imports(change, count_new_names=with_new_tests):
        names.append("its imports")
    if not with_new_tests:
        names = [n for n in names if n in old or not n.rpartition("::")[2].startswith("test")]
    if not names:
        return None
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f"the tests are changed: {', '.join(names[:_MOST_NAMES])}{more} in {change.path}"


def _has_other_imports(change: Change, *, count_new_names: bool) -> bool:
    """Return whether a top-level import rebinds a name or, if those count, adds a new one."""
    old = set(top_level_imports(parse_python(change.old)))
    added = set(top_level_imports(parse_python(change.new))) - old
    known = {each.alias or each.name for each in old} | {"*"}
    return any(count_new_names or (each.alias or each.name) in known for each in added)


def _parts(path: str, text: str) -> dict[str, str] | None:
    """Return the code of each function, and of the rest, or None if the file is not Python."""
    try:
        return _parts_of(parse_python(text).body, "") if path.endswith(".py") else None
    except PARSE_ERRORS:
        return None


def _parts_of(body: Sequence[ast.stmt], owner: str) -> dict[str, str]:
    parts, rest = {}, []
    for node in body:
        if isinstance(node, FUNCTIONS):
            if ast.get_docstring(node) is not None:
                del node.body[0]
            parts[owner + node.name] = ast.dump(node)
        elif isinstance(node, ast.ClassDef):
            parts |= _parts_of(node.body, f"{owner}{node.name}::")
            rest += map(ast.dump, (*node.bases, *node.decorator_list))
        elif not is_import(node) and not is_docstring(node):
            rest.append(ast.dump(node))
    if rest:
        parts[owner.removesuffix("::") or _TOP_LEVEL] = "\n".join(rest)
    return parts


def renamed_words(site: Site, changes: Sequence[Change], original: Log) -> dict[str, str]:
    """Return the new word for each old one, if renaming is all that these changes to tests do.

    The site holds the fix. `original` is the log of the original tests against the fixed source.
    """
    sides = [(_split(each.path, each.old), _split(each.path, each.new)) for each in changes]
    renames: dict[str, str] = {}
    for old, new in sides:
        if old.separators != new.separators:
            return {}
        for was, now in zip(old.words, new.words, strict=True):
            if was != now and renames.setdefault(was, now) != now:
                return {}
    modules: dict[str, str] = {}
    for old, new in sides:
        moved = _moved_modules(old.imports, new.imports, renames)
        if moved is None or not all(_cannot_import_from(was, original) for was in moved):
            return {}
        modules |= moved
    unexplained = {
        was: now
        for was, now in renames.items()
        if not _is_local_to_the_tests(was, now, changes)
        and not _is_gone_from_the_source(site, was, now, original)
    }
    return renames | modules if not unexplained or _are_typos(site, unexplained) else {}


class _SplitFile(NamedTuple):
    words: list[str]
    separators: list[str]
    imports: set[Import]
    """The top-level imports, kept apart because a new name can sort elsewhere among them."""


def _split(path: str, text: str) -> _SplitFile:
    """Split a file into its words and what is between them, without Python's layout or comments."""
    imports = set()
    with suppress(*PARSE_ERRORS):
        if path.endswith(".py"):
            tree = parse_python(text)
            text = ast.unparse(ast.Module([each for each in tree.body if not is_import(each)], []))
            imports = set(top_level_imports(tree))
    pieces = _WORD.split(text)
    return _SplitFile(pieces[1::2], pieces[::2], imports)


def _moved_modules(
    old: set[Import], new: set[Import], renames: dict[str, str]
) -> dict[str, str] | None:
    """Return the new module for each that names were imported from, or None if any name is new."""

    def renamed(text: str) -> str:
        return _WORD.sub(lambda word: renames.get(word[0], word[0]), text)

    expected = {Import(*map(renamed, each)) for each in old}
    lost = {each.item: each.module.lstrip(".") for each in expected - new}
    gained = {each.item: each.module.lstrip(".") for each in new - expected}
    return None if gained.keys() - lost.keys() else {lost[name]: gained[name] for name in gained}


def _is_local_to_the_tests(was: str, now: str, changes: Sequence[Change]) -> bool:
    """Return whether the tests define the old name themselves, and did not use the new one."""
    old, new = ("\n".join(getattr(each, side) for each in changes) for side in ("old", "new"))
    is_clean = not re.search(rf"\b{was}\b", new) and not re.search(rf"\b{now}\b", old)
    is_quoted = re.search(rf"""["'][^"'\n]*\b{was}\b[^"'\n]*["']""", old)
    return is_clean and not is_quoted and any(was in _defined(each.old) for each in changes)


def _is_gone_from_the_source(site: Site, was: str, now: str, original: Log) -> bool:
    """Return whether Python missed the old name, or the source defines the new one instead."""
    if re.search(_NO_SUCH_NAME.format(was), original.output):
        return True
    if _sources_with(site, was):
        return False
    return any(now in _defined(text) for _, text in site.texts(_sources_with(site, now)))


def _cannot_import_from(module: str, original: Log) -> bool:
    name = re.escape(module)
    return bool(re.search(rf"(No module named|import name '\w+' from) '{name}'", original.output))


def _sources_with(site: Site, word: str) -> list[str]:
    paths = site.files_with([rf"\b{word}\b"], "*.py")
    return [path for path in paths if not is_for_tests(path)]


def _defined(text: str) -> set[str]:
    """Return the names of the functions, classes, variables and attributes that a file defines."""
    tree = parse_or_empty(text)
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    assigned = {each.attr for each in attributes if isinstance(each.ctx, ast.Store)}
    return defined_names(tree) | assigned


def _are_typos(site: Site, corrections: dict[str, str]) -> bool:
    """Ask the charm's codespell whether these are typos. `http` and `https` are merely similar."""
    commands = site.toolchain.commands("codespell")
    if not commands:
        return False
    words = site.workspace.scratch / "words.txt"
    words.write_text("\n".join(corrections), encoding="utf-8")
    said = site.toolchain.run(commands[0], [str(words)]).text
    return all(re.search(rf": {was} +==> .*\b{now}\b", said) for was, now in corrections.items())
