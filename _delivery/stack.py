"""The fix branch as a stack of commits: read it, rearrange it, and make its new commits.

It has one commit for each fix, on top of the head and of any commit that a person has added.
"""

import re
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from parrot._base.options import Signing
from parrot._delivery.forge import DeliveryError, Forge, Json
from parrot._delivery.remote import Remote
from parrot._workspace.change import Fix, applied, difference, rebased
from parrot._workspace.repo import EMAIL, NAME, CommitText, GitError, Repo, is_sealed, seal

_TRAILER = re.compile(r"(?m)^Parrot-(\w+): (.*)\n?")
_MOST_COMMITS = 200
_FETCHED_AT_ONCE = 16
_NO_KEY = "give git a user.signingkey, user.name and user.email in an earlier step"


@dataclass(frozen=True)
class FixCommit:
    """One of parrot's commits, which may be yet to be made."""

    key: str
    """The key of the check that it fixes."""
    subject: str
    tree: str = ""
    sha: str = ""
    """The commit's id, or an empty string until it has been made."""
    is_signed: bool = False
    is_signed_off: bool = False
    by_llm: bool = True
    """False only if the commit says that rules alone made it."""


@dataclass(frozen=True)
class Stack:
    """A fix branch, as it was read or as it is to be pushed."""

    repo: Repo
    head: str
    tip: str
    """Where the branch stood when it was read, or an empty string if there was no such branch."""
    base: str
    """The head, or the last commit that is a person's. Nothing up to there is ever rewritten."""
    commits: tuple[FixCommit, ...] = ()
    """Parrot's commits on top of `base`, oldest first."""
    frozen: tuple[str, ...] = ()
    """The keys of parrot's commits under a person's."""
    outdated: tuple[str, ...] = ()
    """The keys of the commits for an earlier head, which the next push replaces."""
    is_blocked: bool = False
    """True if the branch is for an earlier head, and holds a person's commit."""

    @property
    def keys(self) -> list[str]:
        """The keys of all the checks that have a commit for this head, oldest first."""
        return [*self.frozen, *(commit.key for commit in self.commits)]

    @property
    def tree(self) -> str:
        return self.commits[-1].tree if self.commits else self.repo.tree_of(self.base)

    @cached_property
    def fix(self) -> Fix:
        """All that the branch does to the head."""
        return difference(self.repo, self.head, self.tree)

    @property
    def is_empty(self) -> bool:
        return self.base == self.head and not self.commits

    @property
    def is_pushed(self) -> bool:
        top = self.commits[-1].sha if self.commits else self.base
        return bool(self.tip) and self.tip == top

    @property
    def has_llm_code(self) -> bool:
        """True if an LLM may have written any of the commits."""
        return bool(self.frozen) or any(commit.by_llm for commit in self.commits)

    @property
    def has_a_persons_commit(self) -> bool:
        return self.is_blocked or self.base != self.head

    def commit_of(self, key: str) -> FixCommit | None:
        return next((commit for commit in self.commits if commit.key == key), None)

    def fix_of(self, key: str) -> Fix:
        """Return the edits of a check's own commit, if it has one."""
        commit = self.commit_of(key)
        return difference(self.repo, self.before(key).tree, commit.tree) if commit else ()

    def before(self, key: str) -> Self:
        """Return the stack below a check's commit, or all of it if the check has none."""
        commit = self.commit_of(key)
        return replace(self, commits=self.commits[: self.commits.index(commit)]) if commit else self

    def plus(self, commit: FixCommit, fix: Fix) -> Self | None:
        """Return the stack with a fix on top, or None if it conflicts.

        No commit is added if the stack has all of the fix already.
        """
        remaining, conflicts = rebased(self.repo, fix, self.tree)
        if conflicts:
            return None
        if not remaining:
            return self
        added = replace(commit, tree=applied(self.repo, remaining, self.tree), sha="")
        return replace(self, commits=(*self.commits, added))

    def without(self, keys: Collection[str]) -> Self:
        """Return the stack without these checks' commits, nor later ones that depend on them."""
        rest = replace(self, commits=())
        for index, commit in enumerate(self.commits):
            if commit.key in keys:
                continue
            if rest.commits == self.commits[:index]:
                rest = replace(rest, commits=(*rest.commits, commit))
            else:
                rest = rest.plus(commit, self.fix_of(commit.key)) or rest
        return rest

    def requiring(self, signing: Signing) -> Self:
        """Return the stack, to be remade from the first commit that is not signed as required."""
        for index, commit in enumerate(self.commits):
            lacks_signature = signing.signature and not commit.is_signed
            if lacks_signature or (signing.sign_off and not commit.is_signed_off):
                remade = (replace(each, sha="") for each in self.commits[index:])
                return replace(self, commits=(*self.commits[:index], *remade))
        return self


def read_stack(remote: Remote, branch: str, head: str) -> Stack:
    """Fetch a fix branch, and return it as a stack for that head."""
    tip = remote.tip(branch) or ""
    stack = Stack(remote.repo, head, tip, base=remote.fetch(head))
    texts, is_on_the_head = _walk(remote, tip, head)
    commits = {sha: _as_fix_commit(sha, text) for sha, text in texts}
    if not is_on_the_head:
        outdated = tuple(commit.key for commit in commits.values() if commit)
        return replace(stack, outdated=outdated, is_blocked=None in commits.values())
    for sha, commit in commits.items():
        if commit:
            stack = replace(stack, commits=(*stack.commits, commit))
        else:
            stack = replace(stack, base=sha, commits=(), frozen=tuple(stack.keys))
    return stack


def _walk(remote: Remote, tip: str, head: str) -> tuple[list[tuple[str, CommitText]], bool]:
    """Return a branch's own commits, oldest first, and whether they are on top of the head."""
    commits: list[tuple[str, CommitText]] = []
    sha = tip
    while sha and sha != head and len(commits) < _MOST_COMMITS:
        text = remote.repo.commit_text(remote.fetch(sha, depth=_FETCHED_AT_ONCE))
        commits.insert(0, (sha, text))
        if head in text.parents:
            return commits, True
        sha = text.parents[0] if text.parents else ""
        if sha == dict(_TRAILER.findall(text.message)).get("Head"):
            break
    return commits, sha == head


def _as_fix_commit(sha: str, text: CommitText) -> FixCommit | None:
    """Return None for a commit that a person has made or changed."""
    if not is_sealed(text.message, text.tree, " ".join(text.parents)):
        return None
    trailers = dict(_TRAILER.findall(text.message))
    return FixCommit(
        key=trailers.get("Check", ""),
        subject=text.message.partition("\n")[0],
        tree=text.tree,
        sha=sha,
        is_signed=text.is_signed,
        is_signed_off="\nSigned-off-by: " in text.message,
        by_llm=trailers.get("By") != "rules",
    )


class Committer:
    """Makes the new commits of a stack. One that is remade keeps its signature and sign-off."""

    def __init__(self, stack: Stack, remote: Remote, forge: Forge, signing: Signing) -> None:
        self._stack, self._remote, self._forge = stack, remote, forge
        new = [commit for commit in stack.commits if not commit.sha]
        self._sign = any(signing.signature or commit.is_signed for commit in new)
        self._sign_off = any(signing.sign_off or commit.is_signed_off for commit in new)

    def commit(self, hidden_refs: str) -> str:
        """Return the new tip. A temporary ref may be pushed below the prefix `hidden_refs`."""
        if not self._sign:
            name, email = self._forge.author()
            repo = self._stack.repo.acting_as(name, email, ())
            return self._commit_locally(repo, name, email, sign=False)
        if self._remote.checkout.maybe("config", "user.signingkey"):
            return self._sign_with_a_key()
        if not self._forge.signs_commits:
            raise DeliveryError(f"this forge signs no commits for parrot; {_NO_KEY}")
        return self._sign_on_the_forge(f"{hidden_refs}signing-{secrets.token_hex(5)}")

    def _sign_with_a_key(self) -> str:
        """Commit as the key's owner, since a forge verifies the signature against the author."""
        config = self._remote.checkout.settings(r"^(user|gpg)\.")
        name, email = (dict(config).get(key, "") for key in ("user.name", "user.email"))
        if not name or not email:
            raise DeliveryError(f"the signing key has no owner; {_NO_KEY}")
        repo = self._stack.repo.acting_as(name, email, config)
        try:
            return self._commit_locally(repo, name, email, sign=True)
        except GitError as error:
            raise DeliveryError(f"the commit could not be signed: {error}") from None

    def _sign_on_the_forge(self, ref: str) -> str:
        """Commit through GitHub's API, which signs for a bot or an app if no author is given."""
        unsigned = self._commit_locally(self._stack.repo, NAME, EMAIL, sign=False)
        self._remote.set_refs({ref: unsigned})  # which sends the trees

        def post(commit: FixCommit, parent: str, author: str) -> Json:
            message = self._message(commit, parent, author)
            body = {"message": message, "tree": commit.tree, "parents": [parent]}
            return self._forge.call("POST", "git/commits", body)

        def make(commit: FixCommit, parent: str) -> str:
            made = post(commit, parent, "")
            if not made["verification"]["verified"]:
                raise DeliveryError(
                    "GitHub signs commits only for the job's own token or an app's; "
                    f"use one of those, or {_NO_KEY}"
                )
            if self._sign_off:  # which must name the author, whom only that answer has told
                made = post(commit, parent, f"{made['author']['name']} <{made['author']['email']}>")
            return made["sha"]

        try:
            tip = self._make_each(make)
            self._forge.call("PATCH", f"git/{ref}", {"sha": tip, "force": True})
            return self._remote.fetch(tip, depth=len(self._stack.commits) + 1)
        finally:
            with suppress(DeliveryError):
                self._remote.set_refs({ref: ""})

    def _commit_locally(self, repo: Repo, name: str, email: str, *, sign: bool) -> str:
        def make(commit: FixCommit, parent: str) -> str:
            message = self._message(commit, parent, f"{name} <{email}>")
            return repo.commit(commit.tree, [parent], message, sign=sign)

        return self._make_each(make)

    def _make_each(self, make: Callable[[FixCommit, str], str]) -> str:
        """Call `make` with each new commit and its parent, and return the tip."""
        tip = self._stack.base
        for commit in self._stack.commits:
            tip = commit.sha or make(commit, tip)
        return tip

    def _message(self, commit: FixCommit, parent: str, author: str) -> str:
        trailers = [f"Parrot-Check: {commit.key}", f"Parrot-Head: {self._stack.head}"]
        if not commit.by_llm:
            trailers.append("Parrot-By: rules")
        trailers.append(seal(commit.tree, parent))
        if self._sign_off and author:
            trailers.append(f"Signed-off-by: {author}")
        return "\n".join([commit.subject, "", *trailers, ""])
