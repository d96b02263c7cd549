"""Put a result on the forge: one fix PR and one comment, each updated by later runs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from parrot._base.console import say
from parrot._base.redact import Redactor
from parrot._delivery import markdown
from parrot._delivery.context import Target, comment_marker
from parrot._delivery.forges.forge import DeliveryError, Forge
from parrot._delivery.remote import Remote
from parrot._delivery.report import Outcome, Result
from parrot._workspace.fix import applied, to_patch
from parrot._workspace.identity import is_sealed, seal


class HeadMoved(DeliveryError):
    pass


@dataclass
class Delivery:
    remote: Remote
    target: Target
    result: Result
    """With a fix to the target's head. It gains the PR's URL, or the reason why there is none."""
    redact: Redactor
    _posted: bool = field(default=False, init=False)

    @cached_property
    def _forge(self) -> Forge:
        return self.target.host.connect()

    def send(self) -> None:
        """Raises DeliveryError if any part failed, after doing the parts that it could."""
        target, problem = self.target, None
        if target.pr:
            self.require_current_head()  # else this comment would replace a newer run's
        if self.result.outcome is Outcome.HEALED and not target.fork:
            try:
                self._open_pull_request()
            except DeliveryError as error:
                problem = error
                note = self.redact(f"There is no fix PR: {error}.")
                self.result = replace(self.result, notes=[*self.result.notes, note])
        try:
            self._comment()
        except DeliveryError as error:
            if target.fork:
                remedy = "run `parrot publish` from workflow_run to serve forks"
                raise DeliveryError(
                    f"the PR is from a fork, whose token cannot write; {remedy}"
                ) from error
            raise problem or error from None
        if problem:
            raise problem
        self._posted = True

    def amend(self, result: Result) -> None:
        """Bring the texts up to date with a later state of the result."""
        self.result = result
        if self._posted:
            if self.result.pr_url:
                self._describe_pull_request()
            self._comment()

    def require_current_head(self) -> None:
        target = self.target
        if target.fork:
            now = self._forge.call("GET", f"pulls/{target.pr}")["head"]["sha"]
        else:
            now = self.remote.tip(target.branch)
        if now != target.head:
            raise HeadMoved(
                f"the head of {target.branch} has moved on from {target.head[:12]}, so this "
                "result is dropped; the run for the newer commit replaces it"
            )

    @property
    def _branch(self) -> str:
        result = self.result
        return self.target.fix_branch(
            result.charm_path, result.charm, result.collection, result.variant
        )

    def _open_pull_request(self) -> None:
        repo, head, branch = self.remote.repo, self.target.head, self._branch
        if not self.target.branch:
            raise DeliveryError(
                "this tag is not the tip of the default branch; apply the patch by hand"
            )
        if not self.target.pr:
            self.require_current_head()
        self._forge.pulls(branch)  # fail for want of a token before pushing, not after
        tree = applied(repo, self.result.fix, head)
        tip = self.remote.tip(branch)
        old = repo("cat-file", "commit", self.remote.fetch(tip)) if tip else ""
        if tip and not is_sealed(old, *_tree_and_parent(old)) and not self._was_merged(tip):
            raise DeliveryError(
                f"{branch} holds a commit that is not parrot's, and parrot will not overwrite it; "
                "merge or delete that branch"
            )
        if _tree_and_parent(old) != (tree, head):
            message = f"{markdown.title(self.result)}\n\n{seal(tree, head)}\n"
            self.remote.push(repo.commit(tree, [head], message), branch, replacing=tip or "")
        self._describe_pull_request()

    def _was_merged(self, tip: str) -> bool:
        closed = self._forge.pulls(self._branch, state="closed")
        return any(pull.get("merged_at") and pull["head"]["sha"] == tip for pull in closed)

    def _describe_pull_request(self) -> None:
        body = markdown.pull_request(self.result, self.target.pr, self.redact)
        title = markdown.title(self.result)
        url = self._forge.upsert_pull(self._branch, self.target.branch, title, body)
        self.result = replace(self.result, pr_url=url)

    def _comment(self) -> None:
        result, target = self.result, self.target
        patch = to_patch(self.remote.repo, self.result.fix)
        pr = target.pr or (self._forge.merged_pull(target.head) or {}).get("number")
        marker = comment_marker(result.charm_path, result.collection, result.variant)
        body = markdown.comment(result, patch, self.redact)
        if not self._forge.upsert_comment(pr, target.head, marker, body):
            say("this forge has no commit comments, so the report is only in the output folder")


def _tree_and_parent(commit: str) -> tuple[str, str]:
    headers = [line.partition(" ") for line in commit.partition("\n\n")[0].splitlines()]
    tree, parents = (" ".join(v for k, _, v in headers if k == key) for key in ("tree", "parent"))
    return tree, parents
