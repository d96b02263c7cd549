"""The state of one red run, handed to everything that works on it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.errors import ParrotError
from parrot._base.process import Finished
from parrot._base.redact import Redactor
from parrot._base.settings import Deliver, Environment, Options, under_actions
from parrot._checks.check import Check
from parrot._checks.log import Log, read_run
from parrot._checks.toolchain import Toolchain
from parrot._delivery.context import read_target
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.output import OutputFolder
from parrot._delivery.remote import local_target
from parrot._delivery.report import Report, Tried
from parrot._gate import Policy
from parrot._gate.paths import path_refusal
from parrot._gate.site import CharmFiles
from parrot._juju.builds import Builds
from parrot._juju.evidence import Failure
from parrot._rules.library import Library, Rule
from parrot._steps.case import Case
from parrot._workspace.checkpoint import Workspace, obstacle
from parrot._workspace.fix import Fix, between
from parrot._workspace.repo import Repo
from parrot._workspace.snapshot import Snapshot, redirections


@dataclass(frozen=True)
class Verdict:
    """What review made of a tree."""

    tree: Snapshot
    rejection: str = ""
    failure: Failure | None = None
    is_progress: bool = False
    verified: tuple[str, ...] = ()
    output: str = ""
    """What the check printed when it passed."""

    @property
    def is_green(self) -> bool:
        return not self.rejection and self.failure is None


@dataclass
class Attempt:
    """One rule's turn."""

    rule: str
    record: Tried
    by_model: bool = False
    is_retry: bool = False
    flags: list[str] = field(default_factory=list)
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Step:
    """An attempt whose work was kept."""

    attempt: Attempt
    before: Snapshot
    after: Snapshot
    failure: Failure
    """What it was up against."""


@dataclass
class Run:
    case: Case
    workspace: Workspace
    policy: Policy
    toolchain: Toolchain
    library: Library
    builds: Builds | None
    check_timeout: float
    failure: Failure
    """The failure of `tree`."""
    tree: Snapshot
    """The checkpoint: the tree as it was found, plus the steps that were kept."""
    steps: list[Step] = field(default_factory=list)
    attempt: Attempt = field(default_factory=lambda: Attempt("", Tried("")))
    success: Verdict | None = None
    baselines: dict[str, Log | None] = field(default_factory=dict)
    """For other envs that were run on the tree as found: their failure, or None if they passed."""

    @property
    def options(self) -> Options:
        return self.case.options

    @property
    def environment(self) -> Environment:
        return self.case.environment

    @property
    def check(self) -> Check:
        return self.case.first.check

    @property
    def report(self) -> Report:
        return self.case.report

    @property
    def output(self) -> OutputFolder:
        return self.case.output

    @property
    def redact(self) -> Redactor:
        return self.case.redact

    @property
    def charm(self) -> Charm:
        return self.check.charm

    @property
    def files(self) -> CharmFiles:
        return CharmFiles(self.charm.path, self.workspace, self.policy, self.options.extra_index)

    @property
    def rules(self) -> list[Rule]:
        return self.library.active(self.check.collection, self.policy.settings.disable_rules)

    @property
    def failures(self) -> list[Failure]:
        """From the first, through those that it was hiding."""
        return [*(step.failure for step in self.steps), self.failure]

    @property
    def before_model(self) -> Snapshot | None:
        """The tree from which a model's work started, if any of it is in the fix."""
        earlier = next((step.before for step in self.steps if step.attempt.by_model), None)
        return self.tree if earlier is None and self.attempt.by_model else earlier

    def facts(self, failure: Failure | None = None) -> dict[str, str]:
        failure = failure or self.failure
        return failure.log.facts(str(failure.evidence)) | {
            "collection": self.check.collection.value,
            "charm": self.charm.name,
            "digest": failure.log.digest,
        }

    def fix_since(self, snapshot: Snapshot) -> Fix:
        return between(self.workspace.repo, snapshot, self.workspace.snapshot())

    def may_change(self, path: str) -> bool:
        return path_refusal(path, self.policy) is None

    def flag(self, text: str) -> None:
        self.attempt.flags.append(text)

    def note(self, text: str) -> None:
        self.case.note(text)

    def read_log(self, finished: Finished, env: str, charm_path: Path) -> Log:
        log = read_run(finished, charm_path, self.redact)
        self.output.log(f"logs/tox-{self.check.runs + self.case.other_runs}-{env}.log", log.output)
        return log


@contextmanager
def start_run(case: Case, toolchain: Toolchain) -> Iterator[Run]:
    """Raises, with nothing touched, where parrot must not heal. Restores the workspace on exit."""
    first, check = case.first, case.first.check
    checkout = first.checkout
    if (reason := obstacle(checkout)) or checkout is None:
        raise ParrotError(f"nothing was changed: {reason}")

    def read(name: str) -> bytes | None:
        return path.read_bytes() if (path := check.charm.path / name).is_file() else None

    policy = Policy.read(first.charm_dir, check.charm.name, read, case.redact)
    _find_target(case, Repo(checkout.root))
    library = Library.load(case.environment.home)
    for problem in library.problems:
        case.note(f"warning: skipped {problem}")
    for name in set(policy.settings.disable_rules) - library.rules.keys():
        case.note(f"warning: [tool.parrot] disables {name}, which is not a rule")
    live = check.live
    spare = [
        *case.output.contents,
        *redirections(),
        *filter(None, [case.options.failed_log, live and live.ci_build]),
    ]
    # A rerun may take far longer than a first run that failed early, but not for ever.
    patience = max(4 * 3600 if live else 1800, 10 * first.finished.seconds if first.finished else 0)
    with (
        tempfile.TemporaryDirectory(prefix="parrot-builds-", ignore_cleanup_errors=True) as builds,
        Workspace(checkout, map(Path.resolve, spare), first.charm_dir, case.keep) as workspace,
    ):
        yield Run(
            case=case,
            workspace=workspace,
            policy=policy,
            toolchain=toolchain,
            library=library,
            builds=Builds(live, first.charm_dir, Path(builds)) if live else None,
            check_timeout=case.environment.check_timeout or patience,
            failure=case.failure,
            tree=workspace.origin,
        )


def _find_target(case: Case, repo: Repo) -> None:
    wants_pr = case.options.deliver is Deliver.PR
    try:
        if under_actions() or (wants_pr and "GITHUB_EVENT_PATH" in os.environ):
            case.target = read_target()
        elif wants_pr:
            case.target = local_target(repo)
    except DeliveryError as error:
        if case.options.deliver is not Deliver.LOCAL:
            case.problem = str(error)
    if case.target:
        case.report.head = case.target.head
        if case.target.is_fix_branch:
            raise ParrotError("this is parrot's own fix branch, which it does not heal")
