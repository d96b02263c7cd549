"""Follow a Python string to where it is used, to see whether only a person reads it."""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from parrot._gate.policy import is_for_tests
from parrot._gate.spelling.prose import Files
from parrot._python.source import Source
from parrot._python.syntax import DEFINITIONS, FUNCTIONS, dotted, last_name

_SHOWS = re.compile(
    r"print|debug|info|warn|warning|error|exception|critical|log|fail|skip|exit|set_results"
    r"|\w*Status"
)
_MATCHES = re.compile(
    r"(starts|ends)with|r?(find|index|split|partition)|count|replace|remove(pre|suf)fix|get|pop"
    r"|compile|search|(full|fn)?match|find(all|iter)|subn?|escape|contains|eq|expect\w*"
)
_KEEPS_THE_TEXT = re.compile(r"format|join|[lr]?strip|lower|upper|casefold|encode|str|dedent")
_DESCRIBES = ("description", "help", "title", "reason")
_CONTAINERS = (
    *(ast.JoinedStr, ast.FormattedValue, ast.BinOp, ast.BoolOp, ast.IfExp, ast.Await),
    *(ast.List, ast.Tuple, ast.Set, ast.Starred),
)

_parsed = lru_cache(maxsize=64)(Source.parse)


class Use(IntEnum):
    """What a program does with a string. Of several uses, the greatest counts."""

    SHOWN = 0
    UNKNOWN = 1
    MATCHED = 2


def use_of_the_string(path: str, place: int, files: Files) -> Use:
    """Return what the charm does with the string at that offset of the file."""
    source = _parsed(files.read(path))
    if not source:
        return Use.UNKNOWN
    for node in source.nodes((ast.JoinedStr, ast.Constant)):
        start, end = source.span(node)
        if start <= place < end:
            return _Tracer(files, with_tests=is_for_tests(path)).use(node, source)
    return Use.UNKNOWN


class _Tracer:
    """Follows a value through the charm. It goes by names alone, so a namesake's use counts too."""

    def __init__(self, files: Files, *, with_tests: bool) -> None:
        self._files, self._with_tests = files, with_tests
        self._seen: set[tuple[str, ast.AST | None]] = set()

    def use(self, node: ast.AST, source: Source) -> Use:
        parent = source.parent(node)
        match parent:
            case ast.Expr() | ast.Raise():
                return Use.SHOWN
            case ast.Assert(test):
                return Use.UNKNOWN if node is test else Use.SHOWN
            case ast.keyword(name) if name in _DESCRIBES:
                return Use.SHOWN
            case ast.keyword():
                call = source.parent(parent)
                if isinstance(call, ast.Call):
                    return self._as_an_argument(call, source)
            case ast.Call(function) if node is not function:
                return self._as_an_argument(parent, source)
            case ast.Attribute(_, name) if not _KEEPS_THE_TEXT.fullmatch(name):
                return Use.MATCHED if _MATCHES.fullmatch(name) else Use.UNKNOWN
            case ast.Dict(keys) if node in keys:
                return Use.MATCHED
            case ast.Subscript(_, key) if node is key:
                return Use.MATCHED
            case ast.Call() | ast.Attribute() | ast.Dict() | ast.Subscript():
                return self.use(parent, source)
            case ast.Compare() | ast.MatchValue() | ast.Match():
                return Use.MATCHED
            case ast.Assign(targets):
                return max(self._as_a_variable(each, source) for each in targets)
            case ast.AnnAssign(target) | ast.AugAssign(target):
                return self._as_a_variable(target, source)
            case ast.For(target) | ast.comprehension(target):
                return max(Use.UNKNOWN, self._as_a_variable(target, source))
            case ast.Return():
                function = source.enclosing(parent, FUNCTIONS)
                if function:
                    return self._under_the_name(function.name, source, None)
            case _ if isinstance(parent, _CONTAINERS):
                return self.use(parent, source)
        return Use.UNKNOWN

    def _as_an_argument(self, call: ast.Call, source: Source) -> Use:
        name = last_name(call)
        is_raised = isinstance(source.parent(call), ast.Raise)
        if is_raised or _SHOWS.fullmatch(name) or dotted(call) == "super.__init__":
            is_compared = isinstance(source.parent(call), ast.Compare)
            return Use.MATCHED if is_compared else Use.SHOWN
        if _KEEPS_THE_TEXT.fullmatch(name):
            return self.use(call, source)
        return Use.MATCHED if _MATCHES.fullmatch(name) else Use.UNKNOWN

    def _as_a_variable(self, target: ast.expr, source: Source) -> Use:
        if not isinstance(target, ast.Name | ast.Attribute):
            return Use.UNKNOWN
        scope = source.enclosing(target, DEFINITIONS)
        is_local = isinstance(target, ast.Name) and isinstance(scope, FUNCTIONS)
        use = self._under_the_name(last_name(target), source, scope if is_local else None)
        # The member of an enum is also looked up by its value, and a field is stored or sent.
        is_a_member = isinstance(scope, ast.ClassDef) and bool(scope.bases or scope.decorator_list)
        return max(use, Use.UNKNOWN) if is_a_member else use

    def _under_the_name(self, name: str, source: Source, function: ast.AST | None) -> Use:
        """Return the use of what has that name, in one function or else in the whole charm."""
        if (name, function) in self._seen:
            return Use.SHOWN
        self._seen.add((name, function))
        uses = [Use.SHOWN]
        for each in [source] if function else self._sources_with(name):
            for node in ast.walk(function or each.tree):
                match node:
                    case ast.Name(found, ast.Load()) | ast.Attribute(_, found, ast.Load()):
                        uses += [self.use(node, each)] if found == name else []
                    case ast.alias(found, str(alias)) if found == name:
                        uses.append(self._under_the_name(alias, each, None))
                    case ast.Constant(found) if found == name:  # as for getattr
                        uses.append(Use.UNKNOWN)
                    case ast.Global(names) | ast.Nonlocal(names) if function and name in names:
                        uses.append(self._under_the_name(name, each, None))
        return max(uses)

    def _sources_with(self, name: str) -> Iterator[Source]:
        for path in self._files.containing(name):
            is_in_reach = not path.startswith("../") and path.endswith(".py")
            is_wanted = is_in_reach and (self._with_tests or not is_for_tests(path))
            source = _parsed(self._files.read(path)) if is_wanted else None
            if source:
                yield source
