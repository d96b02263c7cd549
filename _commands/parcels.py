"""Read another job's output folders, which the charm's own code may have forged."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from parrot._base.charm import METADATA_FILES, charm_name
from parrot._base.errors import Refused
from parrot._base.redact import Redactor
from parrot._checks.checkers import LOCK_FILES
from parrot._delivery.context import Target
from parrot._delivery.output import CHECKS_FOLDER
from parrot._delivery.remote import Remote
from parrot._delivery.report import (
    MAX_REPORT_BYTES,
    Fault,
    Outcome,
    Result,
    parse_report,
    summarise,
)
from parrot._gate import Policy, judge, size_refusal
from parrot._gate.syntax import is_cosmetic
from parrot._gate.unproven import changes_to_tests
from parrot._workspace.change import MAX_PATCH_BYTES, Change, Fix, between
from parrot._workspace.fix import applied, from_patch

MOST_CHECKS = 500
_MAX_RULES = 3


@dataclass(frozen=True)
class Parcel:
    """One check's folder, once it has been vetted."""

    folder: Path
    result: Result
    rules: Sequence[str]
    """The names of those that it claims to have learned."""


def read_file(folder: Path, name: str, limit: int) -> bytes:
    path = folder / name
    if path.resolve() != path or not path.is_file():
        raise Refused(f"refused: {path} is missing, or is not a plain file")
    if path.stat().st_size > limit:
        raise Refused(f"refused: {name} is larger than {limit:,} bytes")
    return path.read_bytes()


def chains_in(given: Path) -> list[list[Path]]:
    """The folders of checks that were healed together, for each output folder at or below this."""
    folder = given.resolve()
    below = sorted(report.parent for report in folder.glob("*/report.json"))
    folders = below if below and not (folder / "report.json").exists() else [folder]
    if len(folders) > MOST_CHECKS:
        raise Refused(f"refused: {given} holds more than {MOST_CHECKS} folders")
    return list(map(_chain_of, folders))


def _chain_of(folder: Path) -> list[Path]:
    data = read_file(folder, "report.json", MAX_REPORT_BYTES)
    checks = None
    with suppress(ValueError, AttributeError, RecursionError):  # which parse_report explains
        checks = json.loads(data).get("checks")
    if checks is None:
        return [folder]
    is_a_list = isinstance(checks, list) and all(isinstance(each, dict) for each in checks)
    names = [str(each.get("folder")) for each in checks] if is_a_list else [""]
    if len(names) > MOST_CHECKS or not all(re.fullmatch(r"[\w-]{1,200}", name) for name in names):
        raise Refused(f"refused: {folder / 'report.json'} has no valid list of checks")
    return [folder / CHECKS_FOLDER / name for name in names]


def read_result(folder: Path) -> Result:
    return parse_report(read_file(folder, "report.json", MAX_REPORT_BYTES), folder / "report.json")


@dataclass(frozen=True)
class Customs:
    remote: Remote
    target: Target
    base: str
    """The commit whose settings hold."""
    pinned: Collection[str]
    """The only charms that may be served, if any are named."""
    redact: Redactor

    def vet(self, folder: Path, result: Result, under: Fix) -> Parcel:
        """`under` is what the earlier checks of its chain do to its charm."""
        if self.pinned and result.charm_path not in self.pinned:
            wanted = ", ".join(self.pinned)
            raise Refused(f"refused: the result is for {result.charm_path}, not for {wanted}")
        policy, head = self._policy(result), self.target.head
        if result.head != head and not result.is_green:
            raise Refused(f"dropped: the result was not verified on this run's head, {head[:12]}")
        rules = [each.rule for each in result.learned if each.state == "kept"][:_MAX_RULES]
        result = replace(
            result,
            charm=policy.charm_name,
            head=head,
            learned=(),
            pr_url=None,
            base_pr_url=None,
            review_url=None,
            left_alone="",
            fault=result.fault if self.target.pr else Fault.UNKNOWN,
            base_branch=self.target.base_branch,
            guidance=_as_digest(result.guidance),
            gave_up_on=_as_digest(result.gave_up_on),
        )
        return Parcel(folder, self._with_its_fix(folder, result, policy, under), rules)

    def _policy(self, result: Result) -> Policy:
        folder = PurePosixPath(result.charm_path)
        if folder.is_absolute() or ".." in folder.parts or str(folder) != result.charm_path:
            raise Refused(f"refused: {result.charm_path!r} is not a folder of this repository")
        repo, commits = self.remote.repo, (self.base, self.remote.fetch(self.target.head))
        # The base branch's name for the charm decides which library under lib/ is its own.
        found = (repo.read(each, str(folder / name)) for each in commits for name in METADATA_FILES)
        metadata = list(filter(None, found))
        # Else a forged path could widen the gate to the whole repository.
        if not metadata and not self.pinned:
            raise Refused(
                f"refused: {folder} has no charmcraft.yaml; name the charm with --charm-path"
            )
        name = charm_name(metadata, folder.name or self.remote.checkout.root.name)
        return Policy.read(
            str(folder), name, lambda file: repo.read(self.base, str(folder / file)), self.redact
        )

    def _with_its_fix(self, folder: Path, result: Result, policy: Policy, under: Fix) -> Result:
        if result.is_green:
            return replace(result, files=(), flags=())
        if (
            result.outcome is Outcome.UNHEALED
            or result.patch_is_private
            or result.fault is Fault.BASE
        ):
            return replace(result, outcome=Outcome.UNHEALED, files=())
        repo, whole = self.remote.repo, under
        is_riding = folder.parent.name == CHECKS_FOLDER and not (folder / "fix.patch").exists()
        if not is_riding:  # else the fixes for other checks turn it green
            whole = from_patch(repo, read_file(folder, "fix.patch", MAX_PATCH_BYTES), result.head)
            if not whole:
                raise Refused("refused the patch: it is empty")
        fix = between(under, whole)
        ruling = judge(fix, policy)
        refusals = ruling.refusals + (judge(whole, policy).refusals if under else [])
        # The report cannot be believed about whether an LLM wrote this, so the limits always hold.
        refusals += filter(None, [size_refusal(tuple(filter(_needs_judgement, fix)), policy)])
        if refusals:
            raise Refused(f"refused the patch: {'; '.join(list(dict.fromkeys(refusals))[:5])}")
        # No experiment can be run here, and the report's account of one may be forged.
        flags = list(dict.fromkeys([*changes_to_tests(fix, policy), *ruling.flags, *result.flags]))
        tree = applied(repo, whole, result.head)
        return replace(
            result, fix=fix, under=under, verified_tree=tree, files=summarise(fix), flags=flags
        )


def _as_digest(text: str) -> str:
    return text if re.fullmatch(r"[0-9a-f]{10}", text) else ""


def _needs_judgement(change: Change) -> bool:
    return not is_cosmetic(change) and PurePosixPath(change.path).name not in LOCK_FILES
