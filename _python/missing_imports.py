"""Find the one import that an undefined name can mean."""

import ast
import importlib
import importlib.util
import inspect
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from types import ModuleType

from parrot._python.imports import Import, top_level_imports
from parrot._python.renames import module_names
from parrot._python.source import Source

# These names mean only one thing in a charm. The standard library also has an ExecError, an
# HTTPError and a Field, but importing those in place of a third party's would pass lint too.
_MEMBERS = {
    "abc": "ABC abstractmethod",
    "base64": "b64decode b64encode",
    "collections": "defaultdict deque namedtuple",
    "configparser": "ConfigParser",
    "contextlib": "ExitStack contextmanager nullcontext suppress",
    "copy": "deepcopy",
    "dataclasses": "asdict dataclass field",
    "datetime": "date datetime timedelta timezone",
    "enum": "Enum IntEnum",
    "functools": "cached_property lru_cache partial reduce wraps",
    "hashlib": "sha256",
    "http": "HTTPStatus",
    "io": "BytesIO StringIO",
    "ipaddress": "IPv4Address IPv6Address ip_address",
    "pathlib": "Path PosixPath PurePath",
    "subprocess": "CalledProcessError PIPE Popen check_call check_output",
    "tempfile": "NamedTemporaryFile TemporaryDirectory",
    "textwrap": "dedent",
    "types": "SimpleNamespace",
    "typing": "Any ClassVar Dict Final List Literal NamedTuple Optional Protocol Set TYPE_CHECKING "
    "Tuple Type TypeVar TypedDict Union cast",
    "urllib.parse": "urlencode urljoin urlparse",
    "uuid": "UUID uuid4",
}
_FOR_TESTS = {
    "unittest": "TestCase",
    "unittest.mock": "ANY AsyncMock MagicMock Mock PropertyMock mock_open patch",
}
_PLAIN_DATA = (str, list, dict, set)
_ACT_ON_IMPORT = {"antigravity", "idlelib", "this", "tkinter", "turtle", "turtledemo"}


def imports_for(
    name: str, path: str, source: Source, others: Sequence[Mapping[str, Source]], *, is_test: bool
) -> list[Import]:
    """Return the imports that define the name, or nothing unless there is exactly one answer.

    One answer is several imports if the name is a package and several of its modules are used.
    `others` are groups of the charm's files. The first group that imports the name decides.
    """
    uses = source.uses(name)
    if not uses or name in source.imported or name in source.all_assigned:
        return []  # a name that the file binds somewhere is a mistake of another kind
    for files in others:
        found = {
            each for each in _imports_that_bind(name, path, files) if _fits(each, source, uses)
        }
        if any(each.module or each.alias or not each.is_standard for each in found):
            is_certain = len(found) == 1 and not _may_be_a_variable(name, source, others)
            return list(found) if is_certain else []
        if found:
            return _module_imports(name, source, uses)
    if any(name in other.assigned_in(other.tree) for files in others for other in files.values()):
        return []  # the charm defines that name itself
    answers = [[each] for each in _member_imports(name, is_test) if _fits(each, source, uses)]
    answers += filter(None, [_module_imports(name, source, uses)])
    return answers[0] if len(answers) == 1 else []


def _may_be_a_variable(name: str, source: Source, others: Sequence[Mapping[str, Source]]) -> bool:
    """Return whether a lower-case name could as well be a variable that was never set."""
    if not name.lstrip("_")[:1].islower():
        return False
    sources = [each for files in others for each in files.values() if each.text != source.text]
    for other in sources:
        stored = (each.id for each in other.nodes(ast.Name) if isinstance(each.ctx, ast.Store))
        if name in (*stored, *(each.arg for each in other.nodes(ast.arg))):
            return True
    usual = {getattr(each.parent(use), "attr", "") for each in sources for use in each.uses(name)}
    for use in source.uses(name):
        match source.parent(use):
            case ast.Attribute(_, attribute):
                if attribute not in usual and any(hasattr(kind, attribute) for kind in _PLAIN_DATA):
                    return True
            case ast.Call(function) if function is use:
                pass
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():  # as a decorator
                pass
            case _:
                return True
    return False


def _imports_that_bind(name: str, path: str, files: Mapping[str, Source]) -> Iterable[Import]:
    """Yield the other files' imports of the name that would also work in the file at `path`."""
    for other, source in files.items():
        is_beside = PurePosixPath(other).parent == PurePosixPath(path).parent
        for each in top_level_imports(source.tree):
            is_in_reach = is_beside or not each.module.startswith(".")
            is_from_itself = each.loads in module_names(path, path)
            if each.binds == name and is_in_reach and not is_from_itself:
                yield each


def _fits(candidate: Import, source: Source, uses: Sequence[ast.Name]) -> bool:
    """Return whether the import suits every use. Only the standard library can be inspected."""
    if not candidate.is_standard:
        return True
    if not candidate.module:
        return bool(_module_imports(candidate.meaning(), source, uses))
    value = getattr(_load_standard_module(candidate.module), candidate.name, None)
    value = value or _load_standard_module(f"{candidate.module}.{candidate.name}")
    return all(_can_be(value, use, source) for use in uses)


def _can_be(value: object, use: ast.Name, source: Source) -> bool:
    """Return whether this use of a name makes sense if the name has that value."""
    match source.parent(use):
        case ast.Attribute(_, attribute):
            # `date.year` and `date.isoformat()` are uses of one date, and not of the class.
            member = getattr(value, attribute, None)
            is_of_instances = inspect.ismethoddescriptor(member) or inspect.isdatadescriptor(member)
            return hasattr(value, attribute) and not (use.id.islower() and is_of_instances)
        case ast.Call(function) if function is use:
            return callable(value)
        case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.arg():
            return not isinstance(value, ModuleType)  # a decorator, a base or an annotation
    # A bare word such as `field` or `date` is more likely a variable that was never set.
    return value is not None and use.id[0].isupper()


def _module_imports(name: str, source: Source, uses: Sequence[ast.Name]) -> list[Import]:
    """Return the imports that these uses need if the name is a standard module, or nothing."""
    module = _load_standard_module(name)
    if not module:
        return []
    needed = set()
    for use in uses:
        parent = source.parent(use)
        if not isinstance(parent, ast.Attribute):
            return []
        inner = f"{name}.{parent.attr}"
        if hasattr(module, "__path__") and importlib.util.find_spec(inner):
            needed.add(inner)
        elif hasattr(module, parent.attr):
            needed.add(name)
        else:
            return []
    return [Import("", each) for each in sorted(needed)]


def _member_imports(name: str, is_test: bool) -> list[Import]:
    members = _MEMBERS | _FOR_TESTS if is_test else _MEMBERS
    return [Import(module, name) for module, names in members.items() if name in names.split()]


def _load_standard_module(name: str) -> ModuleType | None:
    """Import a module of parrot's own standard library. Return None for any other name."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names and top not in _ACT_ON_IMPORT and "__main__" not in name:
        with suppress(ImportError), warnings.catch_warnings(action="ignore"):
            return importlib.import_module(name)
    return None
