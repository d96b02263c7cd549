"""Tell whether a word is used as a name, in a repository's files or in a package."""

import ast
import re
from collections.abc import Iterator

from parrot._checks.checkers import CHECKERS
from parrot._gate.project_files import is_a_vale_rule
from parrot._gate.spelling.prose import Files, prose_in
from parrot._python.syntax import DEFINITIONS, FUNCTIONS, PYTHON_SUFFIXES, parse_or_empty, tokens_of

_SPELLING_SETTINGS = re.compile(
    "|".join(each.settings_files for each in CHECKERS if each.checks_spelling)
)
# These are prose, pictures or generated text, in which any letters may meet.
_NOT_CODE = re.compile(r"(?i).*\.(svg|drawio|excalidraw|po|pem|crt|key|log|csv|feature|min\.js)")
_DOCUMENTS = (".md", ".rst")
_IN_BACKTICKS = re.compile(r"(?<![}:`])(`+)([^`\s]+)\1(?!_)")
_LONGEST_LINE = 200
_MOST_FILES = 200


def file_with_the_name(word: str, files: Files, *, as_a_part: bool = False) -> str | None:
    """Return a file in which the word is a name, in the word's own case or in lower case.

    With `as_a_part`, it may also be one part of a name, as `raft` is of `raft_peers`.
    """
    edge = r"[^\W_]" if as_a_part else r"[\w-]"
    pattern = re.compile(rf"(?<!{edge})({re.escape(word)}|{re.escape(word.lower())})(?!{edge})")
    paths = sorted(files.containing(word), key=lambda path: not path.startswith("src/"))
    for path in paths[:_MOST_FILES]:
        name, text = path.rpartition("/")[2].lower(), files.read(path)
        if _NOT_CODE.fullmatch(name) or _SPELLING_SETTINGS.fullmatch(name):
            continue
        has_it = pattern.search(text) and not is_a_vale_rule(name, text)
        if has_it and any(map(pattern.search, _names_in(path, text))):
            return path
    return None


def file_with_the_spelling(pattern: str, word: str, files: Files) -> str | None:
    """Return a file whose prose has the word with capitals that match the regex."""
    expression = re.compile(rf"(?<![\w-])(?=(?i:{re.escape(word)})(?![\w-]))(?:{pattern})\b")
    for path in files.containing(word)[:_MOST_FILES]:
        text = files.read(path)
        spans = prose_in(path, text) if expression.search(text) else ()
        if any(expression.search(text, span.start, span.end) for span in spans):
            return path
    return None


def public_names(text: str) -> Iterator[str]:
    """Yield what a module offers to its users: definitions, their parameters, and constants."""
    scopes: list[ast.Module | ast.ClassDef] = [parse_or_empty(text)]
    for scope in scopes:
        for node in scope.body:
            if isinstance(node, DEFINITIONS):
                yield node.name
            if isinstance(node, FUNCTIONS):
                yield from (each.arg for each in (*node.args.args, *node.args.kwonlyargs))
            elif isinstance(node, ast.ClassDef):
                scopes.append(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                yield from (each.id for each in targets if isinstance(each, ast.Name))


def _names_in(path: str, text: str) -> Iterator[str]:
    """Yield the identifiers, keys and values of a file, and nothing that is part of a sentence."""
    if path.endswith(_DOCUMENTS):
        yield from (each[2] for each in _IN_BACKTICKS.finditer(text))
    elif path.endswith(PYTHON_SUFFIXES):
        tokens = (each.string for each in tokens_of(text) if len(each.string) < _LONGEST_LINE)
        # The name of a test is a sentence, and a typo in it is no one's name.
        yield from (each for each in tokens if not re.search(r"\s|^#|^test_", each))
    else:
        for span in prose_in(path, text):
            text = text[: span.start] + " " * (span.end - span.start) + text[span.end :]
        for line in text.split("\n"):
            if len(line) < _LONGEST_LINE:
                yield from re.sub(r"[^\W\d_]+(?:,? [^\W\d_]+){2,}|#\S+", " ", line).split()
