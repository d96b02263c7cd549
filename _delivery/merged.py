"""Close the fix PR of a branch that has been merged.

When a merged branch is deleted, the forge re-aims the open PRs into it at that branch's own base.
Nothing can turn that off, so a fix PR must not outlive the PR that it serves.
"""

from contextlib import suppress
from urllib.parse import quote

from parrot._base.console import say
from parrot._delivery.branch_state import BranchState
from parrot._delivery.context import FIX_BRANCH, Target
from parrot._delivery.feedback import offer_of
from parrot._delivery.forges.forge import DeliveryError, Json, head_repository
from parrot._delivery.forges.pull_text import WITHDRAWN
from parrot._delivery.remote import PushRejected
from parrot._delivery.stack import read_stack


def close_if_merged(branch_state: BranchState) -> bool:
    """If the branch's PR has been merged or closed, close its fix PR and return True."""
    if not branch_state.has_a_fix_branch or not _is_finished(branch_state):
        return False
    for pull in filter(offer_of, branch_state.fix_pulls("open")):
        _close(branch_state, pull)
    return True


def close_reaimed_pulls(branch_state: BranchState) -> None:
    """Close every fix PR that a merge has re-aimed while no job was there to see it.

    Errors of the forge are ignored, since this is not the job's own work and the next one retries.
    """
    with suppress(DeliveryError):
        for pull in list(branch_state.forge.pages("pulls", state="open")):
            if _is_reaimed(branch_state, pull):
                _close(branch_state, pull)


def _is_finished(branch_state: BranchState) -> bool:
    forge, target = branch_state.forge, branch_state.target
    if target.pr:
        has_ended = forge.call("GET", f"pulls/{target.pr}")["state"] == "closed"
    else:  # the run is for a push
        closed = forge.pulls(target.branch, "closed")
        has_ended = any(p.get("merged_at") and p["head"]["sha"] == target.head for p in closed)
    if not has_ended or forge.pulls(target.branch):
        return False
    # The default branch and protected ones are merged into others, and live on.
    branch = forge.find(f"branches/{quote(target.branch)}") or {}
    return not branch.get("protected") and target.branch != forge.call("GET", "")["default_branch"]


def _is_reaimed(branch_state: BranchState, pull: Json) -> bool:
    """Return False for a PR that a person has opened, reopened, or re-aimed before any merge."""
    forge, host, branch = branch_state.forge, branch_state.target.host, pull["head"]["ref"]
    if (
        not FIX_BRANCH.fullmatch(branch)
        or branch == Target(host, "", pull["base"]["ref"]).fix_branch
        or head_repository(pull).lower() != host.repository.lower()
        or not (offer_of(pull) and forge.is_own(pull))
    ):
        return False
    source = offer_of(pull).get("source")
    if isinstance(source, int):
        return bool(forge.call("GET", f"pulls/{source}").get("merged_at"))
    names = (ref.removeprefix("refs/heads/") for ref in branch_state.remote.refs("refs/heads/*"))
    return all(Target(host, "", name).fix_branch != branch for name in names)


def _close(branch_state: BranchState, pull: Json) -> None:
    """Close a fix PR, and delete its branch unless a person has committed to it."""
    branch, why = pull["head"]["ref"], "the pull request that it was for has been merged or closed"
    body = f"{pull['body']}\n\n**Parrot closed this: {why}.**\n{WITHDRAWN}"
    branch_state.forge.edit_pull(pull, {"state": "closed", "body": body})
    say(f"closed {pull['html_url']}: {why}")
    stack = read_stack(branch_state.remote, branch, branch_state.target.head)
    if not stack.has_a_persons_commit:
        with suppress(PushRejected):
            branch_state.remote.push("", f"refs/heads/{branch}", replacing=stack.tip)
