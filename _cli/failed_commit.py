"""Under Actions, require the checkout to be at the commit that the workflow's event is about.

This is on the green path. One call of git recognises the usual checkout, and the code that asks
the forge about any other is imported only when it is needed.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from parrot._base import process
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Deliver, under_actions
from parrot._workspace.checkout import Checkout, find_checkout, git_variables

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
        head = _head_of(checkout, environ) if checkout else ""
        # With no commit there is nothing to heal or deliver, and a green check stays green.
        if not is_privileged and head in ("", environ.get("GITHUB_SHA")):
            continue
        if not checkout or not head:
            raise SetupError("nothing was run: the charm is not in a git checkout of a commit")
        from parrot._delivery.tested import require_tested

        require_tested(checkout, head, environ)


def _head_of(checkout: Checkout, environ: Mapping[str, str]) -> str:
    """Return the commit that is checked out, or an empty string if git cannot name one."""
    variables = process.without_credentials(environ) | git_variables(checkout.root, environ)
    argv = ["git", f"--git-dir={checkout.git_dir}", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return process.run(argv, cwd=checkout.root, env=variables).stdout.text().strip()
    except ParrotError:  # git is not installed
        return ""
