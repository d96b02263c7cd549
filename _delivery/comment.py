"""Keep parrot's one comment on a PR or a commit, while other jobs do the same.

A job that can comment but cannot write the ledger embeds its entries in the comment instead.
"""

import base64
import re
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from parrot._delivery.forge import DeliveryError, Forge, Json
from parrot._delivery.ledger import Entry, Ledger
from parrot._report.markup import Section

MARKER = "<!-- parrot -->"
_EMBEDDED = re.compile(rf"{MARKER}\n<!-- parrot-entries ([\w+/=]*) -->\n")
_MOST_EMBEDDED_CHARACTERS = 18_000
_MOST_UNPACKED_BYTES = 2**22
_WAITS_FOR_ANOTHER_JOB = 5


@dataclass(frozen=True)
class Comment:
    """Parrot's comment in one place, which may be yet to be created."""

    forge: Forge
    ledger: Ledger
    place: str
    """The number of a PR, or a commit."""
    list_path: str
    edit_path: str

    def copies(self) -> list[Json]:
        """Return the comment as the forge has it, oldest first. A race can leave more than one."""
        listed = self.forge.pages(self.list_path)
        marked = (each for each in listed if (each.get("body") or "").startswith(MARKER))
        return sorted(filter(self.forge.may_overwrite, marked), key=lambda each: each["id"])

    def write(self, text: str, embedded: Sequence[Entry], copies: list[Json]) -> None:
        """Create or edit the comment, and delete all but the first of its recent `copies`."""
        body = f"{MARKER}\n{_packed(embedded)}{text}"
        first, *duplicates = copies or self._create(body)
        if first["body"] != body:
            self.forge.call("PATCH", f"{self.edit_path}/{first['id']}", {"body": body})
        for duplicate in duplicates:
            with suppress(DeliveryError):  # another job has deleted it
                self.forge.call("DELETE", f"{self.edit_path}/{duplicate['id']}")

    def _create(self, body: str) -> list[Json]:
        """Post the comment unless another job does, and return its copies."""
        # A forge cannot create a comment only if it is missing, but git can do that for a ref.
        if not self.ledger.claim(f"comment-{self.place}"):
            for _ in range(_WAITS_FOR_ANOTHER_JOB):
                copies = self.copies()
                if copies:
                    return copies
                time.sleep(max(self.forge.backoff / 2, 0.5))

        def once() -> list[Json]:
            copies = self.copies()
            if not copies:
                self.forge.call("POST", self.list_path, {"body": body})
                copies = self.copies()
            if not copies:
                raise DeliveryError("the forge does not list the comment that it has just taken")
            return copies

        return self.forge.retrying(once)


def embedded_entries(copies: Sequence[Json]) -> list[Entry]:
    """Return the entries in the first copy of the comment that has any and is intact."""
    for comment in copies:
        found = _EMBEDDED.match(comment["body"].replace("\r\n", "\n"))
        if found:
            with suppress(ValueError, zlib.error):
                packed = base64.b64decode(found[1])
                lines = zlib.decompressobj().decompress(packed, _MOST_UNPACKED_BYTES).decode()
                return list(filter(None, map(Entry.from_json, lines.split("\n"))))
    return []


def _packed(entries: Sequence[Entry]) -> str:
    """Return the line that embeds the entries, with fewer details if they take too much room."""
    if not entries:
        return ""
    for most_details in (None, 3, 0):
        lines = (_shortened(entry, most_details).as_json() for entry in entries)
        data = base64.b64encode(zlib.compress("\n".join(lines).encode())).decode()
        if len(data) <= _MOST_EMBEDDED_CHARACTERS:
            return f"<!-- parrot-entries {data} -->\n"
    return ""


def _shortened(entry: Entry, most_details: int | None) -> Entry:
    def cut(section: Section) -> Section:
        return replace(section, details=section.details[:most_details])

    if entry.run and most_details is not None:
        jobs = [replace(job, lines=job.lines[:most_details], tests=()) for job in entry.run.jobs]
        return replace(entry, run=replace(entry.run, jobs=jobs))
    return replace(
        entry, in_the_comment=cut(entry.in_the_comment), in_the_pull=cut(entry.in_the_pull)
    )
