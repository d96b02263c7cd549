"""Count how often each rule has helped on this machine, in place of theow's vector store.

Rules are tried in a fixed order, so counting is all that is left for a store to do.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from parrot._rules.library import Rule


class _Attempt(BaseModel, defer_build=True):
    """One line of the file."""

    collection: str
    rule: str
    helped: bool


class RuleCounts:
    """Has the two methods that theow calls on its store, under theow's names."""

    def __init__(self, path: Path, rules: Iterable[Rule] = ()) -> None:
        self._path, self._rules = path, list(rules)
        self._unsaved: list[_Attempt] = []

    def update_rule_stats(self, collection: str, rule: str, success: bool) -> None:
        self._unsaved.append(_Attempt(collection=collection, rule=rule, helped=success))

    def save(self) -> None:
        """Append this run's counts in one write, so that parallel runs need no lock.

        If the file cannot be written, the counts are dropped and the run goes on.
        """
        if self._unsaved:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="utf-8") as stream:
                    stream.write("".join(f"{each.model_dump_json()}\n" for each in self._unsaved))

    def get_all_rules_with_stats(self) -> list[dict[str, Any]]:
        counts: Counter[tuple[str, bool]] = Counter()
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):  # a line that a full disk cut
                    attempt = _Attempt.model_validate_json(line)
                    counts[attempt.rule, attempt.helped] += 1
        return [
            {
                "name": rule.name,
                "success_count": counts[rule.name, True],
                "fail_count": counts[rule.name, False],
                "explored": rule.spec.origin is not None,
            }
            for rule in self._rules
        ]
