"""Under Actions, require the checkout to be at the commit that the workflow's event is about.

This is on the green path. The usual checkout is recognised by its HEAD alone, and the code that
asks the forge about any other is imported only when it is needed.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from parrot._base.errors import SetupError
from parrot._base.options import Deliver, under_actions
from parrot._workspace.checkout import find_checkout

# The jobs of these events have the default branch's secrets and caches, whatever they check out.
_PRIVILEGED = ("workflow_run", "pull_request_target")


def require_the_failed_commit(
    charm_paths: Iterable[Path], deliver: Deliver, environ: Mapping[str, str]
) -> None:
    """Raise an error unless each charm is checked out at the event's commit, or at its merge."""
    is_privileged = environ.get("GITHUB_EVENT_NAME") in _PRIVILEGED
    reports_on_the_event = "GITHUB_EVENT_PATH" in environ and deliver is not Deliver.LOCAL
    if not under_actions(environ) or not (is_privileged or reports_on_the_event):
        return
    for checkout in {find_checkout(path.resolve()) for path in charm_paths}:
        head = checkout.head(environ) if checkout else ""
        # With no commit there is nothing to heal or deliver, and a green check stays green.
        if not is_privileged and head in ("", environ.get("GITHUB_SHA")):
            continue
        if not checkout or not head:
            raise SetupError("nothing was run: the charm is not in a git checkout of a commit")
        from parrot._delivery.target import require_tested

        require_tested(checkout, head, environ)
