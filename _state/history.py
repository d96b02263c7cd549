"""What has happened so far in the healing of one check."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._checks.reruns import Rerun
from parrot._report.result import Attempt, Effect
from parrot._workspace.checkpoints import Tree
from parrot._workspace.edits import Edit


@dataclass(frozen=True)
class Proof:
    """What the experiments showed about a fix and the tests."""

    line: str = ""
    """For the list of what was verified."""
    flags: tuple[str, ...] = ()
    changed_expectations: tuple[str, ...] = ()
    """The files in which the fix changes what the tests expect."""
    rejection: str = ""


@dataclass(frozen=True)
class GreenVersion:
    """A test at the last commit at which it passed."""

    commit: str
    notices_broken_code: bool


@dataclass(frozen=True)
class Verdict:
    """What review made of a tree."""

    tree: Tree
    rejection: str = ""
    failure: Failure | None = None
    is_progress: bool = False
    verified: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """The envs that were not cross-checked, each with the reason."""
    output: str = ""
    """What the check printed when it passed."""
    proof: Proof | None = None
    refused_by: Literal["", "gate", "env"] = ""
    """Where the rejection comes from, if leaving out some of the edits may answer it."""

    @property
    def is_green(self) -> bool:
        return not self.rejection and self.failure is None


@dataclass(frozen=True)
class Checkpoint:
    """A tree that healing went on from."""

    tree: Tree
    failure: Failure | None
    """None once the check is green."""
    made_by: Attempt | None = None
    """None for the origin."""
    proof: Proof | None = None


@dataclass
class History:
    checkpoints: list[Checkpoint]
    attempts: list[Attempt] = field(default_factory=list)
    success: Verdict | None = None
    baselines: dict[str, Rerun] = field(default_factory=dict)
    """How the charm's other envs fare on the tree as it was found."""
    first_check_edits: Tree | None = None
    """That tree after one run of a check that fixes files itself."""
    left: dict[Edit, str] = field(default_factory=dict)
    """The edits that were left out of a rule's fix, each with the reason."""
    refused: dict[tuple[str, str, str], str] = field(default_factory=dict)
    """The keys of those that no rule may make again, each with the reason."""
    partial_verdicts: dict[Tree, Verdict] = field(default_factory=dict)
    """What the charm's other envs made of fixes that leave the check red."""
    whole_logs: dict[Tree, Log] = field(default_factory=dict)
    """Of runs of the tests that did not stop at the first failure."""
    green_versions: dict[str, GreenVersion | None] = field(default_factory=dict)
    """For each test that has been looked for."""
    as_tested: Failure | None = None
    """The first run's failure, if other checks' fixes have since changed it."""
    gave_up: bool = False
    """An LLM had its full turn, and the check is not green."""
    llm_has_failed: bool = False

    @classmethod
    def starting_at(cls, tree: Tree, failure: Failure) -> Self:
        return cls([Checkpoint(tree, failure)])

    @property
    def tree(self) -> Tree:
        """The tree as it was found, plus the work that was kept."""
        return self.checkpoints[-1].tree

    @property
    def failures(self) -> list[Failure]:
        """From the first, through those that it was hiding."""
        return [each.failure for each in self.checkpoints if each.failure]

    @property
    def failure(self) -> Failure:
        return self.failures[-1]

    @property
    def contributions(self) -> list[Attempt]:
        """The attempts whose edits are in the tree."""
        pairs = zip(self.checkpoints, self.checkpoints[1:], strict=False)
        return [new.made_by for old, new in pairs if new.made_by and new.tree != old.tree]

    def before_llm(self) -> Self | None:
        """The history up to where an LLM's kept work began, if there is any."""
        for index, each in enumerate(self.checkpoints):
            if each.made_by and each.made_by.by_llm:
                return replace(self, checkpoints=self.checkpoints[:index], success=None)
        return None

    def record(self, attempt: Attempt, verdict: Verdict) -> None:
        """Add a judged attempt, and keep its work if that is green or further on."""
        if verdict.is_green:
            attempt, self.success = replace(attempt, result=Effect.GREEN), verdict
        elif verdict.is_progress:
            attempt = replace(attempt, result=Effect.PROGRESS)
        elif verdict.rejection:
            attempt = replace(attempt, result=Effect.REJECTED, detail=verdict.rejection)
        else:
            assert verdict.failure
            log = verdict.failure.log
            clues = (*map(str, log.diagnostics), *log.error_lines, log.failed_command)
            attempt = replace(attempt, result=Effect.RED, detail=clues[0])
        self.attempts.append(attempt)
        if attempt.result in (Effect.GREEN, Effect.PROGRESS):
            self.checkpoints.append(
                Checkpoint(verdict.tree, verdict.failure, attempt, verdict.proof)
            )
