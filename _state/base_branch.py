"""Where the work under test branched from, and where that branch stands now."""

from contextlib import suppress

from parrot._delivery.context import Target
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.remote import Remote
from parrot._workspace.repo import Repo
from parrot._workspace.start import Start

_LATEST = 4


def base_of_the_change(start: Start, target: Target | None) -> str:
    repo, head = Repo(start.checkout.root), start.head
    parents = repo.commit_text(head).parents
    parent = parents[0] if parents else head
    if target is None:
        fork_point = repo.maybe("merge-base", head, "origin/HEAD")
        return fork_point if fork_point and fork_point != head else parent
    if target.pr and target.head not in parents:
        return repo.maybe("merge-base", head, target.base) or target.base or parent
    return parent


def commits_before_the_change(
    start: Start, target: Target | None, remote: Remote | None
) -> list[str]:
    """Where it began, then its latest commits, since it may rename what it has itself added."""
    found = [target.before] if target and target.before else []
    found.append(base_of_the_change(start, target))
    tip = target.head if target else start.head
    if not target:  # with no remote, there may still be a local main
        repo, tips = Repo(start.checkout.root), tips_of_the_default_branch(start)
        fork_point = repo.maybe("merge-base", tip, tips[0])
        found = [fork_point, *found] if fork_point and fork_point != tip else found
    history = remote.repo if remote else Repo(start.checkout.root)
    if remote:
        with suppress(DeliveryError):
            for commit in reversed(found):
                remote.fetch(commit)
            remote.fetch_history(tip, min(target.commits, _LATEST) if target else 0)
    flags = ["--first-parent", f"--max-count={_LATEST + 1}"]
    found += (history.maybe("rev-list", *flags, tip, f"^{found[0]}") or "").split()
    return list(dict.fromkeys(found))


def tips_for_a_pull_request(start: Start, target: Target, remote: Remote) -> list[str]:
    """The event's base can be older than the one that the checkout was merged with."""
    found = [start.refs[ref] for ref in _refs(start, target.base_branch)]
    for commit in dict.fromkeys([base_of_the_change(start, target), target.base]):
        with suppress(DeliveryError):
            found.append(remote.fetch(commit))
    return found


def tips_of_the_default_branch(start: Start) -> list[str]:
    """With no such branch, the work is taken to be on it."""
    return [start.refs[ref] for ref in default_branch_refs(start)] or [start.head]


def default_branch_refs(start: Start) -> list[str]:
    default = start.refs.get("refs/remotes/origin/HEAD", "").rpartition("origin/")[2]
    names = [default] if default else ["main", "master"]
    return [ref for name in names for ref in _refs(start, name)]


def _refs(start: Start, branch: str) -> list[str]:
    refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
    return [ref for ref in refs if ref in start.refs]
