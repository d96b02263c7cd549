"""What stays the same throughout the healing of one check."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from parrot._base.errors import ParrotError
from parrot._base.settings import Collection, Deliver, Options, Settings, under_actions, variant
from parrot._checks.check import Check
from parrot._checks.checker import Role
from parrot._checks.checkers import BY_NAME
from parrot._checks.confinement import Confinement
from parrot._checks.env_kinds import format_commands
from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._checks.reruns import Reruns
from parrot._checks.toolchain import Toolchain
from parrot._delivery.branch_state import BranchState
from parrot._delivery.context import Target, read_target
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.pending_comment import PendingComment
from parrot._delivery.remote import Remote, local_target
from parrot._gate import Policy
from parrot._gate.charm_settings import require_effective_settings, require_known_envs
from parrot._gate.site import Site
from parrot._juju.live_check import LiveCheck
from parrot._juju.live_site import LiveSite
from parrot._pipeline.conclude import unhealed
from parrot._pipeline.early_word import EarlyWord
from parrot._pipeline.first_run import FirstRun
from parrot._report.names import CheckName
from parrot._rules.library import Library, Rule
from parrot._rules.search import Index
from parrot._state.base_branch import (
    commits_before_the_change,
    tips_for_a_pull_request,
    tips_of_the_default_branch,
)
from parrot._state.charm_libraries import unfetched
from parrot._state.memory import Memory, Part, PriorFixes
from parrot._state.notes import Notes
from parrot._theow.engine import Engine
from parrot._workspace.checkpoints import Tree
from parrot._workspace.repo import Repo
from parrot._workspace.start import Start
from parrot._workspace.workspace import Workspace


@dataclass(frozen=True)
class Run:
    first: FirstRun
    settings: Settings
    workspace: Workspace
    reruns: Reruns
    policy: Policy
    library: Library
    index: Index
    target: Target | None
    """The branch and commit that a fix is for, if it is to go to a forge."""
    notes: Notes
    branch_state: BranchState | None
    """What the forge holds for the target."""
    early_word: EarlyWord
    confinement: Confinement
    memory: Memory = field(default_factory=Memory)
    prior_fixes: PriorFixes = field(default_factory=PriorFixes)
    is_part: bool = False
    """Of `parrot fix`, which then does the delivering."""
    is_for_the_base: bool = False
    """The target is the base of the PR that was tested."""
    _too_slow: set[str] = field(default_factory=set)
    """The rules whose regex has timed out, so that none is waited for twice."""

    @property
    def options(self) -> Options:
        return self.first.options

    @property
    def check(self) -> Check:
        return self.first.check

    @property
    def name(self) -> CheckName:
        check = self.check
        which = variant(check.collection, check.suite, check.env)
        return CheckName(self.first.charm_dir, check.charm.name, check.collection.value, which)

    @property
    def rules(self) -> list[Rule]:
        return self.library.active(self.check.collection, self.policy.settings.disable_rules)

    def rules_with(self, action: str) -> list[str]:
        """The names of the rules that have this built-in action."""
        return [
            rule.name
            for rule in self.rules
            if action in {step.action for step in rule.spec.then} - {s.name for s in rule.scripts}
        ]

    @property
    def takes_check_edits(self) -> bool:
        """Whether what the check itself rewrites may become a fix.

        Never for tests: one that rewrites its golden file has only changed what it expects.
        """
        is_test = self.check.collection in (Collection.UNIT, Collection.ITEST)
        return not is_test and bool(self.rules_with("keep_check_edits"))

    @property
    def doubtful_files(self) -> list[str]:
        """Files in the copy that the failing run may have written, for all that parrot knows."""
        start, paths = self.workspace.start, set(self.workspace.doubtful_inputs)
        if self.first.start_is_late:
            paths.update(start.checkout.root / path for path in (*start.edited, *start.staged))
            paths.update(self.workspace.uncommitted_inputs)
        return sorted(str(path) for path in paths if path.suffix != ".charm")

    @property
    def explores(self) -> bool:
        mark = self.library.registries.mark(self.check.collection)
        return self.settings.explore and mark.explorable and self.settings.agent == "builtin"

    def can_experiment(self, failure: Failure) -> bool:
        """Whether the check runs tests that need nothing but files."""
        runs_tests = self.check.collection is Collection.UNIT or failure.log.tests is not None
        return runs_tests and self.check.collection is not Collection.ITEST

    def remote(self, target: Target) -> Remote:
        """The checkout's `origin`, for fetching into and pushing from the private copy."""
        if self.branch_state:  # which has read the connection's settings already
            return self.branch_state.remote
        return Remote(self.workspace.repo, target.host, Repo(self.workspace.start.checkout.root))

    def facts(self, failure: Failure) -> dict[str, str]:
        names = {"collection": self.check.collection.value, "charm": self.check.charm.name}
        return failure.facts() | names | {"format_env": self._format_env_for(failure.log)}

    def match(self, rule: Rule, facts: dict[str, str]) -> dict[str, str] | None:
        """The rule's captures, if its conditions hold."""
        if rule.name in self._too_slow:
            return None
        try:
            captures = rule.spec.match(facts)
        except TimeoutError:
            self._too_slow.add(rule.name)
            self.notes.add(f"skipped {rule.path}: its regex takes too long on this log")
            return None
        return captures if isinstance(captures, dict) else None

    def _format_env_for(self, log: Log) -> str:
        """Its name, if a formatter might mend this failure and it has one that the check lacks."""
        if not log.red_commands or log.tests:
            return ""
        if log.checkers and not any(map(_may_be_about_format, log.checkers)):
            return ""
        toolchain = self.reruns.toolchain
        known = {each.checker for each in toolchain.check_commands} - {None}
        new = (each for each in format_commands(toolchain.envs) if each.checker not in known)
        return next((command.env for command in new), "")

    def bases(self) -> list[str]:
        """The commits at which the branch that this work is for stands."""
        start, target = self.workspace.start, self.target
        if target and self.is_for_the_base:
            return [target.head]
        if target and target.base:
            return tips_for_a_pull_request(start, target, self.remote(target))
        return tips_of_the_default_branch(start)

    def earlier_commits(self) -> list[str]:
        target = None if self.is_for_the_base else self.target
        remote = self.remote(self.target) if self.target else None
        commits = commits_before_the_change(self.workspace.start, target, remote)
        repo = self.workspace.repo
        return [each for each in commits if repo.maybe("cat-file", "-e", each) is not None]

    def is_transient(self, failure: Failure) -> bool:
        """Whether a rule would answer it with nothing but a retry."""
        facts = self.facts(failure)
        retries = (r for r in self.rules if [step.action for step in r.spec.then] == ["retry"])
        return any(self.match(rule, facts) is not None for rule in retries)

    def is_of_the_set_up(self, failure: Failure) -> bool:
        """Whether the check lacks something that is installed or fetched before it runs."""
        is_denied = bool(self.confinement.denials(failure.log))
        return failure.log.is_of_the_set_up or is_denied or bool(self.unfetched_libraries(failure))

    def confine(self, tree: Tree, failure: Failure) -> str:
        """Confine all that runs from now on, or return why that cannot be done.

        The tree holds no LLM's edit, and `failure` is how the check fared on it unconfined.
        """
        if obstacle := self.confinement.begin(tree, {self.check.env: failure.log}):
            self.notes.add(f"No LLM was asked, and no LLM's code was run: {obstacle}.")
        return obstacle

    def unfetched_libraries(self, failure: Failure) -> list[str]:
        return unfetched(self.workspace.charm_path, failure.log.output)

    def site(self, checkpoint: Tree, failure: Failure, earlier_tries: int = 0) -> Site:
        """The view of the charm for one attempt."""
        site = Site(
            workspace=self.workspace,
            policy=self.policy,
            toolchain=self.reruns.toolchain,
            log=failure.log,
            checkpoint=checkpoint,
            extra_folders=[path.resolve() for path in self.options.extra_index],
            bases=self.bases,
            earlier_commits=self.earlier_commits,
            confine=lambda: self.confinement.begin(checkpoint, {self.check.env: failure.log}),
            backoff=self.settings.backoff * 2 ** min(earlier_tries, 4),
        )
        if isinstance(self.check, LiveCheck):
            return LiveSite(**vars(site), check=self.check, reruns=self.reruns)
        return site


def _may_be_about_format(name: str) -> bool:
    checker = BY_NAME[name]
    return checker.role in (Role.LINT, Role.WRAPPER) and not checker.checks_spelling


def open_run(
    first: FirstRun,
    copy: tuple[Workspace, Toolchain],
    notes: Notes,
    engine: Engine,
    failure: Failure,
    part: Part | None = None,
) -> Run:
    """Raises ParrotError where parrot must not heal."""
    (workspace, toolchain), check = copy, first.check
    settings = engine.settings(first.environ)

    def read(name: str) -> bytes | None:
        path = workspace.charm_path / name
        return path.read_bytes() if path.is_file() else None

    policy = Policy.read(first.charm_dir, check.charm.name, read, notes.redact)
    deliver = first.options.deliver
    target = part.target if part else find_target(workspace.start, deliver, first.environ, notes)
    if target and target.is_fix_branch:
        raise ParrotError("this is parrot's own fix branch, which it does not heal")
    library = Library.load(settings.home, engine.registries)
    for problem in library.problems:
        notes.add(f"warning: skipped {problem}")
    root = workspace.start.checkout.root
    require_effective_settings(root / first.charm_dir, root, library.rules)
    if policy.settings.cross_check:
        require_known_envs(policy.settings.cross_check, toolchain.envs)
    for name in set(policy.settings.disable_rules) - library.rules.keys():
        notes.add(f"warning: [tool.parrot] disables {name}, which is not a rule")
    # A rerun may take far longer than a first run that failed early, but not for ever.
    first_seconds = first.finished.seconds if first.finished else 0
    timeout = settings.check_timeout or max(check.patience, 10 * first_seconds)
    reruns = Reruns(check, workspace, toolchain, timeout, notes.redact, notes.output.log)
    branch_state = None
    if target and deliver is not Deliver.LOCAL:
        remote = Remote(workspace.repo, target.host, Repo(workspace.start.checkout.root))
        branch_state = BranchState(
            remote, target, workspace.scratch / "ledger", first.options.signing
        )
    pending_comment = (
        PendingComment(branch_state, notes.redact)
        if branch_state and deliver.is_to_a_forge
        else None
    )
    word = EarlyWord(pending_comment, unhealed(first, failure), workspace.start.time_ns)
    index = Index(library, settings.embedder, settings.environ)
    confinement = Confinement(reruns, first.environ, policy.settings.cross_check)
    run = Run(
        first,
        settings,
        workspace,
        reruns,
        policy,
        library,
        index,
        target,
        notes,
        branch_state,
        word,
        confinement,
    )
    return replace(run, prior_fixes=part.prior_fixes, is_part=True) if part else run


def find_target(
    start: Start, deliver: Deliver, environ: Mapping[str, str], notes: Notes
) -> Target | None:
    try:
        if under_actions(environ) or (deliver.is_to_a_forge and "GITHUB_EVENT_PATH" in environ):
            return read_target(environ)
        if deliver.is_to_a_forge:
            return local_target(start, environ)
    except DeliveryError as error:
        if deliver is not Deliver.LOCAL:
            notes.fail(str(error))
    return None
