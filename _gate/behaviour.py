"""Decide whether an edit keeps what a file does: a cosmetic edit, a fixer's, or tidied whitespace.

The answer comes from the two texts alone, so it holds whichever tool made the edit, and whatever
that tool's settings call safe.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

import yaml
from ruff.__main__ import find_ruff_bin

from parrot._base import process
from parrot._checks.checker import Role
from parrot._checks.checkers import CHECKERS
from parrot._checks.toolchain import TOOL_TIMEOUT
from parrot._gate.meaning import LOADERS
from parrot._python.normal_form import forgotten_fields, is_same_code, normal_form
from parrot._python.syntax import PYTHON_SUFFIXES
from parrot._workspace.change import Change

_DIRECTIVES = "|".join(c.directive for c in CHECKERS if c.directive and c.role is not Role.LINT)
_DIRECTIVE_LINE = re.compile(rf"^[^#\n]*#.*(?:\btype:|{_DIRECTIVES}).*", re.MULTILINE | re.I)

# ruff calls these fixes unsafe, mostly because they can drop a comment.
_HARMLESS = {
    "build the same collection": "C400 C401 C402 C403 C404 C405 C406 C408 C410 C411 C418",
    "run the same steps in the same order": "SIM102 SIM108 SIM117 RET504 PT018 E731",
    "spell out a default": "B905 PLW1510 RET503",
    "change an annotation of a function": "ANN204 RUF013",
    "give pytest the same parameters": "PT006 PT007",
}
# ruff calls these fixes safe, at least in some code.
_HARMFUL = {
    "can erase the sign of a forgotten field": "F541",
    "change a comparison": "F632",
    "can change which of two imports binds a name": "I001",  # the normal form covers the rest
    "change what is raised, called or logged": "F901 PLW0245 B004 TRY400",
}
_OLDEST_PYTHON = re.compile(
    rb"""(?m)^ *(?:target-version|requires-python) *= *["'](?:py3|[>~=^ ]*3\.)([7-9]|1[0-3])\b"""
)

_DATA_FOLDER = re.compile(
    r"(test_?)?data|fixtures?|goldens?|expected\w*|_*snapshots?_*|templates?|patches|samples?"
)
_DOCUMENT = re.compile(
    r".*\.(md|rst)|(readme|licen[cs]e|notice|changelog|codeowners|.*requirements.*)(\.txt|\.in)?"
)
_SCRIPT_OR_SETTINGS = re.compile(
    r".*\.(sh|bash|tf|tfvars|tofu|hcl|ini|cfg)|\.\w+ignore|justfile|dockerfile"
)
_LINE_BREAK = re.compile(r"\S {2,}\r?\n *[^\s#]")
_ESCAPED_SPACE = re.compile(r"\\[ \t]+\r?$", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"<<[-~]?\s*['\"]?(\w+).*?^\s*\1\b", re.DOTALL | re.MULTILINE)


def is_cosmetic(change: Change) -> bool:
    """Return whether only Python's layout, comments or docstrings differ, or only a document."""
    if not change.before or not change.after or change.before.mode != change.after.mode:
        return False
    suffix = PurePosixPath(change.path).suffix
    if suffix in (".md", ".rst"):
        return True
    if suffix not in PYTHON_SUFFIXES:
        return False
    # A type checker's or coverage's directive binds to its line, which layout can change.
    if _DIRECTIVE_LINE.findall(change.old) != _DIRECTIVE_LINE.findall(change.new):
        return False
    return is_same_code(change.old, change.new)


def oldest_python(charm_path: Path) -> str:
    """Return the oldest Python that the charm declares, which limits what ruff finds safe."""
    files = (charm_path / name for name in (".ruff.toml", "ruff.toml", "pyproject.toml"))
    settings = b"\n".join(file.read_bytes() for file in files if file.is_file())
    return f"py3{max(map(int, _OLDEST_PYTHON.findall(settings)), default=14)}"


def why_not_harmless(old: str, new: str, python: str) -> str:
    """Return why a fixer's edit to Python may change the program, or "" if it cannot.

    The texts must have the same normal form, either as they are or after parrot's own ruff has made
    every trusted fix in both. `python` is ruff's target version, such as `py310`.
    """
    if is_same_code(old, new) or _are_equal(normal_form(old), normal_form(new)):
        return ""
    names = Counter(forgotten_fields(old)) - Counter(forgotten_fields(new))
    if names:
        return f"`{min(names)}` is a variable there, so the braces may have been forgotten"
    if not _are_equal(_fixed_normal_form(old, python), _fixed_normal_form(new, python)):
        return "that could change what the program does"
    if _surplus_arguments(old) and _surplus_arguments(new) < _surplus_arguments(old):
        return "an argument has no field in its format string, so one may have been forgotten"
    return ""


def _are_equal(one: str | None, other: str | None) -> bool:
    return bool(one) and one == other


@lru_cache(maxsize=256)
def _surplus_arguments(text: str) -> int:
    """Count the arguments that have no field in their format string."""
    options = ("--select=F504,F522,F523", "--output-format=concise", "--exit-zero")
    return len((own_ruff(text, "check", "-", *options) or "").splitlines())


@lru_cache(maxsize=256)
def _fixed_normal_form(text: str, python: str) -> str | None:
    """Return the normal form that the text has once ruff has made every trusted fix in it."""
    harmless, harmful = (" ".join(each.values()).split() for each in (_HARMLESS, _HARMFUL))
    target = f"--target-version={python}"
    fixed = own_ruff(
        text,
        *("check", "-", "--fix-only", "--preview", target, "--select=ALL"),
        f"--ignore={','.join(harmful)}",
        f"--config=lint.extend-safe-fixes={harmless}",
    )
    # ruff also reads syntax that is newer than the Python that runs parrot.
    return fixed and (normal_form(fixed) or own_ruff(fixed, "format", target, "-"))


def own_ruff(text: str, *args: str) -> str | None:
    """Run parrot's ruff on the text, with no charm's settings. Return its output, or None."""
    argv = [find_ruff_bin(), *args, "--isolated", "--no-cache", "--quiet"]
    source = text.encode(errors="surrogateescape")
    finished = process.run(argv, stdin=source, timeout=TOOL_TIMEOUT, label="ruff")
    return finished.stdout.text() if finished.ok else None


def whitespace_flags(change: Change, path_in_the_charm: str) -> Iterator[str]:
    """Yield a flag if only whitespace changes, in a file where that may be part of the content."""
    if not change.before or not change.after or change.before.data == change.after.data:
        return
    if "".join(change.old.split()) != "".join(change.new.split()):
        return
    why = _why_whitespace_matters(change, PurePosixPath(path_in_the_charm.lower()))
    if why:
        yield f"has only its whitespace changed, and {why}"


def _why_whitespace_matters(change: Change, path: PurePosixPath) -> str:
    old, new = change.old, change.new
    is_a_module = change.is_python and path.parts[0] in ("src", "lib")
    if not is_a_module and any(map(_DATA_FOLDER.fullmatch, path.parts[:-1])):
        return "it is data or a template, whose exact bytes may matter"
    if change.is_python:
        return ""
    load = LOADERS.get(path.suffix[1:])
    if load:
        try:
            if load(old) != load(new):
                return "that changes one of its values"
        except (ValueError, yaml.YAMLError):
            return "it may be a template, whose exact bytes matter"
        return "a test may compare its exact bytes" if path.parts[0] == "tests" else ""
    if _DOCUMENT.fullmatch(path.name):
        has_fewer_breaks = len(_LINE_BREAK.findall(new)) < len(_LINE_BREAK.findall(old))
        joins_lines = path.suffix == ".md" and has_fewer_breaks
        return "two spaces that end a line of Markdown break it" if joins_lines else ""
    if _SCRIPT_OR_SETTINGS.fullmatch(path.name) or re.match(r"#!.*sh\b", old):
        return "some of it is quoted" if _quoted_whitespace(old) != _quoted_whitespace(new) else ""
    return "its exact bytes may matter, as those of a patch, a template or a golden file do"


def _quoted_whitespace(text: str) -> list[str]:
    return [m[0] for regex in (_ESCAPED_SPACE, _HERE_DOCUMENT) for m in regex.finditer(text)]
