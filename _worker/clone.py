"""Look up and clone a report's repository. The worker's own clone has no file checked out."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parrot._base.errors import ParrotError, SetupError
from parrot._base.text import one_line
from parrot._delivery.forge import DeliveryError, Json
from parrot._delivery.hosts import Host
from parrot._delivery.target import Target, target_of_pull
from parrot._worker.fleet import Address, Fleet
from parrot._worker.reports import Report, charm_folder
from parrot._workspace.checkout import Checkout
from parrot._workspace.repo import Repo

_HEX = re.compile(r"[0-9a-f]{7,64}")


class PullClosed(ParrotError):
    """The report's pull request is no longer open."""


class NoSuchRef(SetupError):
    """The repository has no branch, tag or commit of the report's name."""


class Origin:
    """A report's repository, as git reaches it from `folder` with the forge's token."""

    def __init__(self, address: Address, host: Host, folder: Path) -> None:
        self._address, self._host, self._folder = address, host, folder

    def git(self, command: str, *arguments: str) -> str:
        # A redirect could lead to a host that is not allowed.
        config = [*self._host.git_config, ("http.followRedirects", "false")]
        finished = Repo(self._folder).network(command, *arguments, config=config)
        if not finished.ok:
            hint = "; check the forge's token" if "could not read Username" in finished.text else ""
            raise ParrotError(f"git {command} failed: {one_line(finished.text)}{hint}")
        return finished.stdout.text()

    def look_up(self, ref: str) -> tuple[str, str | None]:
        """Return the ref, by default the default branch, with its commit if that needs no clone."""
        patterns = ["HEAD", "refs/heads/*", "refs/tags/*"]
        lines = self.git("ls-remote", "--symref", "--", self._address.url, *patterns).splitlines()
        pairs = [line.split("\t", 1) for line in lines]
        refs = {name: sha for sha, name in pairs if not sha.startswith("ref: ")}
        if ref in ("", "HEAD"):
            default = (sha for sha, name in pairs if name == "HEAD" and sha.startswith("ref: "))
            ref = next(default, "HEAD").removeprefix("ref: refs/heads/")
        for name in (f"refs/heads/{ref}", f"refs/tags/{ref}", ref):
            if name in refs:
                return ref.removeprefix("refs/heads/"), refs.get(f"{name}^{{}}", refs[name])
        if not _HEX.fullmatch(ref):
            raise NoSuchRef(f"{self._address.url} has no branch, tag or commit called {ref}")
        known = [ref] if len(ref) in (40, 64) else {s for s in refs.values() if s.startswith(ref)}
        return ref, next(iter(known)) if len(known) == 1 else None


def open_pull(host: Host, number: int) -> Json:
    """Return the pull request, or raise PullClosed if it is not open."""
    try:
        pull = host.connect().call("GET", f"pulls/{number}")
    except DeliveryError as error:
        if error.status != 404:
            raise
        raise SetupError(
            f"{host.repository} has no pull request {number} that the token can read"
        ) from None
    if pull["state"] != "open":
        raise PullClosed(f"pull request {number} is no longer open")
    return pull


@dataclass(frozen=True)
class Clone:
    """The worker's bare clone for one report, and what is to be healed in it."""

    root: Path
    target: Target
    tested: str
    """The commit that the checks run on. For a PR on GitHub, that is its merge with the base."""
    charm_paths: tuple[str, ...]
    """The charm that the report names, if it names one."""

    @property
    def checkout(self) -> Checkout:
        return Checkout(self.root, self.root / ".git")

    @classmethod
    def make(cls, report: Report, fleet: Fleet, folder: Path) -> Self:
        charm_paths = (charm_folder(report.charm_path),) if report.charm_path else ()
        address = Address.parse(report.repo_url)
        fleet.require_allowed(address)
        host = fleet.require_forge(address) if report.pr else fleet.host_of(address)
        pull = open_pull(host, report.pr) if report.pr else None
        root = folder / address.name
        root.mkdir(parents=True)
        origin, repo = Origin(address, host, root), Repo(root)
        origin.git("clone", "--quiet", "--bare", "--no-local", "--", address.url, ".git")
        prefixes = ["refs/parrot/", *([f"refs/pull/{report.pr}/"] if pull else [])]
        origin.git("fetch", "--quiet", "origin", *(f"+{each}*:{each}*" for each in prefixes))
        if not pull:
            target = _of_ref(repo, host, report)
            return cls(root, target, target.head, charm_paths)
        target = target_of_pull(host, pull)
        if not _commit(repo, target.head):
            raise ParrotError(f"the head of pull request {report.pr} moved during the clone")
        merge = _commit(repo, f"refs/pull/{report.pr}/merge")
        is_current = merge and target.head in repo.commit_text(merge).parents
        return cls(root, target, merge if is_current else target.head, charm_paths)


def _of_ref(repo: Repo, host: Host, report: Report) -> Target:
    """Return the target for a ref. A branch's is its tip, since only a fix on that can merge."""
    default = (repo.maybe("symbolic-ref", "HEAD") or "").removeprefix("refs/heads/")
    ref = report.ref or report.commit_sha or "HEAD"
    branch = default if ref == "HEAD" else ref.removeprefix("refs/heads/")
    if repo.maybe("show-ref", "--verify", f"refs/heads/{branch}"):
        return Target(host, _commit(repo, f"refs/heads/{branch}"), branch)
    sha = _commit(repo, ref)
    if not sha:
        raise NoSuchRef(f"{report.repo_url} has no branch, tag or commit called {ref}")
    # A commit is queued once, so this report also stands for the branch whose tip it is.
    tips = repo("for-each-ref", f"--points-at={sha}", "--format=%(refname:lstrip=2)", "refs/heads")
    names = tips.splitlines()
    if default in names:
        return Target(host, sha, default)
    return Target(host, sha, names[0] if len(names) == 1 else "")


def _commit(repo: Repo, name: str) -> str:
    return repo.resolve(f"{name}^{{commit}}") or ""
