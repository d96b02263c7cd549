"""Which of codespell's findings are typos, and which may be names that only a person can change."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.prose import COMMAND, Span, is_template, lists_dependencies, prose_in
from parrot._workspace.change import Change

_WORD_LETTER = r"[\w\-'\u2019]"  # as codespell has it
_QUOTED_CODE = re.compile(
    r"""(`+)[^`]+\1|\{[^{}]*\}|<[^<>]*>|[\w\]]\([^()"']*\)|\S+://\S+|"[\w.-]+"|'[\w.-]+'(?!\w)"""
)
_CODE_OVER_LINES = re.compile(r"(?s)<(pre|code)\b.*?</\1>|(?<!`)`(?!`)(?:(?!\n\s*\n)[^`])+`")
_JOINED_BEFORE = re.compile(r"(?:[/\\$@=%&]|\w[.:]|[\w\])]\[|[\w%$]\()$")
_JOINED_AFTER = re.compile(r"[(\[/=@]|[.:]\w| =")


@dataclass(frozen=True)
class Misspelling:
    path: str
    line: int
    word: str
    suggestions: str
    places: tuple[int, ...] = ()
    """Its offsets in the file's text."""
    is_in_data: bool = False
    is_a_name: bool = False
    """Whether changing it may break what refers to it. No fix may."""
    doubt: str = ""
    """Why parrot does not correct it, as words to follow "because"."""


def misspellings(
    diagnostics: Iterable[Diagnostic], read: Callable[[str], str]
) -> list[Misspelling]:
    """`read` takes a diagnostic's path, and raises Refused if there is no such text file."""
    by_file: dict[str, list[Diagnostic]] = {}
    for each in dict.fromkeys(diagnostics):
        if each.tool == "codespell" and each.line:
            by_file.setdefault(each.path, []).append(each)
    found: list[Misspelling] = []
    for path, reported in by_file.items():
        try:
            text = read(path)
        except Refused:
            continue
        spans = prose_in(path, text)
        found += filter(None, (_judged(each, text, spans) for each in reported))
    names = {each.word: each for each in found if each.is_a_name}
    return [
        replace(each, doubt=f"it is also a name in {names[each.word].path}")
        if each.word in names and not each.doubt
        else each
        for each in found
    ]


def corrected(text: str, typos: Iterable[Misspelling]) -> str:
    edits = {place: typo for typo in typos for place in typo.places}
    for place, typo in sorted(edits.items(), reverse=True):
        text = text[:place] + typo.suggestions + text[place + len(typo.word) :]
    return text


def names_lost(reported: Iterable[Diagnostic], change: Change) -> list[Misspelling]:
    """Of the findings in the changed file, the names that the change takes away."""
    return [
        each
        for each in misspellings(reported, lambda _path: change.old)
        if each.is_a_name and not list(_occurrences(each.word, change.new))
    ]


def apparent_corrections(change: Change) -> list[Diagnostic]:
    """Words that the change replaces throughout with similar ones, as codespell would report."""
    old, new = (Counter(re.findall(rf"{_WORD_LETTER}+", text)) for text in (change.old, change.new))
    gained = [word for word in new - old if word.isalpha()]
    found = []
    for word in sorted(word for word in old.keys() - new.keys() if word.isalpha()):
        for similar in difflib.get_close_matches(word, gained, n=1):
            if similar.lower() != word.lower():
                lines = {change.old.count("\n", 0, at) + 1 for at in _occurrences(word, change.old)}
                message = f"{word} ==> {similar}"
                found += (Diagnostic(change.path, n, "", message, "codespell") for n in lines)
    return found


def _occurrences(word: str, text: str) -> Iterator[int]:
    # codespell finds a word straight after an escape such as \n too.
    pattern = rf"(?:(?<!{_WORD_LETTER})|(?<=\\[nrt])){re.escape(word)}(?!{_WORD_LETTER})"
    return (match.start() for match in re.finditer(pattern, text))


def _judged(found: Diagnostic, text: str, spans: list[Span]) -> Misspelling | None:
    """None if the word is not where codespell saw it."""
    assert found.line
    word, _, suggestions = (part.strip() for part in found.message.partition("==>"))
    lines = text.split("\n")
    line = lines[found.line - 1] if found.line <= len(lines) else ""
    if not (columns := list(_occurrences(word, line))):
        return None
    start = sum(len(earlier) + 1 for earlier in lines[: found.line - 1])
    places = tuple(start + column for column in columns)
    typo = Misspelling(found.path, found.line, word, suggestions, places)
    around = [next((s for s in spans if s.start <= place < s.end), None) for place in places]
    quoted = (each.span() for each in _CODE_OVER_LINES.finditer(text))
    is_quoted = any(begin <= place < end for begin, end in quoted for place in places)
    if not all(around) or is_quoted or any(_is_used_as_code(word, line, c) for c in columns):
        return replace(typo, is_a_name=True, doubt=_kind_of_name(found.path))
    if re.search("[,|]", suggestions):
        return replace(typo, doubt="codespell is not sure what was meant")
    if any(_is_a_proper_noun(typo, line[:column], text) for column in columns):
        return replace(typo, doubt="it looks like an abbreviation or a product's name")
    return replace(typo, is_in_data=any(span and span.is_data for span in around))


def _is_used_as_code(word: str, line: str, column: int) -> bool:
    before = re.sub(r"\\[nrt]$", " ", line[:column])
    after = line[column + len(word) :]
    is_quoted = any(each.start() <= column < each.end() for each in _QUOTED_CODE.finditer(line))
    if is_quoted or COMMAND.match(line):
        return True
    return bool(_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after))


def _is_a_proper_noun(typo: Misspelling, before: str, text: str) -> bool:
    """Such as AKS, assertIn, or a capital in the middle of a sentence that is not a title."""
    if typo.word[1:] != typo.word[1:].lower():
        return True
    is_spelled_right_elsewhere = any(True for _ in _occurrences(typo.suggestions, text))
    is_mid_sentence = bool(re.search(r"\b[a-z]+,? (?:[A-Z][a-z]+ )?$", before))
    return typo.word[0].isupper() and is_mid_sentence and not is_spelled_right_elsewhere


def _kind_of_name(path: str) -> str:
    if is_template(path):
        return "it is in a template"
    if lists_dependencies(path):
        return "it is a dependency's name"
    return "it may be a name, a value or a command"
