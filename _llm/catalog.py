"""Find the closest alternatives to an LLM that its provider does not list."""

import re
from collections.abc import Iterable

from parrot._llm.chat import LLMError

_MOST_NAMED = 8
_SMALL = {"mini", "nano", "luna", "haiku", "flash", "lite", "small"}
_NOT_FOR_CHAT = {"embed", "embedding", "image", "audio", "realtime", "transcribe", "tts", "whisper"}


class NotListed(LLMError):
    """The provider does not list the LLM: it is retired, misspelt or not enabled."""

    def __init__(self, name: str, listed: Iterable[str]) -> None:
        self.alternatives = _closest_first(name, listed)
        named = ", ".join(self.alternatives[:_MOST_NAMED])
        if len(self.alternatives) > _MOST_NAMED:
            named += f" and {len(self.alternatives) - _MOST_NAMED} more"
        super().__init__(f"its provider does not list it, but lists {named or 'no other LLM'}")


def require_listed(name: str, listed: list[str]) -> None:
    """Raise NotListed unless the LLM is listed or the provider gave no list."""
    if listed and name not in listed:
        raise NotListed(name, listed)


def _closest_first(name: str, listed: Iterable[str]) -> list[str]:
    """Sort by the same family, then the same maker, then the same size, then the newest."""
    wanted = _words(name)

    def closeness(other: str) -> tuple[bool, bool, bool, list[int]]:
        words = _words(other)
        is_as_large = _SMALL.isdisjoint(words) == _SMALL.isdisjoint(wanted)
        return words == wanted, words[:1] == wanted[:1], is_as_large, _version(other)

    usable = (each for each in listed if _NOT_FOR_CHAT.isdisjoint(_words(each)))
    return sorted(usable, key=closeness, reverse=True)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def _version(name: str) -> list[int]:
    """Return the numbers in a name, without the date of a snapshot."""
    undated = re.sub(r"\d{4}.*", "", name)
    return [int(number) for number in re.findall(r"\d+", undated)]
