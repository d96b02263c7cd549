"""Choose the files and lines that an action edits, apply its edit, and format the result."""

from collections.abc import Callable, Collection, Iterable
from typing import Literal

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._python.hunks import lines_after_edit
from parrot._python.imports import imports_of
from parrot._python.source import Source
from parrot._python.syntax import PYTHON_SUFFIXES
from parrot.actions._fixers import format_code, sort_imports

type Only = Literal["all", "files", "lines"]
"""Whether to edit everything, or only the files or the lines that the failure names."""


def files_to_edit(site: Site, glob: str, only: Only) -> list[str]:
    return [path for path in site.walk(glob) if only == "all" or path in site.named_places]


def python_files(site: Site, glob: str = "*.py", only: Only = "all") -> list[str]:
    return [path for path in files_to_edit(site, glob, only) if path.endswith(PYTHON_SUFFIXES)]


def lines_to_edit(site: Site, path: str, text: str, only: Only) -> Collection[int] | None:
    """Return the lines to edit, or None for all. In Python, a line stands for its statement."""
    if only != "lines":
        return None
    lines = site.named_lines(path, text)
    source = Source.parse(text) if path.endswith(PYTHON_SUFFIXES) else None
    return {each for line in lines for each in source.statement_at(line)} if source else lines


def line_now(site: Site, path: str, text: str, line: int) -> Collection[int]:
    """Return where a line that the log names is, now that the file has this text."""
    old = site.read_at(site.checkpoint, path)
    return {line} if old.count("\n") == text.count("\n") else lines_after_edit(old, text, [line])


def edit_files(
    site: Site, paths: Iterable[str], edit: Callable[[str, str], str], flag: str = ""
) -> list[str]:
    """Replace each file's text with `edit(path, text)`, format what changed, and return its paths.

    Files that cannot be read, or that no fix may touch, are skipped.
    """
    changed, has_other_imports = [], False
    for path, text in site.texts(paths):
        try:
            new = edit(path, text) if text else text
        except (ValueError, RecursionError) as error:
            if not site.may_write(path):
                continue
            raise Refused(f"cannot edit {path}: {error}") from None
        if new == text:
            continue
        try:
            site.writable(path)
        except Refused as refusal:
            site.unwritten[path] = str(refusal)
            continue
        site.write(path, new)
        changed.append(path)
        if path.endswith(PYTHON_SUFFIXES) and set(imports_of(text)) != set(imports_of(new)):
            has_other_imports = True
    if has_other_imports:
        sort_imports(site, changed)
    if changed:
        format_code(site)
    if changed and flag:
        site.flag(f"{', '.join(changed[:5])}: {flag}")
    return changed
