"""Remember, for the whole repository, the tests that failed and then passed on one commit.

The record is the message of the commit at refs/parrot/repository/flakes, as JSON.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from parrot._base.console import count, say
from parrot._delivery.forge import DeliveryError
from parrot._delivery.remote import PushRejected, Remote

_PREFIX = "refs/parrot/repository/"
_REF = f"{_PREFIX}flakes"
_FORMAT = 1
_MOST_TESTS, _MOST_COMMITS, _MOST_AT_ONCE, _MOST_RACES = 500, 20, 20, 10


@dataclass(frozen=True)
class Flake:
    test: str
    """The test's id, from the repository's root."""
    times: int
    """The number of commits on which it failed and then passed."""
    last_seen: str
    commits: list[str]
    """The latest of those commits, oldest first."""

    def __str__(self) -> str:
        return (
            f"{self.test} is known to be flaky: it has failed and then passed on the same commit "
            f"{count(self.times, 'time')}, last on {self.last_seen}."
        )


class Flakes:
    def __init__(self, remote: Remote) -> None:
        """Read and write through `remote`, whose repository must hold nothing else."""
        self._remote = remote

    def read(self) -> list[Flake]:
        """Return the flaky tests, the worst first."""
        return self._fetch()[1]

    def among(self, tests: Collection[str]) -> list[Flake]:
        """Return those of the tests that are flaky. An error is only warned of."""
        try:
            return [each for each in self.read() if each.test in tests] if tests else []
        except DeliveryError as error:
            say(f"warning: the record of flaky tests was not read: {error}")
            return []

    def add(self, tests: Iterable[str], commit: str) -> None:
        """Count each test once for this commit. An error is only warned of."""
        flaky = sorted(set(tests))[:_MOST_AT_ONCE]
        try:
            if flaky and not any(self._try_to_add(flaky, commit) for _ in range(_MOST_RACES)):
                raise DeliveryError("the record kept changing")
        except DeliveryError as error:
            say(f"warning: the flaky tests were not recorded: {error}")

    def _try_to_add(self, tests: Collection[str], commit: str) -> bool:
        """Write the record with these tests, and return False if another job has written first."""
        tip, flakes = self._fetch()
        known, today = {each.test: each for each in flakes}, datetime.now(UTC).date().isoformat()
        for test in tests:
            old = known.get(test) or Flake(test, 0, "", [])
            if commit not in old.commits:
                commits = [*old.commits, commit][-_MOST_COMMITS:]
                known[test] = Flake(test, old.times + 1, today, commits)
        kept = sorted(known.values(), key=lambda each: each.last_seen)[-_MOST_TESTS:]
        message = json.dumps({"format": _FORMAT, "tests": list(map(asdict, kept))})
        repo = self._remote.repo
        try:
            self._remote.push(repo.commit(repo.tree(None, {}), [], message), _REF, replacing=tip)
        except PushRejected as rejection:
            if not rejection.lost_race:
                raise
            return False
        return True

    def _fetch(self) -> tuple[str, list[Flake]]:
        """Return the record's commit, which is empty if there is none, and its tests."""
        self._remote.mirror(_PREFIX)
        tip = self._remote.repo.resolve(_REF)
        if not tip:
            return "", []
        try:
            data = json.loads(self._remote.repo.commit_text(tip).message)
            if data["format"] != _FORMAT:
                raise ValueError(f"its format is {data['format']!r}")
            flakes = [Flake(**each) for each in data["tests"]]
            return tip, sorted(flakes, key=lambda each: (-each.times, each.test))
        except (ValueError, KeyError, TypeError) as error:
            raise DeliveryError(
                f"{_REF} cannot be read ({error}); upgrade parrot, or delete that ref"
            ) from None
