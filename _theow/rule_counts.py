"""How often each rule has helped on this machine. This takes the place of theow's vector store.

Rules are tried in a fixed order, so counting is all that is left for a store to do.
"""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from parrot._rules.library import Rule


class RuleCounts:
    def __init__(self, path: Path, rules: Iterable[Rule] = ()) -> None:
        self._path, self._rules = path, list(rules)
        self._unsaved: list[dict[str, Any]] = []

    def update_rule_stats(self, collection: str, rule: str, success: bool) -> None:
        self._unsaved.append({"collection": collection, "rule": rule, "helped": success})

    def save(self) -> None:
        """In one append, so that parallel runs need no lock. Counts are not worth failing for."""
        if self._unsaved:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="utf-8") as stream:
                    stream.write("".join(f"{json.dumps(entry)}\n" for entry in self._unsaved))

    def get_all_rules_with_stats(self) -> list[dict[str, Any]]:
        counts: Counter[tuple[str, bool]] = Counter()
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, KeyError, TypeError):  # a line that a full disk cut
                    entry = json.loads(line)
                    counts[entry["rule"], entry["helped"]] += 1
        return [
            {
                "name": rule.name,
                "success_count": counts[rule.name, True],
                "fail_count": counts[rule.name, False],
                "explored": rule.spec.origin is not None,
            }
            for rule in self._rules
        ]
