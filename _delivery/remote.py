"""Fetch from and push to `origin`, and leave no trace in the checkout's refs or config."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._delivery.forge import DeliveryError
from parrot._delivery.hosts import Host
from parrot._workspace.repo import Repo, empty_repo

_NAME = "parrot-origin"  # `origin` itself would gain remote-tracking refs

_FETCH_FLAGS = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH_FLAGS = (
    *("--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"),
)
_LOST_RACE = re.compile(
    r"fetch first|non-fast-forward|stale info|cannot lock ref"
    r"|failed to update ref|incorrect old value|reference already exists"
)
_TRANSIENT = re.compile(
    r"(?i)due to timeout|timed out|internal server error|(HTTP|returned error:) (408|429|5\d\d)"
    r"|connection reset|fatal error in commit_refs"
)
_MIRROR_TRIES = _PUSH_TRIES = 3


class PushRejected(DeliveryError):
    """A push that failed. `lost_race` is True if that is because the ref had moved."""

    def __init__(self, ref: str, output: str) -> None:
        branch = ref.removeprefix("refs/heads/")
        self.lost_race = bool(_LOST_RACE.search(output))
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
        """Fetch into `repo` and push from it, with the `origin` that `checkout` has."""
        self.repo, self._host, self.checkout = repo, host, checkout

    def beside(self, folder: Path, head: str) -> "Remote":
        """Return the same `origin`, for a new and empty repository in a folder."""
        return Remote(empty_repo(folder, head), self._host, self.checkout)

    @cached_property
    def _settings(self) -> list[tuple[str, str]]:
        """The checkout's settings for its remotes, with any credential that it was left."""
        return self.checkout.settings(r"^(remote\.|http\.|url\.|credential\.|core\.sshcommand)")

    @cached_property
    def _config(self) -> list[tuple[str, str]]:
        """The settings for every git command that reaches `origin`."""
        settings = dict(self._settings)
        if not settings.get("remote.origin.url"):
            raise _no_origin(self.checkout)
        config = []
        for key in ("url", "pushurl"):
            url = settings.get(f"remote.origin.{key}", "")
            if url.startswith("."):
                url = str(self.checkout.root / url)
            if url:
                config.append((f"remote.{_NAME}.{key}", url))
        if self._borrows_from_a_partial_clone:
            config.append((f"remote.{_NAME}.promisor", "true"))
        # Headers add up, and servers refuse the same one twice. An empty value drops earlier ones.
        config += ((key, "") for key in settings if key.endswith(".extraheader"))
        config += (pair for pair in self._settings if not pair[0].startswith("remote."))
        return [*config, *self._host.git_config]

    @property
    def _borrows_from_a_partial_clone(self) -> bool:
        is_partial = any(key.endswith(".promisor") for key, _ in self._settings)
        return is_partial and self.repo is not self.checkout

    def _git(self, *args: str) -> Finished:
        return self.repo.network(*args, config=self._config)

    def _output_of(self, *args: str) -> str:
        finished = self._git(*args)
        if not finished.ok:
            raise DeliveryError(
                f"git {args[0]} failed ({one_line(finished.text)}); "
                "check that `origin` is reachable and that the job has a token"
            )
        return finished.stdout.text()

    def tip(self, branch: str) -> str | None:
        """Return the commit of a branch, or None if there is no such branch."""
        return self.refs(f"refs/heads/{branch}").get(f"refs/heads/{branch}")

    def refs(self, *patterns: str) -> dict[str, str]:
        """Return the commit of each ref that matches, by the ref's name."""
        lines = self._output_of("ls-remote", _NAME, *patterns).splitlines()
        return {name: sha for sha, _, name in (line.partition("\t") for line in lines)}

    def mirror(self, prefix: str) -> None:
        """Make the refs below a prefix the same here as there."""
        command = ("fetch", *_FETCH_FLAGS, "--prune", _NAME, f"+{prefix}*:{prefix}*")
        for _ in range(_MIRROR_TRIES - 1):
            with suppress(DeliveryError):  # a ref can be replaced while it is being fetched
                self._output_of(*command)
                return
        self._output_of(*command)

    def default_branch(self) -> str:
        first = self._output_of("ls-remote", "--symref", _NAME, "HEAD").partition("\t")[0]
        return first.removeprefix("ref: refs/heads/")

    def fetch(self, sha: str, *, shallow: bool = False, depth: int = 1) -> str:
        """Fetch a commit unless it is here, and return it. `depth` is for a shallow clone."""
        if self._borrows_from_a_partial_clone:  # then any later command may have to fetch a file
            self.repo.config = self._config
        if not self.repo.has(f"{sha}^{{tree}}"):
            limit = [f"--depth={depth}"] if shallow or self.repo.is_shallow else []
            self._output_of("fetch", *_FETCH_FLAGS, *limit, _NAME, sha)
        return sha

    def fetch_history(self, sha: str, commits: int) -> str:
        """Fetch a commit, with that many commits of its history if the clone is shallow."""
        if commits > 1 and self.repo.is_shallow:
            self._output_of("fetch", *_FETCH_FLAGS, f"--depth={commits}", _NAME, sha)
        return self.fetch(sha)

    def push(self, sha: str, ref: str, *, replacing: str | None = None) -> None:
        """Fast-forward a ref, or replace exactly the commit `replacing`.

        An empty string stands for no commit, so this can delete a ref or insist on a new one.
        """
        lease = [] if replacing is None else [f"--force-with-lease={ref}:{replacing}"]
        self._push(ref, *lease, _NAME, f"{sha}:{ref}")

    def delete_branch(self, branch: str, tip: str) -> None:
        """Delete a branch if it still stands at `tip`, and else raise `PushRejected`."""
        self.push("", f"refs/heads/{branch}", replacing=tip)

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


def origin_url(repo: Repo) -> str:
    url = repo.maybe("config", "--get", "remote.origin.url")
    if not url:
        raise _no_origin(repo)
    return url


def _no_origin(repo: Repo) -> DeliveryError:
    return DeliveryError(f"{repo.root} has no remote called origin; add one")
