"""Read a run's Memory and Footing from the forge. What cannot be had is done without."""

from contextlib import suppress
from dataclasses import replace

from parrot._base.errors import ParrotError
from parrot._base.settings import Collection, Deliver
from parrot._checks.failure import Failure
from parrot._delivery.board import Board
from parrot._delivery.delivery import veto
from parrot._delivery.ledger import Entry, Recollection
from parrot._delivery.legacy import old_fix
from parrot._delivery.names import CheckName, digest, findings
from parrot._delivery.report import Attempt
from parrot._delivery.wishes import Wishes
from parrot._steps.conclude import unhealed
from parrot._steps.memory import EARLIER_FIX, EarlierFix, Footing, Memory
from parrot._steps.orders import Orders, read_orders
from parrot._steps.run import Run
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, difference

DOCUMENTS = (".md", ".rst")


def with_memory(run: Run, failure: Failure) -> Run:
    if not (board := run.board):
        return run
    result = unhealed(run.first, failure)
    name, found = result.name, findings(result.diagnostics)
    orders = read_orders(run.settings.environ)
    wishes, entry = _wishes(run, board, orders), _entry(board, name)
    from_the_queue = (orders.note,) if orders and orders.note else ()
    known = entry.recollection if entry else Recollection()
    is_new = wishes.digest not in ("", known.guidance)
    question = _question(run, [*found, *from_the_queue], wishes)
    memory = Memory(
        veto=veto(wishes, result),
        fixes=() if is_new or from_the_queue else _earlier_fixes(board, name, entry),
        guidance=(*wishes.guidance, *from_the_queue),
        guidance_digest=wishes.digest,
        has_new_guidance=is_new,
        was_refused=wishes.refusal_of(name.key, found) is not None,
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


def _wishes(run: Run, board: Board, orders: Orders | None) -> Wishes:
    """Delivery asks again, and fails if it cannot."""
    if orders:
        return orders.wishes.get(board.target.branch, Wishes())
    if run.options.deliver is Deliver.PATCH and not board.target.host.token:
        return Wishes()
    try:
        return board.wishes(board.fix_pulls("open", "closed"))
    except ParrotError as error:
        if run.options.deliver is Deliver.PATCH:
            run.notes.add(
                "warning: /parrot comments were not read, for which the job needs "
                f"`pull-requests: read`: {str(error).rpartition('; ')[0] or error}"
            )
        return Wishes()


def _entry(board: Board, name: CheckName) -> Entry | None:
    with suppress(ParrotError):
        return board.ledger.read().get(name.key)
    return None


def _earlier_fixes(board: Board, name: CheckName, entry: Entry | None) -> tuple[EarlierFix, ...]:
    attempt = Attempt(EARLIER_FIX, by_llm=True)
    with suppress(ParrotError):
        if entry:
            fix, known = board.ledger.fix_of(name.key), entry.recollection
            attempt = replace(
                attempt,
                flags=tuple(known.flags),
                last_words=known.last_words,
                stands_for=tuple(known.rules),
            )
        else:
            fix = old_fix(board.remote, board.target, name)
        return (EarlierFix(fix, attempt),) if fix else ()
    return ()


def _question(run: Run, found: list[str], wishes: Wishes) -> str:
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
    return digest(who, wishes.digest, *found, *code)


def on_the_fix_branch(run: Run, failure: Failure, *, after_a_race: bool) -> Run:
    """Stand on what the branch holds, so that this check's commit fits on top of it."""
    footing, board = run.footing, run.board
    shares_a_branch = after_a_race or run.options.deliver is Deliver.PR
    # A blip must stay flaky, and not be credited to another check's fix.
    if board and board.has_a_fix_branch and shares_a_branch and not run.is_part:
        with suppress(ParrotError):
            stack, key = board.stack(), run.name.key
            if not stack.is_empty and not run.is_transient(failure):
                stack = board.stack(board.fix_pulls("open", "closed"))
                stack = stack.without([key]) if after_a_race else stack.before(key)
                held = stack.fix
                footing = Footing(held, held, stack.has_llm_code)
    if footing.by_llm and run.confine(run.workspace.as_found, failure):
        footing = Footing()
    return replace(
        run, footing=replace(footing, tested=run.workspace.build_on(_edits(run, footing)))
    )


def _edits(run: Run, footing: Footing) -> Fix:
    if not run.is_for_the_base or not run.target:
        return footing.tested
    workspace = run.workspace
    wanted = applied(workspace.repo, footing.on_head, run.target.head)
    return difference(workspace.repo, workspace.tree_as_tested(), wanted, run.policy.charm_dir)
