"""What the jobs of one source branch tell each other, through hidden refs on `origin`.

Each check has a ref of its own, refs/parrot/<branch>/<check>, so no job overwrites another's. It
is a commit with no parent. The message is an Entry as JSON, and the tree holds an LLM's fix.
"""

import json
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from parrot._delivery.context import Target
from parrot._delivery.remote import PushRejected, Remote
from parrot._report.names import CheckName, digest
from parrot._workspace.change import Change, Fix
from parrot._workspace.fix import load_fix, tree_with

_REFS = "refs/parrot/"
_OWN_REF = re.compile(
    rf"{_REFS}([0-9a-f]{{10}}|pr-\d+)/([0-9a-f]{{10}}|(comment|signing)-[0-9a-f]+)"
)
_FORKS_LOOKED_AT = 5


class State(StrEnum):
    WORKING = "working"
    STOPPED = "stopped"
    """The run ended with no result."""
    FIXED = "fixed"
    """The fix branch turns the check green."""
    ON_THE_BASE = "on the base"
    OFFERED = "offered"
    """There is a fix, as suggestions or as a patch."""
    RED = "red"
    LEFT_ALONE = "left alone"
    """Because a person said so."""
    GREEN = "green"


@dataclass(frozen=True)
class Section:
    """What a page says about one check. All of it is Markdown, and redacted."""

    heading: str = ""
    status: str = ""
    """For the table."""
    warnings: Sequence[str] = ()
    details: Sequence[str] = ()
    """Blocks, the most important first."""
    cost: str = ""
    lead: str = ""
    """What to read first, if this is the only check with details."""


@dataclass(frozen=True)
class PriorAttempt:
    """What spares a later run the cost of an LLM."""

    rules: Sequence[str] = ()
    """Those that made the stored fix."""
    flags: Sequence[str] = ()
    last_words: str = ""
    guidance: str = ""
    """The digest of the guidance that the run had."""
    gave_up_on: str = ""
    observations: Sequence[str] = ()


@dataclass(frozen=True)
class Entry:
    """The last word on one check."""

    name: CheckName
    head: str
    state: State
    time: float
    place: str = ""
    """Where its comment is: the number of a PR, or a commit."""
    in_the_comment: Section = field(default_factory=Section)
    in_the_pull: Section = field(default_factory=Section)
    has_commit: bool = False
    """False for a check that other commits of the fix branch turn green."""
    verified_tree: str = ""
    findings: Sequence[str] = ()
    recollection: PriorAttempt = field(default_factory=PriorAttempt)
    rules: Sequence[str] = ()
    """Those that made the fix which the fix PR describes."""
    by_llm: bool = False

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self | None:
        """None for what is not an entry. Fields that a later release adds are passed over."""
        parts = {
            "name": CheckName,
            "in_the_comment": Section,
            "in_the_pull": Section,
            "recollection": PriorAttempt,
        }
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            data = json.loads(text)
            data |= {name: _build(kind, data[name]) for name, kind in parts.items()}
            return _build(cls, data | {"state": State(data["state"])})
        return None


def _build[T](kind: type[T], data: dict[str, Any]) -> T:
    known = {each.name for each in fields(kind)}  # pyright: ignore[reportArgumentType]
    return kind(**{name: value for name, value in data.items() if name in known})


class Ledger:
    def __init__(self, remote: Remote, target: Target) -> None:
        """`remote` fetches into a repository that holds nothing else."""
        self._remote, self._repo, self._target = remote, remote.repo, target
        self.prefix = f"{_REFS}{f'pr-{target.pr}' if target.fork else digest(target.branch)}/"
        self._commits: dict[str, str] = {}

    def read(self) -> dict[str, Entry]:
        """By the keys of their checks."""
        self._remote.mirror(self.prefix)
        form = "--format=%(objectname) %(contents)%00"
        self._commits, entries = {}, {}
        for record in self._repo("for-each-ref", form, self.prefix).split("\0"):
            sha, _, message = record.strip().partition(" ")
            if entry := Entry.from_json(message):
                self._commits[entry.name.key], entries[entry.name.key] = sha, entry
        return entries

    def fix_of(self, key: str) -> Fix:
        """The fix that was stored with an entry, as of the last `read`."""
        if key not in self._commits:
            return ()
        sides: dict[str, dict[str, Any]] = {}
        for name, entry in self._repo.entries(self._commits[key]).items():
            side, _, path = name.partition("/")
            sides.setdefault(path, {})[side] = entry
        pairs = {path: (each.get("before"), each.get("after")) for path, each in sides.items()}
        return load_fix(self._repo, pairs)

    def write(self, entries: Sequence[tuple[Entry, Fix]]) -> None:
        """Raises PushRejected where the token or the forge does not allow it."""
        updates = {
            self.prefix + entry.name.key: self._repo.commit(self._tree(fix), [], entry.as_json())
            for entry, fix in entries
        }
        self._remote.set_refs(updates)

    def _tree(self, fix: Sequence[Change]) -> str:
        files = {f"before/{change.path}": change.before for change in fix}
        files |= {f"after/{change.path}": change.after for change in fix}
        return tree_with(self._repo, None, files)

    def claim(self, name: str) -> bool:
        """True for the first job that asks, and for every job that cannot write the ledger."""
        commit = self._repo.commit(self._tree(()), [], secrets.token_hex())
        try:
            self._remote.push(commit, self.prefix + name, replacing="")
        except PushRejected as rejection:
            return not rejection.lost_race
        return True

    def forget_vanished_branches(self) -> None:
        """Nothing else removes their refs."""
        listed = self._remote.refs("refs/heads/*", f"{_REFS}*")
        branches = (ref.removeprefix("refs/heads/") for ref in listed if not ref.startswith(_REFS))
        owners = {ref: ref.split("/")[2] for ref in listed if _OWN_REF.fullmatch(ref)}
        doubtful = set(owners.values()) - {*map(digest, branches), self.prefix.split("/")[2]}
        forks = sorted(name for name in doubtful if re.fullmatch(r"pr-\d+", name))
        gone, forge = doubtful.difference(forks), self._target.host.connect()
        for name in forks[:_FORKS_LOOKED_AT]:
            if forge.call("GET", f"pulls/{name.removeprefix('pr-')}")["state"] == "closed":
                gone.add(name)
        self._remote.set_refs({ref: "" for ref, owner in owners.items() if owner in gone})
