"""Retire what an earlier parrot opened: a fix PR and a comment for each check."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from parrot._base.charm import slug
from parrot._delivery.context import Target
from parrot._delivery.forges.forge import Forge
from parrot._delivery.remote import PushRejected, Remote
from parrot._report.names import CheckName, digest
from parrot._workspace.change import Fix
from parrot._workspace.fix import difference
from parrot._workspace.identity import is_sealed


def old_marker(name: CheckName) -> str:
    return f"<!-- parrot:{name.key} -->"


def old_branch(target: Target, name: CheckName) -> str:
    variant = name.variant.removesuffix(".py")
    words = slug(f"{slug(target.branch)[:40]} {name.charm[:40]} {variant[:40]}")
    ending = digest(target.branch, name.charm_path, name.collection, name.variant)
    return f"parrot-fix-{words}-{name.collection}-{ending}"


def old_fix(remote: Remote, target: Target, name: CheckName) -> Fix:
    """What the check's own fix branch holds, unless a person has touched it."""
    if target.fork or not (tip := remote.tip(old_branch(target, name))):
        return ()
    parent = _parent_if_untouched(remote, tip)
    return difference(remote.repo, remote.fetch(parent), tip) if parent else ()


def close_old_pulls(
    remote: Remote, forge: Forge, target: Target, successors: Mapping[CheckName, str]
) -> Iterator[str]:
    """Yields a line for each. A check's successor is the URL of its new fix, or empty."""
    listed = remote.refs("refs/heads/parrot-fix-*") if successors and not target.fork else {}
    for name, successor in successors.items():
        branch = old_branch(target, name)
        if not (tip := listed.get(f"refs/heads/{branch}")):
            continue
        for pull in forge.pulls(branch):
            if not _parent_if_untouched(remote, tip):
                yield f"left {pull['html_url']} open: it holds a person's commit"
                continue
            why = f"replaced by {successor}" if successor else "no longer needed"
            body = f"**Parrot closed this: it is {why}.**\n\n{(pull.get('body') or '')[:60_000]}"
            forge.call("PATCH", f"pulls/{pull['number']}", {"state": "closed", "body": body})
            with suppress(PushRejected):
                remote.push("", f"refs/heads/{branch}", replacing=tip)
            yield f"closed {pull['html_url']}, which is {why}"


def _parent_if_untouched(remote: Remote, tip: str) -> str:
    text = remote.repo.commit_text(remote.fetch(tip))
    parent = " ".join(text.parents)
    return parent if is_sealed(text.message, text.tree, parent) else ""
