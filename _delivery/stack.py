"""The fix branch: a commit for each fix, on top of the head and of anything that a person added."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from parrot._delivery.remote import Remote
from parrot._workspace.change import Fix
from parrot._workspace.fix import applied, difference, rebased
from parrot._workspace.identity import is_sealed, seal
from parrot._workspace.repo import CommitText, Repo

_TRAILER = re.compile(r"(?m)^Parrot-(\w+): (.*)\n?")
_LONGEST = 200
_FETCHED_AT_ONCE = 16


@dataclass(frozen=True)
class Layer:
    """One commit of parrot's."""

    key: str
    """Of the check that it fixes."""
    message: str
    """Without parrot's trailers."""
    tree: str
    sha: str = ""
    """Empty until the commit has been made."""
    is_signed: bool = False
    by_llm: bool = True
    """False only where its commit says that rules alone made it."""

    @property
    def is_signed_off(self) -> bool:
        return "\nSigned-off-by: " in self.message


@dataclass(frozen=True)
class Stack:
    repo: Repo
    head: str
    tip: str
    """Where the branch stood when it was read. Empty if there was no such branch."""
    floor: str
    """The head, or the last commit that is a person's. Nothing up to there is ever rewritten."""
    layers: tuple[Layer, ...] = ()
    below: tuple[str, ...] = ()
    """The keys of parrot's commits under the floor."""
    outdated: tuple[str, ...] = ()
    """The keys of commits for an earlier head, which the next push replaces."""
    is_blocked: bool = False
    """The branch is for an earlier head, and holds a person's commit."""

    @property
    def keys(self) -> list[str]:
        return [*self.below, *(layer.key for layer in self.layers)]

    @property
    def tree(self) -> str:
        return self.layers[-1].tree if self.layers else self.repo.tree_of(self.floor)

    @property
    def is_empty(self) -> bool:
        return self.floor == self.head and not self.layers

    @property
    def has_llm_code(self) -> bool:
        """Whether an LLM may have written any of its commits."""
        return bool(self.below) or any(layer.by_llm for layer in self.layers)

    @property
    def has_a_persons_commit(self) -> bool:
        return self.is_blocked or self.floor != self.head

    @property
    def is_pushed(self) -> bool:
        return bool(self.tip) and self.tip == (self.layers[-1].sha if self.layers else self.floor)

    @property
    def fix(self) -> Fix:
        """All that the branch does to the head."""
        return difference(self.repo, self.head, self.tree)

    def before(self, key: str) -> Self:
        """The commits that a check's own one was made on. All of them, if it has none."""
        keys = [layer.key for layer in self.layers]
        return replace(self, layers=self.layers[: keys.index(key)]) if key in keys else self

    def fix_of(self, key: str) -> Fix:
        layer = next((layer for layer in self.layers if layer.key == key), None)
        return difference(self.repo, self.before(key).tree, layer.tree) if layer else ()

    def plus(self, layer: Layer, fix: Fix) -> Self | None:
        """None if the fix conflicts. If the branch does all of it already, no commit is added."""
        remaining, conflicts = rebased(self.repo, fix, self.tree)
        if conflicts:
            return None
        if not remaining:
            return self
        made = replace(layer, tree=applied(self.repo, remaining, self.tree), sha="")
        return replace(self, layers=(*self.layers, made))

    def without(self, keys: Collection[str]) -> Self:
        """Later commits that cannot do without those of these checks go too."""
        rest = replace(self, layers=())
        for index, layer in enumerate(self.layers):
            if layer.key in keys:
                continue
            if rest.layers == self.layers[:index]:
                rest = replace(rest, layers=(*rest.layers, layer))
            else:
                rest = rest.plus(layer, self.fix_of(layer.key)) or rest
        return rest

    def message(self, layer: Layer, parent: str, sign_off: str = "") -> str:
        """`sign_off` is a name and an address."""
        subject = layer.message.partition("\n")[0]
        trailers = [f"Parrot-Check: {layer.key}", f"Parrot-Head: {self.head}"]
        if not layer.by_llm:
            trailers.append("Parrot-By: rules")
        trailers.append(seal(layer.tree, parent))
        if sign_off:
            trailers.append(f"Signed-off-by: {sign_off}")
        return "\n".join([subject, "", *trailers, ""])


def read_stack(remote: Remote, branch: str, head: str) -> Stack:
    tip = remote.tip(branch) or ""
    stack = Stack(remote.repo, head, tip, floor=remote.fetch(head))
    commits, is_on_the_head = _walk(remote, tip, head)
    layers = [_as_layer(sha, text) for sha, text in commits]
    if not is_on_the_head:
        outdated = tuple(layer.key for layer in layers if layer)
        return replace(stack, outdated=outdated, is_blocked=None in layers)
    for (sha, _), layer in zip(commits, layers, strict=True):
        if layer:
            stack = replace(stack, layers=(*stack.layers, layer))
        else:
            stack = replace(stack, floor=sha, layers=(), below=tuple(stack.keys))
    return stack


def _walk(remote: Remote, tip: str, head: str) -> tuple[list[tuple[str, CommitText]], bool]:
    """The branch's own commits, oldest first, and whether they stand on the head."""
    commits: list[tuple[str, CommitText]] = []
    sha = tip
    while sha and sha != head and len(commits) < _LONGEST:
        text = remote.repo.commit_text(remote.fetch(sha, depth=_FETCHED_AT_ONCE))
        commits.insert(0, (sha, text))
        if head in text.parents:
            return commits, True
        sha = text.parents[0] if text.parents else ""
        if sha == dict(_TRAILER.findall(text.message)).get("Head"):
            break
    return commits, sha == head


def _as_layer(sha: str, text: CommitText) -> Layer | None:
    """None for a commit that a person has made or changed."""
    if not is_sealed(text.message, text.tree, " ".join(text.parents)):
        return None
    trailers, message = dict(_TRAILER.findall(text.message)), _TRAILER.sub("", text.message)
    by_llm = trailers.get("By") != "rules"
    return Layer(trailers.get("Check", ""), message, text.tree, sha, text.is_signed, by_llm)
