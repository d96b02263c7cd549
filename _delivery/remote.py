"""Fetching and pushing, with no trace in the checkout's refs or config."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._delivery.context import Host, Target
from parrot._delivery.forges.forge import DeliveryError
from parrot._workspace.repo import Repo, empty_repo
from parrot._workspace.start import Start

_NAME = "parrot-origin"  # `origin` itself would gain remote-tracking refs

_FETCH_FLAGS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH_FLAGS = (
    *("--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"),
)
_SERVER_SIDE_RACES = ("failed to update ref", "incorrect old value", "reference already exists")
_TRANSIENT = re.compile(
    r"(?i)due to timeout|timed out|internal server error|(HTTP|returned error:) (408|429|5\d\d)"
    r"|connection reset|fatal error in commit_refs"
)
_MIRROR_TRIES = _PUSH_TRIES = 3


class PushRejected(DeliveryError):
    def __init__(self, ref: str, output: str) -> None:
        branch = ref.removeprefix("refs/heads/")
        self.lost_race = any(
            sign in output
            for sign in ("fetch first", "non-fast-forward", "stale info", "cannot lock ref")
        ) or any(sign in output for sign in _SERVER_SIDE_RACES)
        if self.lost_race:
            remedy = "the branch changed meanwhile, so rerun the job"
        elif _TRANSIENT.search(output):
            remedy = "the forge kept failing, so rerun the job"
        elif "signature" in output:
            remedy = "use --sign-commits, or exempt parrot-* branches from that rule"
        else:
            remedy = (
                "give the job `contents: write` and let it create parrot-* branches; "
                "for Dependabot, run `parrot publish` from workflow_run"
            )
        super().__init__(f"the push to {branch} was rejected ({one_line(output)}); {remedy}")


class Remote:
    def __init__(self, repo: Repo, host: Host, checkout: Repo) -> None:
        """Fetches into `repo` and pushes from it, with the `origin` that `checkout` has."""
        self.repo, self._host, self.checkout = repo, host, checkout

    def beside(self, folder: Path, head: str) -> "Remote":
        """The same `origin`, from a new and empty repository."""
        return Remote(empty_repo(folder, head), self._host, self.checkout)

    @cached_property
    def _config(self) -> list[tuple[str, str]]:
        config = [*_origin_config(self.checkout), *_connection_config(self.checkout)]
        config += self._host.git_config
        if self._borrows_from_a_partial_clone:
            config.append((f"remote.{_NAME}.promisor", "true"))
        return config

    @cached_property
    def _borrows_from_a_partial_clone(self) -> bool:
        promisor = self.checkout.maybe("config", "--get-regexp", r"^remote\..*\.promisor$")
        return bool(promisor) and self.repo is not self.checkout

    def _git(self, *args: str) -> Finished:
        return self.repo.network(*args, config=self._config)

    def _must(self, *args: str) -> str:
        if not (finished := self._git(*args)).ok:
            raise DeliveryError(
                f"git {args[0]} failed ({one_line(finished.text)}); "
                "check that `origin` is reachable and that the job has a token"
            )
        return finished.stdout.text()

    def tip(self, branch: str) -> str | None:
        return self.refs(f"refs/heads/{branch}").get(f"refs/heads/{branch}")

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self._must("ls-remote", _NAME, *patterns).splitlines()
        return {name: sha for sha, _, name in (line.partition("\t") for line in lines)}

    def mirror(self, prefix: str) -> None:
        """Make the refs below a prefix the same here as there."""
        command = ("fetch", *_FETCH_FLAGS, "--prune", _NAME, f"+{prefix}*:{prefix}*")
        for _ in range(_MIRROR_TRIES - 1):
            with suppress(DeliveryError):  # a ref can be replaced while it is being fetched
                self._must(*command)
                return
        self._must(*command)

    def default_branch(self) -> str:
        first = self._must("ls-remote", "--symref", _NAME, "HEAD").partition("\t")[0]
        return first.removeprefix("ref: refs/heads/")

    def fetch(self, sha: str, *, shallow: bool = False, depth: int = 1) -> str:
        """Make sure that a commit is here. A full clone must not become a shallow one."""
        if self._borrows_from_a_partial_clone:  # then any later command may have to fetch a file
            self.repo.config = self._config
        if self.repo.maybe("cat-file", "-e", f"{sha}^{{tree}}") is None:
            shallow = shallow or self.repo("rev-parse", "--is-shallow-repository") == "true"
            limit = [f"--depth={depth}"] if shallow else []
            self._must("fetch", *_FETCH_FLAGS, *limit, _NAME, sha)
        return sha

    def fetch_history(self, sha: str, commits: int) -> str:
        """Like `fetch`, with that many commits where the clone is shallow."""
        if commits > 1 and self.repo("rev-parse", "--is-shallow-repository") == "true":
            self._must("fetch", *_FETCH_FLAGS, f"--depth={commits}", _NAME, sha)
        return self.fetch(sha)

    def push(self, sha: str, ref: str, *, replacing: str | None = None) -> None:
        """Fast-forward a ref, or replace exactly the commit `replacing`.

        An empty string stands for no commit, so it can delete a ref or insist on a new one.
        """
        lease = [] if replacing is None else [f"--force-with-lease={ref}:{replacing}"]
        self._push(ref, *lease, _NAME, f"{sha}:{ref}")

    def set_refs(self, commits: Mapping[str, str]) -> None:
        """Point hidden refs at commits, whatever they held. An empty string deletes one."""
        specs = [f"+{sha}:{ref}" for ref, sha in commits.items()]
        if specs:
            self._push(next(iter(commits)), _NAME, *specs)

    def _push(self, ref: str, *args: str) -> None:
        """Retry transient failures. That is safe, since a push that has landed is up to date."""
        for attempt in range(1, _PUSH_TRIES + 1):
            finished = self._git("push", *_PUSH_FLAGS, *args)
            if finished.ok:
                return
            if attempt == _PUSH_TRIES or not _TRANSIENT.search(finished.text):
                raise PushRejected(ref, finished.text)
            time.sleep(self._host.backoff * attempt)


def local_target(start: Start, environ: Mapping[str, str]) -> Target:
    """Outside Actions, the result is for the branch that was checked out."""
    repo, branch = Repo(start.checkout.root), start.branch
    if not branch:
        raise DeliveryError("HEAD is detached; check out the branch that the fix is for")
    host = Host.from_environment(environ)
    host = host if host.repository else host.at(origin_url(repo))
    pulls = host.connect().pulls(branch)
    return Target(host, start.head, branch, pulls[0]["number"] if pulls else None)


def origin_url(repo: Repo) -> str:
    if url := repo.maybe("config", "--get", "remote.origin.url"):
        return url
    raise DeliveryError(f"{repo.root} has no remote called origin; add one")


def _origin_config(repo: Repo) -> list[tuple[str, str]]:
    urls = {
        "url": origin_url(repo),
        "pushurl": repo.maybe("config", "--get", "remote.origin.pushurl"),
    }
    return [
        (f"remote.{_NAME}.{key}", str(repo.root / url) if url.startswith(".") else url)
        for key, url in urls.items()
        if url
    ]


def _connection_config(repo: Repo) -> list[tuple[str, str]]:
    """How a checkout reaches its remotes, with the credential that actions/checkout leaves."""
    pairs = repo.settings(r"^(http\.|url\.|credential\.|core\.sshcommand)")
    # Headers add up, and servers refuse the same one twice. An empty value drops the earlier ones.
    resets = {key: "" for key, _ in pairs if key.endswith(".extraheader")}
    return [*resets.items(), *pairs]
