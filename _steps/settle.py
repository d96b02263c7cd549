"""When recovery is over: name the outcome, and hand the fix over."""

from parrot._base.errors import ParrotError
from parrot._base.settings import Deliver
from parrot._delivery.context import Target
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.forms.pr import Delivery
from parrot._delivery.remote import Remote
from parrot._delivery.report import Outcome, summarise
from parrot._gate import judge
from parrot._steps.review import review_on_head, review_partial
from parrot._steps.run import Run
from parrot._workspace.fix import MAX_PATCH_BYTES, Fix, as_committed, moved_to, to_patch


def settle(run: Run) -> Fix:
    """Fill in the report, and return the fix that may be delivered."""
    report, workspace = run.report, run.workspace
    workspace.restore(run.tree)  # theow's loop can end without a teardown
    report.diagnostics = list(
        dict.fromkeys(d for each in run.failures for d in each.log.diagnostics)
    )
    if run.tree == workspace.origin:
        if run.success:
            report.outcome, report.verified = Outcome.FLAKY, list(run.success.verified)
            report.rules = [run.attempt.rule]
            if run.check.live:
                run.note(
                    f"The retry reused the deployed model {run.check.live.name}, "
                    "and so skipped its set-up."
                )
        return ()
    fix = as_committed(workspace.repo, run.fix_since(workspace.origin))
    verdict = run.success or review_partial(run, fix)
    if len(to_patch(workspace.repo, fix)) > MAX_PATCH_BYTES:
        run.note(f"The fix was dropped: its patch is over {MAX_PATCH_BYTES // 2**20} MiB.")
        return ()
    if verdict.rejection or not fix:
        run.note(f"The fix was dropped: {verdict.rejection or 'git would commit none of it'}")
        return ()
    report.outcome = Outcome.HEALED if run.success else Outcome.PARTIAL
    report.verified = list(verdict.verified)
    steps = [step.attempt for step in run.steps if step.after != step.before]
    report.rules = list(dict.fromkeys(attempt.rule for attempt in steps))
    flags = [*(flag for attempt in steps for flag in attempt.flags), *judge(fix, run.policy).flags]
    report.flags = list(dict.fromkeys(map(run.redact, flags)))
    if not run.success:
        report.remaining = list(run.failure.log.diagnostics)
        run.case.show(run.failure)
    if run.options.deliver is Deliver.LOCAL or run.case.target is None:
        return fix
    try:
        return _for_the_head(run, fix, run.case.target)
    except (ParrotError, OSError) as error:
        run.case.problem = run.redact(f"the fix could not be verified on the head: {error}")
        report.outcome, report.patch_is_private = Outcome.PARTIAL, True
        return fix


def _for_the_head(run: Run, fix: Fix, target: Target) -> Fix:
    """What was tested is usually a merge commit, and may hold uncommitted work."""
    report, repo = run.report, run.workspace.repo
    Remote(repo, target.host).fetch(target.head)
    run.workspace.restore(run.workspace.origin)
    trees = repo("rev-parse", "HEAD^{tree}", f"{target.head}^{{tree}}").split()
    if trees[0] == trees[1] and run.workspace.is_clean():
        return fix
    moved, left_out = moved_to(repo, fix, target.head)
    if left_out:
        run.note(
            f"The edits to {', '.join(left_out[:10])} are to lines that the head does not have. "
            "They come from the base branch or from uncommitted work, and need fixing there."
        )
    if not moved:
        report.outcome, report.patch_is_private = Outcome.PARTIAL, True
        return fix
    if run.success:
        verdict = review_on_head(run, moved, target.head)
        if verdict.is_green:
            report.verified += verdict.verified
        else:
            report.outcome = Outcome.PARTIAL
            report.remaining = list(verdict.failure.log.diagnostics) if verdict.failure else []
            why = verdict.rejection or "the check is still red there"
            run.note(f"The fix heals the tested tree, but not the head, {target.head[:12]}: {why}")
    return moved


def deliver(run: Run, fix: Fix) -> Delivery | None:
    """The patch is saved before anything is sent, so no failure to send can lose it."""
    case, report, repo = run.case, run.report, run.workspace.repo
    if fix:
        report.files = summarise(fix)
        patch = to_patch(repo, fix)
        case.output.write("fix.patch", patch)
        case.patch = patch
        if run.options.deliver is Deliver.LOCAL:
            run.workspace.leave = run.tree
    case.save()
    if run.options.deliver is not Deliver.PR or report.outcome is Outcome.FLAKY:
        return None
    if case.target is None or case.problem:
        return None
    delivery = Delivery(repo, case.target, report, fix, run.redact)
    try:
        delivery.send()
    except DeliveryError as error:
        case.problem = run.redact(str(error))
    return delivery
