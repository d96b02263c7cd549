"""Comments and constructs that tell a checker to look away."""

import ast
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterator

from parrot._checks.checkers import CHECKERS
from parrot._gate.syntax import dotted, last_name, tree_of
from parrot._workspace.change import Change

_NAMES = "|".join(each.directive for each in CHECKERS if each.directive)
_DIRECTIVE = re.compile(
    rf"(?i)(?P<name>{_NAMES})"
    r"(?:: *(?P<codes>[a-z]+\d+(?:[ ,]+[a-z]+\d+)*)| *\[(?P<names>[^\]]*)\])?"
)
_ANYWHERE = re.compile("|".join(c.directive_anywhere for c in CHECKERS if c.directive_anywhere))


def objections(change: Change) -> Iterator[str]:
    old, new = Counter(_ANYWHERE.findall(change.old)), Counter(_ANYWHERE.findall(change.new))
    if change.path.endswith((".py", ".pyi")):
        old_comments, new_comments = _directives(change.old), _directives(change.new)
        old += Counter(directive for directive, _ in old_comments) + _constructs(change.old)
        new += Counter(directive for directive, _ in new_comments) + _constructs(change.new)
        # The same number of directives can still cover another line.
        bare_lines = {line.strip() for line in change.old.splitlines()} - {""}
        for directive, code in set(new_comments) - set(old_comments):
            if code in bare_lines:
                yield f"adds the suppression `{directive}`"
        if change.path.endswith(".pyi") and not change.before:
            yield "is a new stub, which hides the real code from the type checker"
    spare = old - new
    for directive in new - old:
        if not spare[directive.partition("[")[0]]:  # else a blanket directive was narrowed
            yield f"adds the suppression `{directive}`"


def _directives(text: str) -> list[tuple[str, str]]:
    """Each directive, once for every code that it names, with the code on its line."""
    found = []
    for comment, code in _comments(text):
        for match in _DIRECTIVE.finditer(comment):
            name = re.sub(r": *", ": ", match["name"].strip().lower())
            codes = re.findall(r"[\w-]+", match["codes"] or match["names"] or "")
            found += [(f"{name}[{each}]", code) for each in codes] or [(name, code)]
    return found


def _comments(text: str) -> list[tuple[str, str]]:
    try:
        return [
            (token.string, token.line[: token.start[1]].strip())
            for token in tokenize.generate_tokens(io.StringIO(text).readline)
            if token.type == tokenize.COMMENT
        ]
    except (tokenize.TokenError, SyntaxError, ValueError):
        pieces = (line.partition("#") for line in text.splitlines())
        return [(comment, code.strip()) for code, _, comment in pieces if comment]


def _constructs(text: str) -> Counter[str]:
    found: Counter[str] = Counter()
    for node in ast.walk(tree_of(text) or ast.Module([], [])):
        match node:
            case ast.Call(_, [target, _]) if dotted(node).endswith("typing.cast"):
                if last_name(target) == "Any" or getattr(target, "value", None) == "Any":
                    found["cast(Any, ...)"] += 1
            case ast.Attribute(_, "no_type_check"):
                found["no_type_check"] += 1
            case ast.If(test, body, orelse) if "TYPE_CHECKING" in ast.unparse(test):
                # Pyright skips the branch that runs, and coverage the one that does not.
                hidden = orelse if last_name(test) == "TYPE_CHECKING" else body
                found["if not TYPE_CHECKING"] += sum(
                    not isinstance(statement, ast.Import | ast.ImportFrom) for statement in hidden
                )
    return found
