"""Which commit a workflow's event is about, and whether a checkout holds it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from parrot._base.errors import SetupError
from parrot._delivery.context import Host, Target, pull_of_run, read_event, read_target
from parrot._delivery.forges.forge import Json
from parrot._delivery.remote import Remote
from parrot._workspace.checkout import Checkout
from parrot._workspace.repo import Repo, empty_repo


def ref_to_check_out(environ: Mapping[str, str]) -> str:
    """Return what the run behind a `workflow_run` event tested: a commit, or a PR's merge."""
    if not (run := read_event(environ).get("workflow_run")):
        raise SetupError("only a workflow_run event has an earlier run to locate")
    pull = _require_worth_running(run, Host.from_environment(environ))
    if pull and pull.get("mergeable") is not False:
        return f"refs/pull/{pull['number']}/merge"
    return run["head_sha"]


def require_tested(checkout: Checkout, head: str, environ: Mapping[str, str]) -> None:
    """Raise an error unless `head`, the checkout's commit, is the event's or its PR's merge."""
    run = read_event(environ).get("workflow_run")
    if run:
        _require_worth_running(run, Host.from_environment(environ))
    target = read_target(environ)
    failed = run["head_sha"] if run else target.head
    if head == failed or (target.pr and _is_the_merge(checkout, head, target)):
        return
    remedy = "check that commit out; to heal another in place, use --deliver local"
    if run:
        remedy = "check out the `ref` of the action's mode locate, as `parrot init` now does"
    raise SetupError(
        f"nothing was run: {checkout.root} is at {head[:12]}, which is neither the commit that "
        f"this run is for, {failed[:12]}, nor its merge with the base; {remedy}"
    )


def _require_worth_running(run: Json, host: Host) -> Json | None:
    """Refuse a fork's run, and one that a push has overtaken. Return its PR, if it has one."""
    source = (run.get("head_repository") or {}).get("full_name") or "a deleted fork"
    if source.lower() != host.repository.lower():
        raise SetupError(
            f"nothing was run: that run is for {source}, and a workflow_run job must not run a "
            "fork's code; heal it under pull_request, and only publish from here"
        )
    pull = pull_of_run(host, run)
    if pull and pull["head"]["sha"] != run["head_sha"]:
        raise SetupError(
            f"nothing was run: pull request {pull['number']} has moved on from "
            f"{run['head_sha'][:12]}, and the run for the newer commit replaces this one"
        )
    return pull


def _is_the_merge(checkout: Checkout, commit: str, target: Target) -> bool:
    """Return whether a commit merges the PR's head with a commit of its base, and does no more."""
    local = Repo(checkout.root)
    text = local.commit_text(commit)
    others = [parent for parent in text.parents if parent != target.head]
    if len(text.parents) != 2 or len(others) != 1:
        return False
    with tempfile.TemporaryDirectory(prefix="parrot-merge-") as folder:
        repo = empty_repo(Path(folder), commit)
        remote = Remote(repo, target.host, local)
        if commit in remote.refs(f"refs/pull/{target.pr}/merge").values():
            return True
        # The forge makes that ref again when the base moves, and a workflow may merge by itself.
        base = remote.fetch(remote.tip(target.base_branch) or target.base)
        if repo.maybe("merge-base", "--is-ancestor", others[0], base) is None:
            return False
        merged = repo.maybe("merge-tree", "--write-tree", others[0], remote.fetch(target.head))
        return merged == text.tree
