"""Recognise the lists of words that a spell checker accepts, and the one change that they may get.

That change is more plain words in a list that exists. Anything else could be a regex to Vale, or
another setting to codespell.
"""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from parrot._checks.checkers import CHECKERS
from parrot._gate.policy import Policy, path_refusal
from parrot._workspace.change import Change, Fix

LIST_SETTING = "ignore-words-list"
CODESPELL_SETTINGS = (".codespellrc", "setup.cfg", "pyproject.toml")
"""The files that may hold LIST_SETTING. Each overrides the later ones."""
PLAIN_WORD = re.compile(r"[^\W\d_](?:['\u2019-]?\w){1,39}")
MOST_ADDED_WORDS = 30
_LIST_FILE = re.compile("|".join(each.word_lists for each in CHECKERS if each.word_lists))
_OF_PACKAGES = re.compile("requirements|constraints")


def codespell_settings(path: str, text: str) -> dict[str, object] | None:
    """Return codespell's table or section in one of its settings files, or None if it has none."""
    with suppress(ValueError, LookupError, TypeError, configparser.Error):
        if posixpath.basename(path) == "pyproject.toml":
            return dict(tomllib.loads(text)["tool"]["codespell"])
        return _sections(text)["codespell"]
    return None


def is_a_setting(path: str) -> bool:
    """Return whether a list at this path is LIST_SETTING, and not a file of one word a line."""
    return posixpath.basename(path) in CODESPELL_SETTINGS


def entries(path: str, text: str) -> list[str] | None:
    """Return the lines of a list file, or the words of LIST_SETTING, or None if that is not set."""
    if not is_a_setting(path):
        return [line for line in _lines(text) if line.strip()]
    value = (codespell_settings(path, text) or {}).get(LIST_SETTING)
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        return None
    return re.findall(r"[^\s,]+", ",".join(map(str, items)))


def added_words(change: Change, policy: Policy) -> list[str]:
    """Return the words that a list gains, or none if the change is not one that a list may get.

    In pyproject.toml and setup.cfg, the settings of other tools are left for the gate to judge.
    """
    path, before, after = change.path, change.before, change.after
    if not before or not after or before.mode != after.mode or not _is_a_list(change, policy):
        return []
    old, new = entries(path, change.old), entries(path, change.new)
    if old is None or new is None or list_refusal(path, policy):
        return []
    known = set(old)
    added = list(dict.fromkeys(word for word in new if word not in known))
    is_plain = len(added) <= MOST_ADDED_WORDS and all(map(PLAIN_WORD.fullmatch, added))
    if not is_plain:
        return []
    if is_a_setting(path):  # whose words a formatter may sort
        is_the_same = _other_settings(path, change.old) == _other_settings(path, change.new)
        return added if is_the_same and known <= set(new) else []
    kept = [line for line in _lines(change.new) if line not in added]
    return added if kept == _lines(change.old) else []


def list_flags(fix: Fix, policy: Policy) -> Iterator[str]:
    """Yield a flag for each list that gains words. They go first, as a page shows only so many."""
    for change in fix:
        words = added_words(change, policy)
        if words:
            yield f"the word list in {change.path} gains: {', '.join(words)}"


def list_refusal(path: str, policy: Policy) -> str | None:
    """Return why no word may be added to the list at this path from the repository's root."""
    return path_refusal(path, policy, even_settings=True)


def _is_a_list(change: Change, policy: Policy) -> bool:
    name = posixpath.basename(change.path)
    if is_a_setting(name) or _LIST_FILE.fullmatch(name.lower()):
        return True
    # The settings name this file, but they also name files that are no lists.
    is_named = policy.in_charm(change.path) in policy.settings_files
    if not is_named or not name.endswith(".txt") or _OF_PACKAGES.search(change.path):
        return False
    return all(
        PLAIN_WORD.fullmatch(each) or each[0] == "#" for each in entries(name, change.old) or ()
    )


def _lines(text: str) -> list[str]:
    return re.split(r"\r?\n", text.rstrip("\r\n")) if text.strip("\r\n") else []


def _other_settings(path: str, text: str) -> object:
    others = (codespell_settings(path, text) or {}) | {LIST_SETTING: ""}
    if posixpath.basename(path) == ".codespellrc":  # whose other sections nothing else compares
        return _sections(text) | {"codespell": others}
    return others


def _sections(text: str) -> dict[str, dict[str, object]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
