"""Give pydantic 2 a `pattern` that accepts just what pydantic 1's `regex` did.

pydantic 1 matched at the start of the value, with Python's `re`. pydantic 2 searches all of it,
and uses Rust's dialect unless the pattern is compiled.
"""

import ast
import re

from parrot._python.imports import Import, with_imports
from parrot._python.source import Source

_FIELDS = ("pydantic.Field", "pydantic.fields.Field")
_STRINGS = ("pydantic.constr", "pydantic.types.constr")
_TEXT = re.compile(r"(\w+\.)?Optional\[str\]|str( \| None)?|None \| str")
# pydantic 1 did these before it matched. A keyword of None is a `**mapping`.
_OBSTACLES = {"to_lower", "to_upper", "curtail_length", "pattern", None}
_GLOBAL_FLAGS = re.compile(r"\(\?[aiLmsux]+\)")
_LITERAL = re.compile(r"""([rR]?(["']))((?:(?!\2).)+)\2""")


def with_patterns(text: str) -> str:
    """Rewrite each `regex` whose text is known. Raise ValueError if `re` means something else."""
    if not (source := Source.parse(text)):
        return text
    for call in source.nodes(ast.Call):
        keywords = {each.arg: each for each in call.keywords}
        is_meant = "regex" in keywords and _OBSTACLES.isdisjoint(keywords)
        if is_meant and _constrains_a_string(source, call):
            keyword = keywords["regex"]
            if pattern := _anchored(source, keyword.value):
                source.replace(keyword, f"pattern=re.compile({pattern})")
    new = source.edited()
    return text if new == text else with_imports(new, [Import("", "re")])


def _constrains_a_string(source: Source, call: ast.Call) -> bool:
    """On a list, pydantic 1 applied a field's `regex` to the items, and pydantic 2 does not."""
    if source.full_name(call.func) not in _FIELDS:
        return source.full_name(call.func) in _STRINGS
    match source.parent(call):
        case ast.AnnAssign(_, annotation) | ast.Tuple([annotation, *_]):  # the latter in Annotated
            return bool(_TEXT.fullmatch(ast.unparse(annotation)))
    return False


def _anchored(source: Source, node: ast.expr) -> str:
    """Return code for a regex that matches only at the start, or nothing if that is in doubt."""
    regex, code = _text_of(source, node), source.code(node)
    if regex is None or _GLOBAL_FLAGS.search(regex):
        return ""
    if regex.startswith("^") and "|" not in regex:
        return code
    if literal := _LITERAL.fullmatch(code):
        return f"{literal[1]}^(?:{literal[3]}){literal[2]}"
    return f'f"^(?:{{{code}}})"' if isinstance(node, ast.Name) else ""


def _text_of(source: Source, node: ast.expr) -> str | None:
    """Return the value of a string, or of a name that the file gives just one string."""
    if isinstance(node, ast.Name):
        named = (each for each in source.nodes(ast.Name) if each.id == node.id)
        bindings = [source.parent(each) for each in named if isinstance(each.ctx, ast.Store)]
        match bindings:
            case [ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value)]:
                node = value
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
