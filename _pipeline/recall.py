"""Read a run's Memory and Footing from the forge. What cannot be had is done without."""

from contextlib import suppress
from dataclasses import replace

from parrot._base.errors import ParrotError
from parrot._base.settings import Collection, Deliver
from parrot._checks.failure import Failure
from parrot._delivery.branch_state import BranchState
from parrot._delivery.delivery import veto
from parrot._delivery.feedback import Feedback
from parrot._delivery.ledger import Entry, PriorAttempt
from parrot._delivery.legacy import old_fix
from parrot._pipeline.conclude import unhealed
from parrot._report.names import CheckName, digest, findings
from parrot._report.result import Attempt
from parrot._state.memory import EARLIER_FIX, EarlierFix, Memory, PriorFixes
from parrot._state.orders import Orders, read_orders
from parrot._state.run import Run
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, difference

DOCUMENTS = (".md", ".rst")


def with_memory(run: Run, failure: Failure) -> Run:
    if not (branch_state := run.branch_state):
        return run
    result = unhealed(run.first, failure)
    name, found = result.name, findings(result.diagnostics)
    orders = read_orders(run.settings.environ)
    feedback, entry = _feedback(run, branch_state, orders), _entry(branch_state, name)
    from_the_queue = (orders.note,) if orders and orders.note else ()
    known = entry.recollection if entry else PriorAttempt()
    is_new = feedback.digest not in ("", known.guidance)
    question = _question(run, [*found, *from_the_queue], feedback)
    memory = Memory(
        veto=veto(feedback, result),
        fixes=() if is_new or from_the_queue else _earlier_fixes(branch_state, name, entry),
        guidance=(*feedback.guidance, *from_the_queue),
        guidance_digest=feedback.digest,
        has_new_guidance=is_new,
        was_refused=feedback.refusal_of(name.key, found) is not None,
        question=question,
        has_been_asked=bool(question) and question == known.gave_up_on,
        observations=tuple(known.observations),
        is_known=entry is not None,
        is_for_a_worker=orders is not None,
    )
    if memory.has_been_asked and not memory.veto:
        run.notes.add(
            "An LLM has already tried this failure, on the same code, and is not asked again. "
            "For a new attempt, comment /parrot with your guidance, and rerun the job."
        )
    if is_new and not memory.veto and run.settings.why_not(run.settings.llm):
        run.notes.add("There is no LLM to hear the guidance, so only the rules were tried.")
    return replace(run, memory=memory)


def _feedback(run: Run, branch_state: BranchState, orders: Orders | None) -> Feedback:
    """Delivery asks again, and fails if it cannot."""
    if orders:
        return orders.feedback.get(branch_state.target.branch, Feedback())
    if run.options.deliver is Deliver.PATCH and not branch_state.target.host.token:
        return Feedback()
    try:
        return branch_state.feedback(branch_state.fix_pulls("open", "closed"))
    except ParrotError as error:
        if run.options.deliver is Deliver.PATCH:
            run.notes.add(
                "warning: /parrot comments were not read, for which the job needs "
                f"`pull-requests: read`: {str(error).rpartition('; ')[0] or error}"
            )
        return Feedback()


def _entry(branch_state: BranchState, name: CheckName) -> Entry | None:
    with suppress(ParrotError):
        return branch_state.ledger.read().get(name.key)
    return None


def _earlier_fixes(
    branch_state: BranchState, name: CheckName, entry: Entry | None
) -> tuple[EarlierFix, ...]:
    attempt = Attempt(EARLIER_FIX, by_llm=True)
    with suppress(ParrotError):
        if entry:
            fix, known = branch_state.ledger.fix_of(name.key), entry.recollection
            attempt = replace(
                attempt,
                flags=tuple(known.flags),
                last_words=known.last_words,
                stands_for=tuple(known.rules),
            )
        else:
            fix = old_fix(branch_state.remote, branch_state.target, name)
        return (EarlierFix(fix, attempt),) if fix else ()
    return ()


def _question(run: Run, found: list[str], feedback: Feedback) -> str:
    if run.check.collection is Collection.ITEST:  # where the Juju model is part of it
        return ""
    workspace, settings = run.workspace, run.settings
    files = workspace.repo.entries(workspace.as_found)
    if run.is_for_the_base and run.target:
        files = workspace.repo.entries(run.target.head, run.policy.charm_dir)
    code = (f"{path} {each.sha}" for path, each in files.items() if not path.endswith(DOCUMENTS))
    who = f"{settings.llm} {settings.llm_secondary} {run.explores}"
    if settings.agent != "builtin":
        who += f" {settings.agent}"
    return digest(who, feedback.digest, *found, *code)


def on_the_fix_branch(run: Run, failure: Failure, *, after_a_race: bool) -> Run:
    """Stand on what the branch holds, so that this check's commit fits on top of it."""
    prior_fixes, branch_state = run.prior_fixes, run.branch_state
    shares_a_branch = after_a_race or run.options.deliver is Deliver.PR
    # A blip must stay flaky, and not be credited to another check's fix.
    if branch_state and branch_state.has_a_fix_branch and shares_a_branch and not run.is_part:
        with suppress(ParrotError):
            stack, key = branch_state.stack(), run.name.key
            if not stack.is_empty and not run.is_transient(failure):
                stack = branch_state.stack(branch_state.fix_pulls("open", "closed"))
                stack = stack.without([key]) if after_a_race else stack.before(key)
                held = stack.fix
                prior_fixes = PriorFixes(held, held, stack.has_llm_code)
    if prior_fixes.by_llm and run.confine(run.workspace.as_found, failure):
        prior_fixes = PriorFixes()
    return replace(
        run,
        prior_fixes=replace(prior_fixes, tested=run.workspace.build_on(_edits(run, prior_fixes))),
    )


def _edits(run: Run, prior_fixes: PriorFixes) -> Fix:
    if not run.is_for_the_base or not run.target:
        return prior_fixes.tested
    workspace = run.workspace
    wanted = applied(workspace.repo, prior_fixes.on_head, run.target.head)
    return difference(workspace.repo, workspace.tree_as_tested(), wanted, run.policy.charm_dir)
