"""Which forge this is, and which branch, commit and pull request a run is about."""

import base64
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from parrot._base.charm import slug
from parrot._base.settings import seconds
from parrot._delivery.forges.forge import DeliveryError, Forge, Json, head_repository
from parrot._report.names import digest

FIX_BRANCH = re.compile(r"parrot-fix-.*-[0-9a-f]{10}")
_QUEUED_PR = re.compile(r"gh-readonly-queue/.*/pr-(\d+)-[0-9a-f]+$")
_REMOTE_URL = re.compile(
    r"(?!file:)(?:(\w+)://)?(?:[^@/]+@)?([^/:]+(?::\d+(?=/))?)[:/](?:.*/)?([^/]+/[^/]+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Host:
    server: str
    repository: str
    is_gitea: bool
    token: str
    backoff: float = 2

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        is_gitea = "true" in (environ.get("GITEA_ACTIONS"), environ.get("FORGEJO_ACTIONS"))
        names = ("GITEA_TOKEN", "FORGEJO_TOKEN") if is_gitea else ("GH_TOKEN",)
        # The action passes its `token` under a name that is never given to Copilot.
        names += ("PARROT_FORGE_TOKEN", "GITHUB_TOKEN")
        return cls(
            server=(environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/"),
            repository=environ.get("GITHUB_REPOSITORY", ""),
            is_gitea=is_gitea,
            token=next(filter(None, map(environ.get, names)), ""),
            backoff=seconds(environ, "PARROT_BACKOFF", 2),
        )

    def at(self, url: str) -> Self:
        """The repository behind a remote's URL. The token stays with the server it is for."""
        if not (match := _REMOTE_URL.fullmatch(url)):
            raise DeliveryError(
                "the remote `origin` is not on a forge, so no PR can be opened there"
            )
        scheme, host, repository = match.groups()
        if (
            host.partition(":")[0]
            == self.server.partition("://")[2].split("/")[0].partition(":")[0]
        ):
            return replace(self, repository=repository)
        server = f"{scheme if scheme == 'http' else 'https'}://{host}"
        return replace(self, server=server, repository=repository, is_gitea=False, token="")

    @property
    def git_config(self) -> list[tuple[str, str]]:
        """Gives git the token, for this server only."""
        if not self.token:
            return []
        key = f"http.{self.server}/.extraheader"
        basic = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        # The empty value drops the checkout's own header, since servers refuse two.
        return [(key, ""), (key, f"AUTHORIZATION: basic {basic}")]

    def connect(self) -> Forge:
        if self.is_gitea:
            from parrot._delivery.forges.gitea import Gitea as Client
        else:
            from parrot._delivery.forges.github import GitHub as Client
        return Client(self.repository, self.backoff, self.server, self.token)


@dataclass(frozen=True)
class Target:
    host: Host
    head: str
    """The commit that a fix goes on top of."""
    branch: str = ""
    """Where a fix PR would be merged. Empty when there is no such branch, as for an old tag."""
    pr: int | None = None
    fork: str = ""
    base: str = ""
    """A commit of the branch that the PR is to be merged into."""
    base_branch: str = ""
    title: str = ""
    commits: int = 0
    """How many the PR has, if its event says."""
    before: str = ""
    """For a push, where the branch stood until then."""
    is_closed: bool = False
    """True if the PR had been closed or merged at the time of the event."""

    @property
    def is_fix_branch(self) -> bool:
        return not self.fork and bool(FIX_BRANCH.fullmatch(self.branch))

    @property
    def fix_branch(self) -> str:
        """One flat name, because `parrot/x` cannot exist beside a branch called `parrot`."""
        return f"parrot-fix-{slug(slug(self.branch)[:60]) or 'branch'}-{digest(self.branch)}"

    def base_at(self, tip: str) -> "Target":
        """The branch that this PR is to be merged into."""
        return Target(self.host, tip, self.base_branch)


def run_url(environ: Mapping[str, str] = os.environ) -> str:
    host = Host.from_environment(environ)
    # Gitea and Forgejo have ids too, but their pages go by a run's number in its repository.
    run = environ.get("GITHUB_RUN_NUMBER" if host.is_gitea else "GITHUB_RUN_ID")
    return f"{host.server}/{host.repository}/actions/runs/{run}" if run else ""


def read_event(environ: Mapping[str, str]) -> Json:
    """Return the payload of the workflow's event, which is empty if the job was given none."""
    if environ.get("GITHUB_EVENT_NAME") == "pull_request_target":
        raise DeliveryError(
            "pull_request_target would run a fork's code with secrets; use pull_request"
        )
    try:
        path = environ.get("GITHUB_EVENT_PATH")
        return dict(json.loads(Path(path).read_bytes(), object_hook=_Payload)) if path else {}
    except (OSError, ValueError, TypeError) as error:
        raise DeliveryError(f"cannot read the workflow's event: {error!r}") from None


class _Payload(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise DeliveryError(f"cannot read the workflow's event: it lacks `{key}`")


def read_target(environ: Mapping[str, str]) -> Target:
    """From the workflow's event. The forge is asked only for what the event leaves out."""
    host, event = Host.from_environment(environ), read_event(environ)
    try:
        if "pull_request" in event:
            target = target_of_pull(host, event["pull_request"])
        elif "workflow_run" in event:
            target = _of_workflow_run(host, event["workflow_run"])
        else:
            target = _of_ref(host, environ["GITHUB_REF"], environ["GITHUB_SHA"])
            if re.fullmatch(r"(?!0+$)[0-9a-f]{40,64}", str(event.get("before"))):
                target = replace(target, before=event["before"])
    except (ValueError, KeyError, TypeError) as error:
        raise DeliveryError(f"cannot read the workflow's event: {error!r}") from None
    if not host.repository or not re.fullmatch(r"[0-9a-f]{40,64}", target.head):
        raise DeliveryError("the workflow's event names no repository or no commit")
    return target


def target_of_pull(host: Host, pull: Json) -> Target:
    source = head_repository(pull)
    return Target(
        host,
        head=pull["head"]["sha"],
        branch=pull["head"]["ref"],
        pr=int(pull["number"]),
        fork="" if source.lower() == host.repository.lower() else source or "a deleted fork",
        base=pull["base"].get("sha", ""),
        base_branch=pull["base"]["ref"],
        title=str(pull.get("title") or ""),
        commits=int(pull.get("commits") or 0),
        is_closed=pull.get("state") == "closed",
    )


def _of_ref(host: Host, ref: str, sha: str) -> Target:
    if queued := _QUEUED_PR.search(ref):  # the queue's own branch is gone in a moment
        return target_of_pull(host, host.connect().call("GET", f"pulls/{queued[1]}"))
    if ref.startswith("refs/heads/"):
        return Target(host, sha, ref.removeprefix("refs/heads/"))
    forge = host.connect()
    default = forge.call("GET", "")["default_branch"]
    return Target(host, sha, default if forge.branch_tip(default) == sha else "")


def _of_workflow_run(host: Host, run: Json) -> Target:
    sha, name = run["head_sha"], run["head_branch"]
    if pull := pull_of_run(host, run):
        return replace(target_of_pull(host, pull), head=sha)
    # The event gives a tag's name as it does a branch's, and a repository can have both.
    is_a_tag = not name or host.connect().tagged_commit(name) == sha
    return _of_ref(host, f"refs/{'tags' if is_a_tag else 'heads'}/{name}", sha)


def pull_of_run(host: Host, run: Json) -> Json | None:
    """Return the open PR that a `workflow_run` event's run was for, or None if it was for none.

    The event's own list is of no use. It is empty for a fork's PR, and it has every PR with that
    head, also those that other repositories hold under their own numbers.
    """
    if not run["event"].startswith("pull_request"):
        return None
    forge = host.connect()
    pulls = forge.pulls(run["head_branch"], repository=run["head_repository"]["full_name"])
    if not pulls:
        raise DeliveryError("the pull request of that run is no longer open")
    # One branch can have a PR for each of several bases. A run is shown under its PR's title.
    pulls.sort(key=lambda pull: (pull.get("title") != run.get("display_title"), pull["number"]))
    return forge.call("GET", f"pulls/{pulls[0]['number']}")  # a listed PR lacks `commits`
