"""Put a result on the forge: one fix PR and one comment, each updated by later runs."""

from dataclasses import dataclass, field
from functools import cached_property

from parrot._base.console import say
from parrot._base.redact import Redactor
from parrot._delivery import markdown
from parrot._delivery.context import Target, comment_marker
from parrot._delivery.forges.forge import DeliveryError, Forge
from parrot._delivery.remote import Remote
from parrot._delivery.report import Outcome, Report
from parrot._workspace.fix import Fix, applied, to_patch
from parrot._workspace.identity import is_sealed, seal
from parrot._workspace.repo import Repo


class HeadMoved(DeliveryError):
    pass


@dataclass
class Delivery:
    repo: Repo
    target: Target
    report: Report
    fix: Fix
    """Relative to the target's head."""
    redact: Redactor
    _posted: bool = field(default=False, init=False)

    @cached_property
    def _forge(self) -> Forge:
        return self.target.host.connect()

    @cached_property
    def _remote(self) -> Remote:
        return Remote(self.repo, self.target.host)

    def send(self) -> None:
        """Raises DeliveryError if any part failed, after doing the parts that it could."""
        target, problem = self.target, None
        if target.pr:
            self.require_current_head()  # else this comment would replace a newer run's
        if self.report.outcome is Outcome.HEALED and not target.fork:
            try:
                self._open_pull_request()
            except DeliveryError as error:
                problem = error
                self.report.notes.append(self.redact(f"There is no fix PR: {error}."))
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

    def amend(self) -> None:
        """Bring the texts up to date with the report."""
        if self._posted:
            if self.report.pr_url:
                self._describe_pull_request()
            self._comment()

    def require_current_head(self) -> None:
        target = self.target
        if target.fork:
            now = self._forge.call("GET", f"pulls/{target.pr}")["head"]["sha"]
        else:
            now = self._remote.tip(target.branch)
        if now != target.head:
            raise HeadMoved(
                f"the head of {target.branch} has moved on from {target.head[:12]}, so this "
                "result is dropped; the run for the newer commit replaces it"
            )

    @property
    def _branch(self) -> str:
        report = self.report
        return self.target.fix_branch(
            report.charm_path, report.charm, report.collection, report.suite
        )

    def _open_pull_request(self) -> None:
        repo, head, branch = self.repo, self.target.head, self._branch
        if not self.target.branch:
            raise DeliveryError(
                "this tag is not the tip of the default branch; apply the patch by hand"
            )
        if not self.target.pr:
            self.require_current_head()
        self._forge.pulls(branch)  # fail for want of a token before pushing, not after
        tree = applied(repo, self.fix, head)
        tip = self._remote.tip(branch)
        old = repo("cat-file", "commit", self._remote.fetch(tip)) if tip else ""
        if tip and not is_sealed(old, *_tree_and_parent(old)) and not self._was_merged(tip):
            raise DeliveryError(
                f"{branch} holds a commit that is not parrot's, and parrot will not overwrite it; "
                "merge or delete that branch"
            )
        if _tree_and_parent(old) != (tree, head):
            message = f"{markdown.title(self.report)}\n\n{seal(tree, head)}\n"
            self._remote.push(repo.commit(tree, [head], message), branch, replacing=tip or "")
        self._describe_pull_request()

    def _was_merged(self, tip: str) -> bool:
        closed = self._forge.pulls(self._branch, state="closed")
        return any(pull.get("merged_at") and pull["head"]["sha"] == tip for pull in closed)

    def _describe_pull_request(self) -> None:
        body = markdown.pull_request(self.report, self.target.pr, self.redact)
        title = markdown.title(self.report)
        pull = self._forge.upsert_pull(self._branch, self.target.branch, title, body)
        self.report.pr_url = pull["html_url"]

    def _comment(self) -> None:
        report, target = self.report, self.target
        patch = to_patch(self.repo, self.fix)
        pr = target.pr or (self._forge.merged_pull(target.head) or {}).get("number")
        marker = comment_marker(report.charm_path, report.collection, report.suite)
        body = markdown.comment(report, patch, self.redact)
        if not self._forge.upsert_comment(pr, target.head, marker, body):
            say("this forge has no commit comments, so the report is only in the output folder")


def _tree_and_parent(commit: str) -> tuple[str, str]:
    headers = [line.partition(" ") for line in commit.partition("\n\n")[0].splitlines()]
    tree, parents = (" ".join(v for k, _, v in headers if k == key) for key in ("tree", "parent"))
    return tree, parents
