"""Retire what an earlier parrot opened: a fix PR and a comment for each check."""

from parrot._base.charm import slug
from parrot._delivery.context import Target
from parrot._delivery.remote import Remote
from parrot._report.names import CheckName, digest
from parrot._workspace.change import Fix
from parrot._workspace.fix import difference
from parrot._workspace.identity import is_sealed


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


def _parent_if_untouched(remote: Remote, tip: str) -> str:
    text = remote.repo.commit_text(remote.fetch(tip))
    parent = " ".join(text.parents)
    return parent if is_sealed(text.message, text.tree, parent) else ""
