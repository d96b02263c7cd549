"""The action that adds names to a project's word list, in the order and layout that it has."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from parrot._base.errors import Refused
from parrot._gate.site import Site
from parrot._gate.spelling import reported_words
from parrot._gate.spelling.acceptance import acceptances
from parrot._gate.word_lists import LIST_SETTING, MOST_ADDED_WORDS, entries, is_a_setting

_TOML_VALUE = re.compile(
    rf"(?m)^[ \t]*(?:codespell\.)?[\"']?{LIST_SETTING}[\"']?[ \t]*=[ \t]*"
    r"""(?:\[(?P<array>(?:#.*|[^\]#])*)\]|(?P<quote>"{3}|'{3}|"|')(?P<words>(?s:.*?))(?P=quote))"""
)
_INI_VALUE = re.compile(rf"(?m)^{LIST_SETTING}[ \t]*[=:][ \t]*(?P<words>.*(?:\n[ \t]+\S.*)*)")
_SORTED_ENOUGH = 0.8  # real lists have a few words out of place


def accept_names(site: Site) -> None:
    """Add to the project's word list the reported words that are known to be names."""
    judged = acceptances(site, reported_words(site))
    by_list = defaultdict(list)
    for each in judged:
        if not each.obstacle:
            by_list[each.word_list].append(each)
    if judged and not by_list:
        raise Refused(f'"{judged[0].word}" is not added to a list, because {judged[0].obstacle}')
    for path, accepted in by_list.items():
        text, taken = site.read(path), accepted[:MOST_ADDED_WORDS]
        for each in taken:
            text = with_the_word(path, text, each.word)
        site.extend_word_list(path, text)
        site.flag("taken for names: " + ", ".join(f"{e.word} (in {e.user})" for e in taken))


def with_the_word(path: str, text: str, word: str) -> str:
    """Return the text of a list's file with one more entry."""
    listed = entries(path, text) or []
    # codespell takes a word in lower case for all of its forms, and older versions take no other.
    is_codespells = is_a_setting(path) or re.search("codespell|ignore", path)
    if is_codespells and all(each == each.lower() for each in listed if each[0] != "#"):
        word = word.lower()
    if word in listed:
        return text
    if not is_a_setting(path):
        return _with_a_line(text, word)
    value = (_TOML_VALUE if path.endswith(".toml") else _INI_VALUE).search(text)
    if not value:
        raise Refused(f"parrot cannot edit {LIST_SETTING} as {path} lays it out")
    part = "array" if value.groupdict().get("array") is not None else "words"
    extended = _with_an_item(value[part], word, is_array=part == "array")
    return text[: value.start(part)] + extended + text[value.end(part) :]


def _with_a_line(text: str, word: str) -> str:
    lines = list(re.finditer(r"(?m)^[^#\s].*", text))
    place = _place(word, [each[0] for each in lines])
    if place:
        end = lines[place - 1].end()
        return f"{text[:end]}\n{word}{text[end:]}"
    if lines:
        return f"{text[: lines[0].start()]}{word}\n{text[lines[0].start() :]}"
    return f"{text.rstrip()}\n{word}\n".lstrip("\n")


def _with_an_item(value: str, word: str, *, is_array: bool) -> str:
    """Add the word to the inside of a TOML array, or to a text of words with commas between."""
    uncommented = re.sub("#.*", lambda comment: " " * len(comment[0]), value)
    items = list(re.finditer(r""""[^"]*"|'[^']*'""" if is_array else r"[^\s,\\]+", uncommented))
    quote = "'" if items and items[0][0][0] == "'" and "'" not in word else '"'
    new = f"{quote}{word}{quote}" if is_array else word
    if not items:
        return new + value
    place = _place(word, [each[0].strip("\"'") for each in items])
    if len(items) > 1:
        gap = re.sub(r" +\n", "\n", uncommented[items[-2].end() : items[-1].start()])
    else:
        indent = re.search(r"\n[ \t]*$", uncommented[: items[0].start()])
        gap = "," + (indent[0] if indent else " " * is_array)
    if place < len(items):
        start = items[place].start()
        return value[:start] + new + gap + value[start:]
    end = items[-1].end()
    # A comment stays on the line of the word that it explains.
    comment = re.match(r"(,?)([ \t]*#.*)", value[end:])
    if comment and "\n" in gap:
        rest = value[end + comment.end() :]
        return f"{value[:end]},{comment[2]}{gap.lstrip(',')}{new}{comment[1]}{rest}"
    return value[:end] + gap + new + value[end:]


def _place(word: str, listed: Sequence[str]) -> int:
    """Return the word's index in a list that is sorted, by case or not. In others, it is last."""
    key = max((str.lower, str), key=lambda key: _ascents([*map(key, listed)]))
    keys = [*map(key, listed)]
    if _ascents(keys) < _SORTED_ENOUGH * (len(keys) - 1) or len(keys) < 2:
        return len(keys)

    def misplaced(place: int) -> int:
        return sum((each <= key(word)) != (index < place) for index, each in enumerate(keys))

    return min(range(len(keys) + 1), key=misplaced)


def _ascents(keys: Sequence[str]) -> int:
    return sum(one <= other for one, other in pairwise(keys))
