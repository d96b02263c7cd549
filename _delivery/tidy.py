"""After a green run, retire the fix PR and the comment of an earlier red one.

Only the standard library is used, so that the action can do this with nothing installed.
"""

from parrot._delivery.context import Target, comment_marker
from parrot._delivery.forges.forge import Forge, Json
from parrot._workspace.identity import EMAIL, is_sealed


def tidy(target: Target, charm_path: str, charm: str, collection: str, variant: str) -> list[str]:
    """Returns a line for each thing that was done."""
    forge = target.host.connect()
    if not target.branch or target.is_fix_branch:
        return []
    if target.pr:
        now = forge.call("GET", f"pulls/{target.pr}")["head"]["sha"]
    else:
        now = forge.branch_tip(target.branch)
    if now != target.head:
        return ["left everything as it is: this run was not for the newest commit"]
    done = []
    branch = target.fix_branch(charm_path, charm, collection, variant)
    for pull in [] if target.fork else forge.pulls(branch):
        if _is_untouched(forge, pull, target.host.is_gitea):
            forge.call("PATCH", f"pulls/{pull['number']}", {"state": "closed"})
            forge.delete_branch(branch)
            done.append(f"closed {pull['html_url']}, which is no longer needed")
        else:
            done.append(f"left {pull['html_url']} open: it holds a person's commit")
    body = f"### Resolved\n\n{collection} passes for `{charm}` again."
    marker = comment_marker(charm_path, collection, variant)
    if target.pr and forge.upsert_comment(target.pr, target.head, marker, body, create=False):
        done.append("marked the comment as resolved")
    return done


def _is_untouched(forge: Forge, pull: Json, is_gitea: bool) -> bool:
    commit = forge.call("GET", f"git/commits/{pull['head']['sha']}")
    parents = " ".join(parent["sha"] for parent in commit["parents"])
    if not is_gitea:
        return is_sealed(commit["message"], commit["tree"]["sha"], parents)
    # Gitea reports the commit's own id as its tree's, so an amend shows in the committer instead.
    details = commit["commit"]
    tree = details["message"].split()[-2:][0]
    return is_sealed(details["message"], tree, parents) and details["committer"]["email"] == EMAIL
