"""The stable names by which a later run recognises a check and its failure."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from parrot._checks.diagnostics import Diagnostic

_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True, order=True)
class CheckName:
    """Which check of which charm a result is for."""

    charm_path: str
    charm: str
    collection: str
    variant: str = ""
    """The integration suite, or the tox env if it is not the collection's own."""

    @property
    def key(self) -> str:
        """The short name that stands for the check in refs, commits and hidden markers."""
        return digest(self.charm_path, self.collection, self.variant)

    @property
    def check(self) -> str:
        return self.variant or self.collection

    def __str__(self) -> str:
        return f"{self.check} for {self.charm}"


def digest(*parts: str) -> str:
    """Return a hash of ten hex digits. Refs and branch names depend on it, so it cannot change."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def findings(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Return a digest for each kind of diagnostic, which stays the same when its line moves."""
    return sorted(set(map(_finding, diagnostics))) or [digest()]


def _finding(found: Diagnostic) -> str:
    if found.tool == "pytest":  # whose message starts with the test, and goes on with its data
        return digest(found.tool, found.message.partition(": ")[0])
    return digest(found.tool, found.path, found.code, _VOLATILE.sub("", found.message))
