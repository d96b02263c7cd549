"""Give a file its own `pack` and `get_resources`, which pytest-jubilant 2 has dropped."""

from typing import NamedTuple

from parrot._python.imports import Import, change_imports, end_of_imports, top_imports, with_imports
from parrot._python.source import Source

_PACK = '''\
def {name}(root: Path | str = ".", platform: str | None = None) -> Path:
    """Pack the charm in a folder, and return its file."""
    argv = ["charmcraft", "pack", *(["--platform", platform] if platform else [])]
    done = subprocess.run(argv, cwd=root, check=True, capture_output=True, text=True)
    files = re.findall(r"(?m)^Packed (\\S+)", done.stdout + done.stderr)
    if len(files) != 1:
        raise ValueError(f"expected one charm, not {{files}}; is `platform` missing?")
    return Path(root, files[0]).resolve()
'''
_GET_RESOURCES = '''\
def {name}(root: Path | str = ".") -> dict[str, str] | None:
    """Return the `upstream-source` of each of the charm's resources."""
    paths = [Path(root, "metadata.yaml"), Path(root, "charmcraft.yaml")]
    texts = [path.read_text() for path in paths if path.exists()]
    resources = yaml.safe_load(texts[0]).get("resources") if texts else None
    if not resources:
        return None
    return {{name: each["upstream-source"] for name, each in resources.items()}}
'''


class _Helper(NamedTuple):
    code: str
    imports: tuple[str, ...]


_HELPERS = {
    "pack": _Helper(_PACK, ("import re", "import subprocess", "from pathlib import Path")),
    # jubilant itself depends on PyYAML.
    "get_resources": _Helper(_GET_RESOURCES, ("from pathlib import Path", "import yaml")),
}


def with_own_helpers(text: str) -> str:
    """Raises ValueError if the file means something else by a name that they need."""
    if not (source := Source.parse(text)):
        return text
    nodes = [node for node in top_imports(source) if any(map(_is_dropped, Import.all_in(node)))]
    if not nodes:
        return text
    gone = [each for node in nodes for each in Import.all_in(node) if _is_dropped(each)]
    for node in nodes:
        change_imports(source, node, dict.fromkeys(gone))
    definitions = [_HELPERS[each.name].code.format(name=each.binds) for each in gone]
    start = end_of_imports(source, nodes[0])
    rest = text[start:].lstrip("\r\n")
    block = "\n\n".join(["", *definitions, ""] if rest else ["", *definitions])
    source.replace((start, len(text) - len(rest)), block)
    needed = [line for each in gone for line in _HELPERS[each.name].imports]
    return with_imports(source.edited(), Import.parse(needed))


def _is_dropped(each: Import) -> bool:
    return each.module == "pytest_jubilant" and each.name in _HELPERS
