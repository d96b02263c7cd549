"""Find the parts of a file that are written for people, and so may have their spelling fixed."""

import itertools
import re
import tokenize
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import PurePosixPath

import yaml

from parrot._python.syntax import PYTHON_SUFFIXES, tokens_of

_TEMPLATE = re.compile(r"\.(j2|jinja2?|tmpl|tpl|template|mustache)(\.|$)|(^|/)templates?/")
_PAGE = re.compile(r"\.html?(\.(j2|jinja2?))?$")
_DEPENDENCIES = re.compile(r"(requirements|constraints|wheelhouse|packages).*\.(txt|in)$|\.lock$")
_PLAIN_PROSE = re.compile(r"(README|CHANGELOG|CONTRIBUTING|LICENSE|NOTICE|copyright)")
_HASH_COMMENTS = {".toml", ".ini", ".cfg", ".conf", ".sh", ".bash", ".tf", ".hcl", ".mk", ".in", ""}
_COMMENT = re.compile(r"""(?m)^(?:(?:[^\n"'#]|"[^"\n]*"|'[^'\n]*')*\s)?(#(?!!).*)""")
_SLASH_COMMENT = re.compile(r"(?m)^[ \t]*(//.*)")
_DESCRIPTION = re.compile(r"(?m)^[ \t]*description[ \t]*=(.*)")
_DESCRIBING_KEYS = ("description", "summary", "title")
# Every other directive of reStructuredText and MyST may hold code or the names of files.
_ADMONITION = r"(?:note|warning|tip|hint|important|caution|attention|danger|admonition|seealso)"
_FENCE = re.compile(rf"[ >]*(?:[-*+] +|\d+\. +)?(`{{3,}}|~{{3,}}|:{{3,}})(\{{{_ADMONITION}\}})?")
_DIRECTIVE = re.compile(rf"\s*\.\. +(?!{_ADMONITION}::)")
_OPENS_A_BLOCK = re.compile(r"\s*(?:(?!\.\. ).*::|(?:Examples?|Usage|.*usage(?: example)?):)\s*$")
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)]) ")
_SHELL_OR_DOCTEST = re.compile(r"[\s#]*(?:\$|>>>|\.\.\.) ")
COMMAND = re.compile(
    r"\W*(?:sudo|juju|charmcraft|kubectl|microk8s|snap|apt|apt-get|git|pip|systemctl|docker|helm"
    r"|echo|tox)\s"
)
_NOT_A_SENTENCE = re.compile(
    r"\{\{|\{%|\$[{(]|(?:^|\s)--?[a-z]|\s(?:\||&&)\s"  # a template or a command
    r"|\b(?:SELECT|INSERT|UPDATE|CREATE|ALTER|GRANT)\b"
    r"|^\W*(?:select .* from|insert into|update \w+ set|delete from|(?:create|alter|drop) table) "
    r"|(?m:^\s*(?:for \w+ in .*:$|def \w+\(|import \w+$|#!/))"  # a script
)
_BEFORE_A_VALUE = re.compile(
    r"""(?i)(?:(?:subprocess\.\w+|check_\w+|exec\w*|system|split|ssh)\(|["']-c["'],"""
    r"|(?:cmd|command|query|pass\w+|secret|token) = \(?)\s*$"
)


@dataclass(frozen=True)
class Span:
    """A stretch of prose, by its offsets in the file's text."""

    start: int
    end: int
    is_data: bool = False
    """True if a program may also read it, as it may a sentence in a string."""


@dataclass(frozen=True)
class Files:
    """The repository's text files, by their paths from the charm's folder."""

    read: Callable[[str], str]
    """Returns a file's text, or "" if there is no such file."""
    containing: Callable[[str], list[str]]
    """Returns the files that have this text, in any case."""
    may_write: Callable[[str], bool]


def is_template(path: str) -> bool:
    return bool(_TEMPLATE.search(path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCIES.search(path))


def prose_in(path: str, text: str) -> list[Span]:
    """Return the prose in a file. A kind of file that is not known here has none."""
    file = PurePosixPath(path)
    if _PAGE.search(path):
        return _Page(text).spans
    if is_template(path):
        return []
    if lists_dependencies(path):
        return list(_matches(_COMMENT, text))
    if file.suffix in PYTHON_SUFFIXES:
        return list(_python(text))
    if file.suffix in (".yaml", ".yml"):
        return _yaml(text)
    if file.suffix in (".md", ".rst") or (not file.suffix and _PLAIN_PROSE.match(file.name)):
        return list(_document(text, 0, indent_means_code=file.suffix == ".md"))
    if file.suffix in (".txt", ".feature"):
        return [span for line in _document(text, 0) for span in _sentences(text, line)]
    if file.suffix in (".js", ".ts", ".go"):
        return list(_matches(_SLASH_COMMENT, text))
    if file.suffix in _HASH_COMMENTS:
        expressions = _COMMENT, _SLASH_COMMENT, _DESCRIPTION
        return [span for each in expressions for span in _matches(each, text)]
    return []


def _matches(expression: re.Pattern[str], text: str) -> Iterator[Span]:
    return (Span(*match.span(1)) for match in expression.finditer(text))


def _document(text: str, offset: int, *, indent_means_code: bool = False) -> Iterator[Span]:
    """Yield the lines of Markdown, reStructuredText or a docstring that are not in a code block."""
    fences: list[tuple[str, bool]] = []  # each with whether it holds code, as `{note}` does not
    block_indent: int | None = None  # of the line that opened an indented block
    previous, in_example = "", False
    margin = 0  # where the text of the current list item starts
    for line in text.split("\n"):
        start, offset = offset, offset + len(line) + 1
        indent, is_blank = len(line) - len(line.lstrip()), not line.strip()
        after_a_gap, previous = not previous.strip(), line
        in_example = not is_blank and (in_example or bool(_SHELL_OR_DOCTEST.match(line)))
        fence = _FENCE.match(line)
        if fence:
            if fences and fence[1].startswith(fences[-1][0]) and line.rstrip().endswith(fence[1]):
                fences.pop()
            elif not (fences and fences[-1][1]):
                fences.append((fence[1], not fence[2]))
            continue
        if is_blank or in_example or (fences and fences[-1][1]):
            continue
        if block_indent is not None and indent > block_indent:
            continue
        is_indented = line.expandtabs(4).startswith(" " * (margin + 4))
        if indent_means_code and after_a_gap and is_indented:
            block_indent = indent - 1
            continue
        is_directive = bool(_DIRECTIVE.match(line))
        block_indent = indent if is_directive or _OPENS_A_BLOCK.match(line) else None
        item = _LIST_ITEM.match(line)
        if item:
            margin = item.end()
        elif after_a_gap:
            margin = min(margin, indent)
        if not is_directive:
            yield Span(start, start + len(line))


def _python(text: str) -> Iterator[Span]:
    """Yield the comments, the docstrings, and the strings that read as sentences."""
    starts = _line_starts(text)
    tokens = list(tokens_of(text))

    def span(first: tokenize.TokenInfo, last: tokenize.TokenInfo) -> Span:
        (row, column), (last_row, last_column) = first.start, last.end
        return Span(starts[row - 1] + column, starts[last_row - 1] + last_column)

    yield from (span(token, token) for token in tokens if token.type == tokenize.COMMENT)
    code = [token for token in tokens if token.type not in (tokenize.COMMENT, tokenize.NL)]
    opened: list[tokenize.TokenInfo] = []
    for index, token in enumerate(code[:-1]):
        if token.type == tokenize.FSTRING_START:
            opened.append(token)
        elif token.type == tokenize.FSTRING_END:
            yield from _sentences(text, span(opened.pop(), token))
        elif token.type == tokenize.STRING:
            whole = span(token, token)
            starts_a_statement = index == 0 or not code[index - 1].string.strip()
            if starts_a_statement and code[index + 1].type == tokenize.NEWLINE:
                yield from _document(token.string, whole.start)
            else:
                yield from _sentences(text, whole)


def _sentences(text: str, string: Span) -> Iterator[Span]:
    """Yield the lines of a string that are sentences, and not a key, command or template."""
    content = re.sub(
        r"""^[a-zA-Z]{0,2}(?=["'])""",
        lambda prefix: " " * len(prefix[0]),
        text[string.start : string.end],
    )
    is_a_value = _BEFORE_A_VALUE.search(text[max(string.start - 80, 0) : string.start])
    if is_a_value or COMMAND.match(content) or _NOT_A_SENTENCE.search(content):
        return
    for line in re.finditer(r".+", content):
        words = re.findall(r"""(?<![^\s"'(])[A-Za-z]+(?=[.,:;!?)]*(?:[\s"']|\\n|$))""", line[0])
        has_a_field = bool(words) and re.search(r" (%[srd]|\{[\w.!]*\})", line[0])
        is_a_setting = re.match(r"""[\s"']*[\w.-]+ *=""", line[0])
        is_a_phrase = len(words) >= 3 or (len(words) == 2 and words[0].istitle())
        if not is_a_setting and (is_a_phrase or has_a_field):
            yield Span(string.start + line.start(), string.start + line.end(), is_data=True)


def _yaml(text: str) -> list[Span]:
    """Return the comments, and the descriptions of a charm, its options and its actions."""
    try:
        tokens = list(yaml.scan(text, yaml.SafeLoader))
    except yaml.YAMLError:
        return []
    spans, end = [], 0
    for index, token in enumerate(tokens):
        start = token.start_mark.index
        spans += (
            Span(end + each.start(), end + each.end())
            for each in re.finditer("#.*", text[end:start])
        )
        end = max(end, token.end_mark.index)
        is_value = index >= 2 and isinstance(tokens[index - 1], yaml.ValueToken)
        key = getattr(tokens[index - 2], "value", None) if is_value else None
        if isinstance(token, yaml.ScalarToken) and key in _DESCRIBING_KEYS:
            spans += _document(text[start:end], start)
    return spans


class _Page(HTMLParser):
    """Collects the text and the comments of an HTML page."""

    _CODE = ("script", "style", "textarea", "option", "kbd", "samp", "var", "tt")

    def __init__(self, text: str) -> None:
        super().__init__(convert_charrefs=False)
        self.spans: list[Span] = []
        self._starts = _line_starts(text)
        self._open_code = ""
        with suppress(AssertionError):  # which is how it refuses a malformed declaration
            self.feed(text)
            self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._open_code = self._open_code or (tag if tag in self._CODE else "")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._open_code:
            self._open_code = ""

    def handle_data(self, data: str) -> None:
        if not self._open_code:
            line, column = self.getpos()
            start = self._starts[line - 1] + column
            self.spans.append(Span(start, start + len(data)))

    def handle_comment(self, data: str) -> None:
        self.handle_data(f"<!--{data}")


def _line_starts(text: str) -> list[int]:
    return [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
