"""Judge whether each word that codespell reports is a typo, or only a person may change it."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from parrot._base.errors import Refused
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.policy import is_for_tests
from parrot._gate.spelling.anchors import Replacement, edits_with_the_heading, heading_at
from parrot._gate.spelling.prose import (
    COMMAND,
    Files,
    Span,
    is_template,
    lists_dependencies,
    prose_in,
)
from parrot._gate.spelling.string_uses import Use, use_of_the_string
from parrot._gate.spelling.words import is_a_person, is_foreign, may_be_a_proper_name
from parrot._python.hunks import hunks
from parrot._workspace.change import Change

_WORD_LETTER = r"[\w\-'\u2019]"  # as codespell has it
_QUOTED_CODE = re.compile(
    r"""(`+)[^`]+\1|\{[^{}]*\}|<(?!!--)[^<>]*>|[\w\]]\([^()"']*\)|"[\w.-]+"|'[\w.-]+'(?!\w)"""
    r"|\[\[[^\[\]]*\]\]|^\(.*\)="
)
_ADDRESS = re.compile(r"(?<=\]\()[^\s)]+|(?:://|www\.|mailto:)\S+|(?<=\w)[/?#][^\s\[\]()<>]+")
_CODE_OVER_LINES = re.compile(
    r"(?s)<(pre|code)\b.*?</\1>|(?<!`)`(?!`)(?:(?!\n\s*\n)[^`])+`|\{%.*?%\}|\{\{.*?\}\}"
)
_JOINED_BEFORE = re.compile(r"(?:[/\\$@=%&]|\w[.:]|[\w\])]\[|[\w%$]\()$")
_JOINED_AFTER = re.compile(r"[(\[/=@]|[.:]\w| =")
_DOCUMENT = re.compile(r".*\.(md|rst)|(docs?/.*|[^/]*)\.txt")


@dataclass(frozen=True)
class Misspelling:
    """A word that codespell reports on one line, and parrot's verdict on it."""

    path: str
    line: int
    word: str
    suggestions: str
    places: tuple[int, ...] = ()
    """The word's offsets in the file's text."""
    edits: tuple[Replacement, ...] = ()
    """What must change with the word, such as the links to its heading."""
    is_in_data: bool = False
    """True if the word is in a sentence that a program may read."""
    is_a_copy: bool = False
    """True if the word's sentence must agree with one elsewhere, as a test's expected text must."""
    is_protected: bool = False
    """True if no fix may change the word, not even an LLM's."""
    is_a_name: bool = False
    """True if the word names something, to which the same word in prose may refer."""
    doubt: str = ""
    """Why parrot does not correct the word, phrased to follow "because", or "" if it does."""

    def protected(self, doubt: str, *, is_a_name: bool = False) -> "Misspelling":
        return replace(self, doubt=doubt, is_protected=True, is_a_name=is_a_name)


def misspellings(diagnostics: Iterable[Diagnostic], files: Files) -> list[Misspelling]:
    """Judge each of codespell's findings that is still where codespell saw it."""
    reported = (each for each in dict.fromkeys(diagnostics) if each.tool == "codespell")
    located = list(filter(None, (_located(each, files.read(each.path)) for each in reported)))
    spans = {path: prose_in(path, files.read(path)) for path in {each.path for each in located}}
    judged = [_judged(each, spans[each.path], files) for each in located]
    # An anchor is no name if it follows its heading. If the heading is left after all, it is one.
    anchors = _anchors(judged)
    while True:
        found = []
        for plain, typo in zip(located, judged, strict=True):
            places = tuple(at for at in typo.places if (typo.path, at) not in anchors)
            if places == typo.places:
                found.append(typo)
            elif places:
                found.append(_judged(replace(plain, places=places), spans[typo.path], files))
        found = [_in_view_of_the_others(each, found, files) for each in found]
        if anchors <= _anchors(found):
            return found
        anchors &= _anchors(found)


def corrected(typos: Iterable[Misspelling], files: Files) -> dict[str, str]:
    """Return the new text of each file that the corrections change."""
    edits: dict[tuple[str, int, str], Replacement] = {}
    for typo in typos:
        own = (Replacement(typo.path, place, typo.word, typo.suggestions) for place in typo.places)
        # Two words of one title may each lengthen its underline.
        edits |= {(e.path, e.place, e.old or typo.word): e for e in (*own, *typo.edits)}
    texts: dict[str, str] = {}
    for (path, place, _), edit in sorted(edits.items(), reverse=True):
        text = texts.get(path) or files.read(path)
        texts[path] = text[:place] + edit.new + text[place + len(edit.old) :]
    return texts


def wrongly_changed(
    found: Iterable[Misspelling], new_texts: Mapping[str, str], *, by_a_tool: bool
) -> Iterator[Misspelling]:
    """Yield the words that the new texts take away and should not.

    An LLM may correct a word that parrot only has doubts about. A tool may not, and for a tool
    `found` holds only the corrections that it has made.
    """
    for each in found:
        new = new_texts.get(each.path, each.word)
        if not by_a_tool and list(_occurrences(each.word, new)):
            continue
        if each.is_protected or (each.doubt and by_a_tool):
            yield each
            continue
        for edit in (edit for edit in each.edits if edit.link):
            if edit.link in new_texts.get(edit.path, edit.link):
                yield each.protected(f"a link in {edit.path} still has the heading's old anchor")
                break


def apparent_corrections(change: Change) -> Iterator[Diagnostic]:
    """Yield the words that the change replaces with similar ones, as codespell would report."""
    old, new = change.old.split("\n"), change.new.split("\n")
    for hunk in hunks(change.old, change.new):
        before, after = (
            Counter(re.findall(rf"{_WORD_LETTER}+", "\n".join(lines[n - 1] for n in numbers)))
            for lines, numbers in ((old, hunk.old), (new, hunk.new))
        )
        gained = [word for word in after - before if word.replace("'", "").isalpha()]
        for word in sorted(filter(str.isalpha, before - after)):
            similar = difflib.get_close_matches(word, gained, n=1)
            if similar and similar[0].lower() != word.lower():
                for number in (n for n in hunk.old if not _is_an_edit_to_code(change, n, word)):
                    message = f"{word} ==> {similar[0]}"
                    yield Diagnostic(change.path, number, "", message, "codespell")


def _is_an_edit_to_code(change: Change, line: int, word: str) -> bool:
    """Return whether it is Python that still has the word elsewhere, as after an ordinary edit."""
    if not change.is_python or not list(_occurrences(word, change.new)):
        return False
    places = [
        at for at in _occurrences(word, change.old) if change.old.count("\n", 0, at) + 1 == line
    ]
    prose = (each for each in prose_in(change.path, change.old) if not each.is_data)
    return not any(each.start <= at < each.end for each in prose for at in places)


def _occurrences(word: str, text: str) -> Iterator[int]:
    # codespell finds a word straight after an escape such as \n too.
    pattern = rf"(?:(?<!{_WORD_LETTER})|(?<=\\[nrt])){re.escape(word)}(?!{_WORD_LETTER})"
    return (match.start() for match in re.finditer(pattern, text))


def _located(found: Diagnostic, text: str) -> Misspelling | None:
    """Find the reported word on its line. Return None if it is no longer there."""
    word, _, suggestions = (part.strip() for part in found.message.partition("==>"))
    lines = text.split("\n")
    if not found.line or found.line > len(lines):
        return None
    start = sum(len(earlier) + 1 for earlier in lines[: found.line - 1])
    places = tuple(start + column for column in _occurrences(word, lines[found.line - 1]))
    return Misspelling(found.path, found.line, word, suggestions, places) if places else None


def _anchors(typos: Iterable[Misspelling]) -> set[tuple[str, int]]:
    """Return the places in links that change because their heading is corrected."""
    return {(e.path, e.place) for typo in typos if not typo.doubt for e in typo.edits if e.link}


def _judged(typo: Misspelling, spans: list[Span], files: Files) -> Misspelling:
    """Judge the word by where it stands. The most cautious verdict on its line counts."""
    verdicts = (_judged_at(typo, place, spans, files) for place in typo.places)
    return max(verdicts, key=lambda v: (v.is_protected, bool(v.doubt), v.is_in_data))


def _judged_at(typo: Misspelling, place: int, spans: list[Span], files: Files) -> Misspelling:
    path, word, meant, text = typo.path, typo.word, typo.suggestions, files.read(typo.path)
    before = text[text.rfind("\n", 0, place) + 1 : place]
    after = text[place + len(word) :].partition("\n")[0]
    if _covers(_ADDRESS, before + word + after, len(before)) or _is_a_label(word, place, text):
        return typo.protected("it is part of a link or a path")
    span = next((each for each in spans if each.start <= place < each.end), None)
    if not span or _covers(_CODE_OVER_LINES, text, place) or _is_code(word, before, after):
        is_among_words = re.search(r"[a-z] $", before) or re.match(r" [a-z]", after)
        is_unknown_text = not spans and not path.endswith(".py") and bool(is_among_words)
        return typo.protected(_kind_of_name(path), is_a_name=not is_unknown_text)
    if is_a_person(path, word, before, after):
        return typo.protected("it is a person's name", is_a_name=True)
    if is_foreign(path, text, spans, place, meant):
        return typo.protected("the text around it is not English")
    if span.is_data:
        typo = _as_data(typo, place, files)
        if typo.doubt:
            return typo
    if re.search("[,|]", meant):
        return replace(typo, doubt="codespell is not sure what was meant")
    heading = heading_at(path, text, place)
    is_title = bool(heading or re.match(r"[^\[\]]*\]\(\S*#", after))
    if may_be_a_proper_name(word, meant, before, after, is_title=is_title, files=files):
        return replace(typo, doubt="it looks like an abbreviation or a proper name")
    try:
        edits = edits_with_the_heading(path, heading, word, meant, files) if heading else ()
    except Refused as refusal:
        return typo.protected(str(refusal))
    return replace(typo, edits=tuple(edits))


def _as_data(typo: Misspelling, place: int, files: Files) -> Misspelling:
    """Judge a word in a string or a data file, by what a program does with that text."""
    path = typo.path
    if not path.endswith(".py"):
        is_a_copy = not path.endswith(".feature") and not _DOCUMENT.fullmatch(path)
        return replace(typo, is_in_data=True, is_a_copy=is_a_copy)
    use = use_of_the_string(path, place, files)
    if use is Use.SHOWN or is_for_tests(path):
        return replace(typo, is_in_data=True, is_a_copy=use is not Use.SHOWN)
    if use is Use.MATCHED:
        return typo.protected(
            "its string is compared with other text, which may have that spelling"
        )
    return replace(typo, doubt="a program may depend on the spelling of its string")


def _in_view_of_the_others(
    typo: Misspelling, found: Collection[Misspelling], files: Files
) -> Misspelling:
    """Leave a word that is a name elsewhere. Correct one in data only if its copies change too."""
    if typo.doubt:
        return typo
    same = [each for each in found if each.word == typo.word]
    name = next((each for each in same if each.is_a_name), None)
    if name:
        return replace(typo, doubt=f"it is also a name in {name.path}")
    if not typo.is_in_data:
        return typo
    changing = {each.path for each in same if files.may_write(each.path)}
    staying = [each.path for each in same if each.doubt]
    staying += (
        path
        for path in files.containing(typo.word)
        if path not in changing and not path.startswith("../")
        if _is_in_code_or_data(typo.word, path, files.read(path))
        if not any(each.path == path and not each.doubt and not each.is_in_data for each in found)
    )
    other = next((path for path in staying if not _DOCUMENT.fullmatch(path)), None)
    if other:
        return replace(typo, doubt=f"{other} has that spelling too, and the two may have to agree")
    if typo.is_a_copy and all(each.is_a_copy for each in same if each.is_in_data):
        return replace(typo, doubt="it may repeat another program's message")
    return typo


def _is_in_code_or_data(word: str, path: str, text: str) -> bool:
    """Return whether the file has the word, in any case, outside its comments and docstrings."""
    prose = [span for span in prose_in(path, text) if not span.is_data]
    ends = (each.end() for each in re.finditer(rf"(?i)(?:\b|\\\w){re.escape(word)}\b", text))
    return any(not any(span.start < end <= span.end for span in prose) for end in ends)


def _covers(expression: re.Pattern[str], text: str, place: int) -> bool:
    return any(each.start() <= place < each.end() for each in expression.finditer(text))


def _is_a_label(word: str, place: int, text: str) -> bool:
    """Return whether it is in a Markdown link's label, which a `[label]: address` line defines."""
    labels = re.findall(rf"(?im)^ *(\[[^\[\]]*{re.escape(word)}[^\[\]]*\]):", text)
    return any(_covers(re.compile(rf"(?i){re.escape(e)}(?!\()"), text, place) for e in labels)


def _is_code(word: str, before: str, after: str) -> bool:
    line = before + word + after
    if _covers(_QUOTED_CODE, line, len(before)) or COMMAND.match(line):
        return True
    before = re.sub(r"\\[nrt]$", " ", before)
    return bool(_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after))


def _kind_of_name(path: str) -> str:
    if is_template(path):
        return "it is in a template"
    if lists_dependencies(path):
        return "it is a dependency's name"
    return "it may be a name, a value or a command"
