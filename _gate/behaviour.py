"""Decide whether a fixer's edit to Python keeps what the program does.

The answer comes from the two texts alone, so it holds whichever tool made the edit, and whatever
that tool's settings call safe. The texts must have the same essence, either as they are or after
parrot's own ruff has made every trusted fix in both.
"""

import re
import sys
from collections import Counter
from functools import lru_cache
from pathlib import Path

from parrot._base import process
from parrot._checks.toolchain import TOOL_TIMEOUT
from parrot._gate.syntax import is_same_code
from parrot._python.normal_form import forgotten_fields, normal_form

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
    "can change which of two imports binds a name": "I001",  # the essence knows when it does not
    "change what is raised, called or logged": "F901 PLW0245 B004 TRY400",
}
_OLDEST_PYTHON = re.compile(
    rb"""(?m)^ *(?:target-version|requires-python) *= *["'](?:py3|[>~=^ ]*3\.)([7-9]|1[0-3])\b"""
)


def oldest_python(charm_path: Path) -> str:
    """Return the oldest Python that the charm declares, which limits what ruff finds safe."""
    files = (charm_path / name for name in (".ruff.toml", "ruff.toml", "pyproject.toml"))
    settings = b"\n".join(file.read_bytes() for file in files if file.is_file())
    return f"py3{max(map(int, _OLDEST_PYTHON.findall(settings)), default=14)}"


def why_not_harmless(old: str, new: str, python: str) -> str:
    """Return the reason for a person, or "". `python` is ruff's target, such as `py310`."""
    if is_same_code(old, new) or ((was := normal_form(old)) and was == normal_form(new)):
        return ""
    if names := Counter(forgotten_fields(old)) - Counter(forgotten_fields(new)):
        return f"`{min(names)}` is a variable there, so the braces may have been forgotten"
    if not (was := _normal_form(old, python)) or was != _normal_form(new, python):
        return "that could change what the program does"
    if (surplus := _surplus_arguments(old)) and _surplus_arguments(new) < surplus:
        return "an argument has no field in its format string, so one may have been forgotten"
    return ""


@lru_cache(maxsize=256)
def _surplus_arguments(text: str) -> int:
    options = ("--select=F504,F522,F523", "--output-format=concise", "--exit-zero")
    return len((own_ruff(text, "check", "-", *options) or "").splitlines())


@lru_cache(maxsize=256)
def _normal_form(text: str, python: str) -> str | None:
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
    """Run parrot's ruff on the text, with no charm's settings. Returns None if it fails."""
    argv = [sys.executable, "-I", "-m", "ruff", *args, "--isolated", "--no-cache", "--quiet"]
    source = text.encode(errors="surrogateescape")
    finished = process.run(argv, stdin=source, timeout=TOOL_TIMEOUT, label="ruff")
    return finished.stdout.text() if finished.ok else None
