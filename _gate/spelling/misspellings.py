"""Judge whether each word that a checker reports is a typo, or only a person may change it."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from parrot._base.errors import Refused
from parrot._checks.checker import Objection, WordFinding
from parrot._checks.checkers import BY_NAME
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.policy import is_for_tests
from parrot._gate.spelling.anchors import Replacement, edits_with_the_heading, heading_at
from parrot._gate.spelling.corrections import correction
from parrot._gate.spelling.name_uses import file_with_the_name
from parrot._gate.spelling.prose import (
    COMMAND,
    Files,
    Span,
    is_template,
    lists_dependencies,
    prose_in,
)
from parrot._gate.spelling.string_uses import Use, use_of_the_string
from parrot._gate.spelling.words import (
    has_a_names_capitals,
    is_a_person,
    is_foreign,
    is_named_by_its_neighbours,
    may_be_a_proper_name,
)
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
_ARTICLE = re.compile(r"\b(?P<article>[Aa]n?)\s[\s#>*_\[\"']*\Z")
_DOCUMENT = re.compile(r".*\.(md|rst)|(docs?/.*|[^/]*)\.txt")


@dataclass(frozen=True)
class Misspelling:
    """A word that a checker reports on one line, and parrot's verdict on it."""

    path: str
    line: int
    word: str
    suggestions: str
    tool: str
    objection: Objection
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
    is_plain_typo: bool = False
    """True if it is a known misspelling in prose, which a word list must never hide."""
    doubt: str = ""
    """Why parrot does not correct the word, phrased to follow "because", or "" if it does."""

    def protected(self, doubt: str, *, is_a_name: bool = False) -> "Misspelling":
        return replace(self, doubt=doubt, is_protected=True, is_a_name=is_a_name)


def misspellings(diagnostics: Iterable[Diagnostic], files: Files) -> list[Misspelling]:
    """Judge each finding about a word that is still where the checker saw it."""
    located: list[Misspelling] = []
    judged: list[Misspelling] = []
    spans = cache(lambda path: prose_in(path, files.read(path)))
    for report in dict.fromkeys(diagnostics):
        finding = BY_NAME[report.tool].word_in(report.message)
        if not finding:
            continue
        plain = list(_located(report, finding, files))
        pairs = [(each, _judged(each, spans(each.path), files)) for each in plain]
        in_prose = [pair for pair in pairs if finding.skips_code and not pair[1].is_protected]
        for each, verdict in in_prose or pairs:
            located.append(each)
            judged.append(verdict)
    # An anchor is no name if it follows its heading. If the heading is left after all, it is one.
    anchors = _anchors(judged)
    while True:
        found = []
        for plain, typo in zip(located, judged, strict=True):
            places = tuple(at for at in typo.places if (typo.path, at) not in anchors)
            if places == typo.places:
                found.append(typo)
            elif places:
                found.append(_judged(replace(plain, places=places), spans(typo.path), files))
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
        if not by_a_tool and list(_occurrences(each.word, new, each.objection)):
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


def _occurrences(word: str, text: str, objection: Objection = Objection.TYPO) -> Iterator[int]:
    # codespell finds a word straight after an escape such as \n too. The others split at hyphens.
    letter = _WORD_LETTER if objection is Objection.TYPO else r"[^\W_]"
    pattern = rf"(?:(?<!{letter})|(?<=\\[nrt])){re.escape(word)}(?!{letter})"
    return (match.start() for match in re.finditer(pattern, text))


def _located(report: Diagnostic, finding: WordFinding, files: Files) -> Iterator[Misspelling]:
    """Find the word on its line, or anywhere in the file if the checker gives no line.

    codespell's places on one line are judged together, and the others' one by one.
    """
    pattern = re.sub("['\u2019]", "['\u2019]", re.escape(finding.word))
    if finding.objection is Objection.NOT_INCLUSIVE:  # woke also reports a part of a word
        pattern = rf"(?<![^\W_])[^\W_]*?{pattern}[^\W_]*"
    start = 0
    for number, line in enumerate(files.read(report.path).split("\n"), 1):
        words = re.findall(pattern, line) if report.line in (None, number) else ()
        for word in dict.fromkeys(words):
            meant = correction(replace(finding, word=word), files)
            typo = Misspelling(report.path, number, word, meant, report.tool, finding.objection)
            places = tuple(start + at for at in _occurrences(word, line, finding.objection))
            if finding.objection is not Objection.TYPO:
                yield from (replace(typo, places=(place,)) for place in places)
            elif places:
                yield replace(typo, places=places)
        start += len(line) + 1


def _anchors(typos: Iterable[Misspelling]) -> set[tuple[str, int]]:
    """Return the places in links that change because their heading is corrected."""
    return {(e.path, e.place) for typo in typos if not typo.doubt for e in typo.edits if e.link}


def _judged(typo: Misspelling, spans: list[Span], files: Files) -> Misspelling:
    """Judge the word by where it stands. The most cautious verdict on its line counts."""
    verdicts = [_judged_at(typo, place, spans, files) for place in typo.places]
    cautious = max(verdicts, key=lambda v: (v.is_protected, bool(v.doubt), v.is_in_data))
    return replace(cautious, is_plain_typo=any(each.is_plain_typo for each in verdicts))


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
    is_a_spelling = typo.objection in (Objection.TYPO, Objection.UNKNOWN)
    if not is_a_spelling and is_named_by_its_neighbours(before, after):
        return typo.protected("it names a branch, a command or the like", is_a_name=True)
    heading = heading_at(path, text, place)
    is_title = bool(heading or re.match(r"[^\[\]]*\]\(\S*#", after))
    first_choice = meant.partition(",")[0]
    is_proper = typo.objection is not Objection.CAPITALS and may_be_a_proper_name(
        word, first_choice or word, before, after, is_title=is_title, files=files
    )
    is_plain = is_a_spelling and bool(meant) and not has_a_names_capitals(word, first_choice)
    typo = replace(typo, is_plain_typo=is_plain)
    if span.is_data:
        typo = _as_data(typo, place, files)
    doubt = typo.doubt or _doubt_about_the_correction(typo, before, after, files)
    if doubt or is_proper:
        return replace(typo, doubt=doubt or "it looks like an abbreviation or a proper name")
    try:
        edits = edits_with_the_heading(path, heading, word, meant, files) if heading else []
    except Refused as refusal:
        return typo.protected(str(refusal))
    if typo.objection is Objection.NOT_INCLUSIVE:
        edits += _with_its_article(typo, place, text)
    return replace(typo, edits=tuple(edits))


def _doubt_about_the_correction(typo: Misspelling, before: str, after: str, files: Files) -> str:
    word, objection = typo.word, typo.objection
    if objection is Objection.NOT_INCLUSIVE and not typo.suggestions:
        return "no one term replaces it in every sentence"
    if not typo.suggestions:
        return "it is not a misspelling that parrot knows"
    if re.search("[,|]", typo.suggestions):
        return "codespell is not sure what was meant"
    if objection is Objection.TYPO:
        return ""
    if typo.is_in_data and not _DOCUMENT.fullmatch(typo.path):
        return "it is in a string, and not in prose"
    if re.search(r"[^\W_][-_]+$", before) or re.match(r"[-_]+[^\W_]", after):
        return "it is part of a longer word, which may be a name"
    if objection is Objection.CAPITALS:
        return ""
    # These checkers may skip code, so they do not report the name that the prose refers to.
    named_in = file_with_the_name(word, files)
    return f"it is also a name in {named_in}" if named_in else ""


def _with_its_article(typo: Misspelling, place: int, text: str) -> Iterator[Replacement]:
    """Yield the edit that turns `a whitelist` into `an allowlist`, and the reverse."""
    found = _ARTICLE.search(text, max(place - 100, 0), place)
    if found:
        fitting = found["article"][0] + "n" * (typo.suggestions[0].lower() in "aeiou")
        yield Replacement(typo.path, found.start(), found["article"], fitting)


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
    if name and typo.objection is not Objection.CAPITALS:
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
