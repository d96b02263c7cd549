"""The Result of healing a check, which report.json stores. Other renderings are made from it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from parrot._base.errors import Refused, SetupError
from parrot._base.settings import Collection, env_name, variant
from parrot._checks.diagnostics import Diagnostic
from parrot._report.names import CheckName
from parrot._workspace.change import Fix, joined

if TYPE_CHECKING:
    from parrot._checks.log import Log

FORMAT = 1
MAX_REPORT_BYTES = 4 * 2**20
_MAX_ITEMS = 20_000
_NOT_STORED: dict[str, Any] = {
    "fix": (),
    "under": (),
    "verified_tree": "",
    "is_applied": False,
    "patch_applies": True,
}


class Outcome(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    HEALED = "healed"
    PARTIAL = "partial"
    UNHEALED = "unhealed"


class Effect(StrEnum):
    """What came of one attempt."""

    GREEN = "green"
    PROGRESS = "progress"
    RED = "red"
    REJECTED = "rejected"
    NO_FIX = "no fix"


class Fault(StrEnum):
    """Where a PR's failure comes from."""

    UNKNOWN = ""
    PR = "pr"
    BASE = "base"
    TOGETHER = "together"
    """The head passes and so does the base, but their merge does not."""
    BOTH = "both"
    """The base fails, and the PR adds a failure of its own."""


class Obstacle(StrEnum):
    """What kept a check that is still red from a fair try."""

    NONE = ""
    SET_UP = "set-up"
    """The env could not be started or installed."""
    LLM = "llm"
    """One that was asked could not answer."""


@dataclass(frozen=True)
class Attempt:
    """One rule's turn."""

    rule: str
    result: Effect = Effect.NO_FIX
    detail: str = ""
    model: str = ""
    by_llm: bool = False
    """Whether an LLM made the edits, or wrote the rule in this run."""
    flags: tuple[str, ...] = ()
    last_words: str = ""
    """The LLM's."""
    stands_for: tuple[str, ...] = ()
    """For a fix from an earlier run, the rules that made it then."""


@dataclass(frozen=True)
class Learned:
    rule: str
    state: str
    """pushed, proposed, known, saved, kept or rejected."""
    detail: str = ""


@dataclass(frozen=True)
class ChangedFile:
    path: str
    added: int
    removed: int


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    collection: Collection
    charm: str
    format: int = FORMAT
    charm_path: str = "."
    suite: str = ""
    env: str = ""
    """Empty stands for the collection's own."""
    head: str = ""
    rules: Sequence[str] = ()
    rule_origins: Mapping[str, str] = field(default_factory=dict)
    """For each of those rules that was learned earlier, where it came from."""
    diagnostics: Sequence[Diagnostic] = ()
    remaining: Sequence[Diagnostic] = ()
    more_diagnostics: int = 0
    more_remaining: int = 0
    """For each of those two lists, how many more the log had than a report keeps."""
    log: str = ""
    files: Sequence[ChangedFile] = ()
    flags: Sequence[str] = ()
    changed_expectations: Sequence[str] = ()
    """The files in which the fix changes what the tests expect."""
    last_words: str = ""
    """What the LLM that made the fix said of it."""
    verified: Sequence[str] = ()
    left_out: Sequence[str] = ()
    attempts: Sequence[Attempt] = ()
    observations: Sequence[str] = ()
    notes: Sequence[str] = ()
    cause: str = ""
    evidence: Mapping[str, str] = field(default_factory=dict)
    live_commands: Sequence[str] = ()
    learned: Sequence[Learned] = ()
    patch_is_private: bool = False
    """The patch is to uncommitted or unmerged lines, so it is never posted."""
    models: Sequence[str] = ()
    llm_calls: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    tox_runs: int = 0
    seconds: float = 0.0
    pr_url: str | None = None
    crash: str = ""
    """What was raised, if parrot met a bug of its own."""
    fault: Fault = Fault.UNKNOWN
    base_branch: str = ""
    base_pr_url: str | None = None
    """The fix PR for what is wrong on the base."""
    review_url: str | None = None
    """The review that holds the fix as suggestions."""
    left_alone: str = ""
    """Who or what told parrot not to heal it."""
    by_llm: bool = False
    """Whether an LLM wrote any of the fix, in this run or an earlier one."""
    by_python_action: bool = False
    """Whether a learned rule's Python action did."""
    guidance: str = ""
    """The digest of the maintainer's guidance that the run had."""
    gave_up_on: str = ""
    """If an LLM has tried and found no fix, the digest of all that it was given."""
    obstacle: Obstacle = Obstacle.NONE
    # The rest is not in report.json.
    fix: Fix = ()
    """The check's own edits."""
    under: Fix = ()
    """The fixes for other checks that it was made on top of. fix.patch holds both."""
    verified_tree: str = ""
    """The git tree on which the check was last seen to pass."""
    is_applied: bool = False
    """Whether the fix has been written to the person's checkout."""
    patch_applies: bool = True
    """False if the person, or the check itself, has since edited the lines that the patch does."""

    @property
    def name(self) -> CheckName:
        return CheckName(self.charm_path, self.charm, self.collection.value, self.variant)

    @property
    def whole_fix(self) -> Fix:
        return joined(self.under, self.fix)

    @property
    def has_a_fix_for_the_head(self) -> bool:
        return self.outcome is Outcome.HEALED and self.fault is not Fault.BASE

    @property
    def needs_confinement(self) -> bool:
        """Whether the fix may run only confined, since an LLM or its code wrote some of it."""
        return self.by_llm or self.by_python_action

    @property
    def is_worth_remembering(self) -> bool:
        """An LLM's fix, unless it may show uncommitted lines."""
        is_public = not self.patch_is_private or self.fault is Fault.TOGETHER
        return self.by_llm and bool(self.fix) and is_public

    @property
    def is_green(self) -> bool:
        return self.outcome in (Outcome.PASSED, Outcome.FLAKY)

    def failing(self, most: int) -> tuple[Sequence[Diagnostic], int]:
        """Return the first diagnostics that are left, and the number of the others."""
        found = self.remaining or self.diagnostics
        unlisted = self.more_remaining if self.remaining else self.more_diagnostics
        return found[:most], len(found[most:]) + unlisted

    def leaving(self, log: "Log") -> Self:
        """Return the result with what this log reports as the diagnostics that remain."""
        return replace(self, remaining=log.diagnostics, more_remaining=log.unlisted)

    def with_base_result(self, on_base: "Result") -> Self:
        """Return this result with what came of healing the same check on the base branch."""
        linked = replace(self, base_pr_url=on_base.pr_url)
        if self.fault is not Fault.BASE:
            return linked
        if on_base.outcome is Outcome.HEALED and not on_base.left_alone:
            return replace(linked, outcome=Outcome.HEALED, pr_url=on_base.pr_url)
        linked = replace(linked, observations=on_base.observations, obstacle=on_base.obstacle)
        return linked.noting(*on_base.notes).offering(on_base)

    def offering(self, on_base: "Result") -> Self:
        """For a fault of the base, take over its partial fix, which no fix PR would hold."""
        if self.fault is not Fault.BASE or on_base.outcome is not Outcome.PARTIAL:
            return self
        of_the_fix = (
            *("outcome", "fix", "under", "files", "rules", "rule_origins", "last_words"),
            *("by_llm", "by_python_action"),
            *("flags", "changed_expectations", "verified", "left_out", "patch_is_private"),
            *("remaining", "more_remaining"),
        )
        return replace(self, **{name: getattr(on_base, name) for name in of_the_fix})

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=list(dict.fromkeys([*self.notes, *notes])))

    @property
    def variant(self) -> str:
        return variant(self.collection, self.suite, self.env)

    @property
    def left_out_by_reason(self) -> list[str]:
        """A charm can have a dozen integration envs."""
        envs: dict[str, list[str]] = {}
        for line in self.left_out:
            env, _, reason = line.partition(": ")
            envs.setdefault(reason, []).append(env)
        return [f"{', '.join(names)}: {reason}" for reason, names in envs.items()]

    def as_data(self) -> dict[str, Any]:
        data = {"format": self.format, **asdict(replace(self, **_NOT_STORED))}
        for name in _NOT_STORED:
            del data[name]
        for attempt in data["attempts"]:
            del attempt["by_llm"], attempt["flags"], attempt["last_words"], attempt["stands_for"]
        return data


def overall(outcomes: Iterable[Outcome]) -> Outcome:
    """Of several checks, as one."""
    kinds = set(outcomes) - {Outcome.PASSED}
    if kinds <= {Outcome.FLAKY}:
        return Outcome.FLAKY if kinds else Outcome.PASSED
    kinds.discard(Outcome.FLAKY)
    return kinds.pop() if len(kinds) == 1 else Outcome.PARTIAL


def main_url(results: Iterable[Result]) -> str | None:
    """The branch's own fix PR, or else the base's."""
    by_relevance = sorted(results, key=lambda result: result.fault is Fault.BASE)
    return next((result.pr_url for result in by_relevance if result.pr_url), None)


def summarise(fix: Fix) -> list[ChangedFile]:
    return [ChangedFile(change.path, *change.line_counts) for change in fix]


def parse_report(data: bytes, source: Path) -> Result:
    from pydantic import TypeAdapter, ValidationError

    if len(data) > MAX_REPORT_BYTES:
        raise Refused(f"{source} is larger than {MAX_REPORT_BYTES // 2**20} MiB")
    try:
        loaded = json.loads(data)
        if (version := loaded.get("format")) != FORMAT:
            raise Refused(f"{source} has format {version!r}, and this parrot reads format {FORMAT}")
        # Validation builds an error for each wrong item, which for millions takes gigabytes.
        for name, value in loaded.items():
            if isinstance(value, list | dict) and len(value) > _MAX_ITEMS:
                raise ValueError(f"{name[:50]} has more than {_MAX_ITEMS:,} items")
        for attempt in loaded.get("attempts", ()):
            attempt.pop("flags", None)
        result = TypeAdapter(Result).validate_python(loaded | _NOT_STORED)
        for name in ("charm_path", "suite", "head"):
            if not getattr(result, name).isprintable():
                raise ValueError(f"{name} holds a control character")
        env_name(result.env, result.collection)
        return result
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, AttributeError, TypeError, RecursionError, SetupError) as error:
        reason = str(error)
    raise Refused(f"{source} is not a parrot report: {reason}")
