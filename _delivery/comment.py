"""Keep parrot's one comment on a PR or a commit, with other jobs doing the same at once."""

import base64
import re
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from parrot._delivery.forges.forge import DeliveryError, Forge, Json
from parrot._delivery.ledger import Entry, Ledger, Section

MARKER = "<!-- parrot -->"
_CARRIED = re.compile(rf"{MARKER}\n<!-- parrot-entries ([\w+/=]*) -->\n")
_MOST_CARRIED, _MOST_UNPACKED = 18_000, 2**22
_WAITS_FOR_THE_FIRST = 5


@dataclass
class Comment:
    forge: Forge
    ledger: Ledger
    place: str
    paths: tuple[str, str]
    """Where the place's comments are listed, and where one is edited."""

    def own(self) -> list[Json]:
        """All of parrot's, oldest first. Only one should have MARKER."""
        listed = self.forge.pages(self.paths[0])
        marked = (each for each in listed if (each.get("body") or "").startswith("<!-- parrot"))
        return sorted(filter(self.forge.may_overwrite, marked), key=lambda each: each["id"])

    def write(self, text: str, carried: Sequence[Entry], own: list[Json]) -> None:
        """`carried` are the entries that the ledger lacks, and `own` is a recent listing."""
        body = {"body": f"{MARKER}\n{_packed(carried)}{text}"}
        current = _current(own) or self._create(body)
        first, *twins = current
        if first["body"] != body["body"]:
            self._edit(first, body)
        for twin in twins:
            with suppress(DeliveryError):  # another job has deleted it
                self.forge.call("DELETE", f"{self.paths[1]}/{twin['id']}")

    def _create(self, body: Json) -> list[Json]:
        """A forge cannot create a comment only if it is missing, so the jobs draw lots."""
        if not self.ledger.claim(f"comment-{self.place}"):
            for _ in range(_WAITS_FOR_THE_FIRST):
                if current := _current(self.own()):
                    return current
                time.sleep(max(self.forge.backoff / 2, 0.5))

        def once() -> list[Json]:
            if current := _current(self.own()):
                return current
            self.forge.call("POST", self.paths[0], body)
            if current := _current(self.own()):
                return current
            raise DeliveryError("the forge does not list the comment that it has just taken")

        return self.forge.retrying(once)

    def _edit(self, comment: Json, body: Json) -> None:
        self.forge.call("PATCH", f"{self.paths[1]}/{comment['id']}", body)


def carried_by(own: Sequence[Json]) -> list[Entry]:
    """The entries of jobs that could comment, but not write the ledger."""
    for comment in _current(own):
        if found := _CARRIED.match(comment["body"].replace("\r\n", "\n")):
            with suppress(ValueError, zlib.error):
                data = zlib.decompressobj().decompress(base64.b64decode(found[1]), _MOST_UNPACKED)
                return list(filter(None, map(Entry.from_json, data.decode().split("\n"))))
    return []


def _current(own: Sequence[Json]) -> list[Json]:
    return [each for each in own if each["body"].startswith(MARKER)]


def _packed(entries: Sequence[Entry]) -> str:
    """With fewer details, if they take too much room."""
    for most in (None, 3, 0) if entries else ():
        lines = (_shortened(entry, most).as_json() for entry in entries)
        data = base64.b64encode(zlib.compress("\n".join(lines).encode())).decode()
        if len(data) <= _MOST_CARRIED:
            return f"<!-- parrot-entries {data} -->\n"
    return ""


def _shortened(entry: Entry, most: int | None) -> Entry:
    def cut(section: Section) -> Section:
        return replace(section, details=section.details[:most])

    return replace(
        entry, in_the_comment=cut(entry.in_the_comment), in_the_pull=cut(entry.in_the_pull)
    )
