"""A pull request's checkout as Actions makes it: a detached merge commit, one commit deep."""

import json
import subprocess
from pathlib import Path

from layouts import Repository


def merge_checkout(
    author: Repository, base: str, folder: Path
) -> tuple[Repository, dict[str, str]]:
    """Return the checkout of a PR from the author's HEAD into `base`, and the job's variables."""

    def sha(name: str) -> str:
        argv = ["git", "rev-parse", name]
        return subprocess.check_output(argv, cwd=author.root, text=True).strip()

    head, base = sha("HEAD"), sha(base)
    author.git("config", "uploadpack.allowAnySHA1InWant", "true")
    author.git("checkout", "--detach", base)
    author.git("merge", "--no-ff", "--no-edit", head)
    merge = sha("HEAD")
    root = folder / "checkout"
    root.mkdir(parents=True)
    job = Repository(root, root / author.charm.relative_to(author.root))
    job.git("init")
    job.git("remote", "add", "origin", author.root.as_uri())
    job.git("fetch", "--depth=1", "origin", merge)
    job.git("checkout", "--detach", merge)
    repository = {"full_name": "acme/charms"}
    pull = {
        "number": 1,
        "head": {"sha": head, "ref": "feature", "repo": repository},
        "base": {"sha": base, "ref": "main", "repo": repository},
    }
    (folder / "event.json").write_text(json.dumps({"pull_request": pull}))
    return job, {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(folder / "event.json"),
        "GITHUB_REPOSITORY": repository["full_name"],
        "GITHUB_SHA": merge,
        # With no token, parrot does not ask a forge about this invented PR.
        "GITHUB_TOKEN": "",
        "GH_TOKEN": "",
    }
