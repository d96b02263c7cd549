"""The workflow run that parrot is a step of: its address, its outputs and its summary.

A green run uses this module, so it imports only the standard library.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from parrot._base.console import say


def server_url(environ: Mapping[str, str]) -> str:
    return (environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")


def is_on_gitea(environ: Mapping[str, str]) -> bool:
    """Return whether the workflow runs on Gitea or Forgejo."""
    return "true" in (environ.get("GITEA_ACTIONS"), environ.get("FORGEJO_ACTIONS"))


def run_url(environ: Mapping[str, str] = os.environ) -> str:
    """Return the address of the run's page, or an empty string outside a workflow."""
    # Gitea and Forgejo have ids too, but their pages go by a run's number in its repository.
    run = environ.get("GITHUB_RUN_NUMBER" if is_on_gitea(environ) else "GITHUB_RUN_ID")
    repository = environ.get("GITHUB_REPOSITORY", "")
    return f"{server_url(environ)}/{repository}/actions/runs/{run}" if run else ""


def append_to_workflow_file(variable: str, text: str) -> None:
    """Add text to the file that a variable such as GITHUB_OUTPUT names, if it is set."""
    path = os.environ.get(variable)
    if not path:
        return
    try:
        with Path(path).open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
    except OSError as error:
        say(f"cannot write ${variable}: {error.strerror}")


def set_outputs(outcome: str, pr_url: str | None = None) -> None:
    """Set the step's outputs `outcome` and `pr-url`."""
    url = "".join((pr_url or "").split())
    append_to_workflow_file("GITHUB_OUTPUT", f"outcome={outcome}\npr-url={url}\n")
