"""Read and run the Python actions of a rules repository or an LLM, and never import them."""

import ast
import json
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parrot._base.errors import Refused
from parrot._base.text import tail
from parrot._checks.executor import Executor
from parrot._rules.schema import MAX_RULE_BYTES, RuleError

_HOST = Path(__file__).with_name("script_host.py")
_REGISTRATION = re.compile(rb"^@parrot\.(action|tool)\(", re.MULTILINE)
_TIMEOUT = 120.0
_PASSED = ("PATH", "LANG", "LC_ALL", "TMPDIR")


@dataclass(frozen=True)
class Script:
    """A Python action, with the source of the whole file that defines it."""

    name: str
    source: str
    summary: str

    def run(self, params: Mapping[str, Any], executor: Executor) -> None:
        """Run the action in the charm's folder, confined as the charm's checks are."""
        request = {"source": self.source, "name": self.name, "params": params}
        passed = {name: executor.environ[name] for name in _PASSED if name in executor.environ}
        parent = executor.sandbox.folder if executor.sandbox else None
        with tempfile.TemporaryDirectory(prefix="parrot-action-", dir=parent) as home:
            finished = executor.start(
                [sys.executable, "-I", "-B", "-c", _HOST.read_text(encoding="utf-8")],
                env={"HOME": home} | passed,
                stdin=json.dumps(request, default=str).encode(),
                timeout=_TIMEOUT,
                label=f"the action {self.name}",
            )
        if not finished.ok:
            raise Refused(f"the action {self.name} failed: {tail(finished.text, 500)}")


def scripts_in(data: bytes) -> list[Script]:
    """Return the functions that a file marks with `@action("name")`."""
    if len(data) > MAX_RULE_BYTES:
        raise RuleError(f"an action file may hold {MAX_RULE_BYTES // 2**10} KiB at most")
    try:
        source = data.decode("utf-8-sig")
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise RuleError(f"not valid Python: {error}", getattr(error, "lineno", 1) or 1) from None
    found = []
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            for decorator in node.decorator_list:
                match decorator:
                    case ast.Call(ast.Name("action"), [ast.Constant(str(name))]):
                        found.append(Script(name, source, ast.get_docstring(node) or ""))
    return found


def extensions_in(folder: Path) -> list[Path]:
    """Return the files that use `@parrot.action` or `@parrot.tool`, and so are to be imported.

    A file with an `@action` is left out, because an LLM may have written it.
    """
    found = []
    for path in sorted(folder.glob("*.py")):
        data = path.read_bytes()
        with suppress(RuleError):  # the library reports it
            if _REGISTRATION.search(data) and not scripts_in(data):
                found.append(path)
    return found
