"""What the actions that edit code share: which files and lines to edit, and tidying up after."""

from collections.abc import Callable, Collection, Iterable
from typing import Literal

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._python.source import Source
from parrot.actions._fixers import format_code, sort_imports

type Only = Literal["all", "files", "lines"]
"""Whether to keep to the files, or to the lines, that the failure names."""
type Edit = Callable[[str, str], str]
"""Takes a file's path and text, and gives the new text."""
PYTHON = (".py", ".pyi")


def files_to_edit(site: Site, glob: str, only: Only, suffixes: tuple[str, ...]) -> list[str]:
    paths = (path for path in site.walk(glob) if path.endswith(suffixes))
    return [path for path in paths if only == "all" or path in site.named_places]


def lines_to_edit(site: Site, path: str, text: str, only: Only) -> Collection[int] | None:
    """None for all of them. In Python, a line stands for its whole statement.

    An earlier step of the same rule may have moved the lines, as by adding an import.
    """
    if only != "lines":
        return None
    lines = site.named_lines(path, text)
    if not (source := Source.parse(text) if path.endswith(PYTHON) else None):
        return lines
    return {each for line in lines for each in source.statement_at(line)}


def edit_files(site: Site, paths: Iterable[str], edit: Edit, flag: str = "") -> list[str]:
    """Returns those that it changed, which are then formatted."""
    changed, has_new_imports = [], False
    for path in paths:
        try:
            text = site.read(path)
        except Refused:  # binary or huge
            continue
        try:
            new = edit(path, text) if text else text
        except (ValueError, RecursionError) as error:
            if not site.may_write(path):
                continue
            raise Refused(f"cannot edit {path}: {error}") from None
        if new != text and site.may_write(path):
            site.write(path, new)
            changed.append(path)
            has_new_imports |= path.endswith(PYTHON) and _imports(text) != _imports(new)
    if has_new_imports:
        sort_imports(site, changed)
    if changed:
        format_code(site)
    if changed and flag:
        site.flag(f"{', '.join(changed[:5])}: {flag}")
    return changed


def _imports(text: str) -> dict[str, str]:
    source = Source.parse(text)
    return source.imported if source else {}
