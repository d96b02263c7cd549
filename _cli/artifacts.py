"""Read another job's output folders, which the charm's own code may have forged."""

import hashlib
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
from parrot._delivery.delivery import UNKNOWN_CHECK
from parrot._delivery.remote import Remote
from parrot._gate import Policy, judge, size_refusal
from parrot._gate.syntax import is_cosmetic
from parrot._gate.unproven import changes_to_tests
from parrot._report.names import CheckName
from parrot._report.output import CHECKS_FOLDER, results_folder
from parrot._report.result import (
    FORMAT,
    MAX_REPORT_BYTES,
    Fault,
    Outcome,
    Result,
    parse_report,
    summarise,
)
from parrot._workspace.change import MAX_PATCH_BYTES, Change, Fix, between
from parrot._workspace.fix import applied, from_patch

MOST_CHECKS = 500
_MAX_RULES = 3
_SIGNS_OF_A_RESULT = ("report.json", "report.md", "fix.patch")
_NAME = re.compile(r"[\w-]{1,200}")


@dataclass(frozen=True)
class Artifact:
    """One check's folder, once it has been vetted."""

    folder: Path
    result: Result
    rules: Sequence[str]
    """The names of those that it claims to have learned."""


@dataclass(frozen=True)
class Listed:
    """One check's folder, before it has been vetted."""

    folder: Path
    row: Result | None = None
    """What the report of `parrot fix` says of it, which still names it if the folder is lost."""


def read_file(folder: Path, name: str, limit: int) -> bytes:
    path = folder / name
    if path.resolve() != path or not path.is_file():
        raise Refused(f"refused: {path} is missing, or is not a plain file")
    if path.stat().st_size > limit:
        raise Refused(f"refused: {name} is larger than {limit:,} bytes")
    return path.read_bytes()


def chains_in(given: Path) -> list[list[Listed]]:
    """The folders of checks that were healed together, for each output folder at or below this."""
    folder = results_folder(given.resolve())
    inner = map(results_folder, sorted(folder.glob("*/")))
    below = [each for each in inner if any((each / name).exists() for name in _SIGNS_OF_A_RESULT)]
    folders = below if below and not (folder / "report.json").exists() else [folder]
    if len(folders) > MOST_CHECKS:
        raise Refused(f"refused: {given} holds more than {MOST_CHECKS} folders")
    return list(map(_chain_of, folders))


def _chain_of(folder: Path) -> list[Listed]:
    checks = None
    # Vetting the folder explains these errors.
    with suppress(Refused, ValueError, AttributeError, RecursionError):
        checks = json.loads(read_file(folder, "report.json", MAX_REPORT_BYTES)).get("checks")
    if checks is None:
        return [Listed(folder)]
    rows = checks if isinstance(checks, list) and len(checks) <= MOST_CHECKS else [{}]
    if not all(
        isinstance(row, dict) and _NAME.fullmatch(str(row.get("folder", ""))) for row in rows
    ):
        raise Refused(f"refused: {folder / 'report.json'} has no valid list of checks")
    return [Listed(folder / CHECKS_FOLDER / str(row["folder"]), _as_result(row)) for row in rows]


def _as_result(row: dict[str, object]) -> Result | None:
    try:
        return parse_report(json.dumps(row | {"format": FORMAT}).encode(), Path("report.json"))
    except Refused:
        return None


def read_result(folder: Path) -> Result:
    return parse_report(read_file(folder, "report.json", MAX_REPORT_BYTES), folder / "report.json")


@dataclass(frozen=True)
class ArtifactValidator:
    remote: Remote
    target: Target
    base: str
    """The commit whose settings hold."""
    pinned: Collection[str]
    """The only charms that may be served, if any are named."""
    redact: Redactor

    def vet(self, folder: Path, result: Result, under: Fix) -> Artifact:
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
        return Artifact(folder, self._with_its_fix(folder, result, policy, under), rules)

    def name_of(self, result: Result | None) -> CheckName:
        """Return the check that a refused result is for, if its charm is in this repository."""
        if result:
            with suppress(Refused):
                return replace(result.name, charm=self._charm_name(result.charm_path))
        return UNKNOWN_CHECK

    def _policy(self, result: Result) -> Policy:
        name, folder = self._charm_name(result.charm_path), PurePosixPath(result.charm_path)
        read = self.remote.repo.read
        return Policy.read(
            str(folder), name, lambda file: read(self.base, str(folder / file)), self.redact
        )

    def _charm_name(self, charm_path: str) -> str:
        folder = PurePosixPath(charm_path)
        if folder.is_absolute() or ".." in folder.parts or str(folder) != charm_path:
            raise Refused(f"refused: {charm_path!r} is not a folder of this repository")
        repo, commits = self.remote.repo, (self.base, self.remote.fetch(self.target.head))
        # The base branch's name for the charm decides which library under lib/ is its own.
        found = (repo.read(each, str(folder / name)) for each in commits for name in METADATA_FILES)
        metadata = list(filter(None, found))
        # Else a forged path could widen the gate to the whole repository.
        if not metadata and charm_path not in self.pinned:
            raise Refused(
                f"refused: {folder} has no charmcraft.yaml; name the charm with --charm-path"
            )
        return charm_name(metadata, folder.name or self.remote.checkout.root.name)

    def _with_its_fix(self, folder: Path, result: Result, policy: Policy, under: Fix) -> Result:
        if result.is_green:
            return replace(result, files=(), flags=())
        if result.fault is Fault.BASE:  # whose fix is vetted apart, from its own folder
            result = replace(result, outcome=Outcome.UNHEALED, flags=(), verified=(), remaining=())
        if result.outcome is Outcome.UNHEALED or result.patch_is_private:
            return replace(result, outcome=Outcome.UNHEALED, files=())
        repo, whole, patch = self.remote.repo, under, b""
        is_riding = folder.parent.name == CHECKS_FOLDER and not (folder / "fix.patch").exists()
        if not is_riding:  # else the fixes for other checks turn it green
            patch = read_file(folder, "fix.patch", MAX_PATCH_BYTES)
            whole = from_patch(repo, patch, result.head)
            if not whole:
                raise Refused("refused the patch: it is empty")
        fix = between(under, whole)
        ruling = judge(fix, policy)
        refusals = ruling.refusals + (judge(whole, policy).refusals if under else [])
        if refusals:
            raise Refused(f"refused the patch: {'; '.join(list(dict.fromkeys(refusals))[:5])}")
        _require_all_of(patch, folder, result)
        # No experiment can be run here, and the report's account of one may be forged.
        found = [*_size_flags(fix, policy, result), *changes_to_tests(fix, policy), *ruling.flags]
        flags = list(dict.fromkeys([*found, *result.flags]))
        tree = applied(repo, whole, result.head)
        return replace(
            result, fix=fix, under=under, verified_tree=tree, files=summarise(fix), flags=flags
        )


def _require_all_of(patch: bytes, folder: Path, result: Result) -> None:
    """Refuse a patch that is lost or cut short. One that ends between two files still applies."""
    verified = json.loads(read_file(folder, "report.json", MAX_REPORT_BYTES)).get("patch_sha256")
    is_another = verified not in (None, hashlib.sha256(patch).hexdigest())
    if not patch and (is_another or result.files):
        raise Refused(f"refused: {folder / 'fix.patch'} is missing")
    if is_another:
        raise Refused("refused the patch: it is cut short, or is not the one that was verified")


def _size_flags(fix: Fix, policy: Policy, result: Result) -> list[str]:
    """Refuse an LLM's fix that is over the limits, and warn of one that is said to be a rule's.

    The limits spare a rule's edits, and only the healing job knows which edits those are.
    """
    excess = size_refusal(tuple(filter(_needs_judgement, fix)), policy)
    llm_rules = {attempt.rule for attempt in result.attempts if attempt.model}
    if excess and llm_rules.issuperset(result.rules):
        raise Refused(f"refused the patch: {excess}")
    return [f"{excess}; only a rule may do that, so see that it is mechanical"] if excess else []


def _as_digest(text: str) -> str:
    return text if re.fullmatch(r"[0-9a-f]{10}", text) else ""


def _needs_judgement(change: Change) -> bool:
    return not is_cosmetic(change) and PurePosixPath(change.path).name not in LOCK_FILES
