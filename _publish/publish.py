"""Deliver the output folders of earlier runs as one fix PR and one comment.

None of the charm's code is run or checked out here. The caller says where the results go, and the
gate takes its settings from the base branch.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError, Refused
from parrot._base.options import Deliver, Signing
from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._ci.answer import answer_the_run, holding_back_no_fix
from parrot._ci.recording import record_pass
from parrot._delivery.branch_state import BranchState, scratch_branch_state
from parrot._delivery.delivery import Delivery, tidy
from parrot._delivery.rule_publishing import publish_rule
from parrot._delivery.target import Target
from parrot._publish.artifacts import Artifact, ArtifactValidator, read_file, read_result
from parrot._report.names import CheckName
from parrot._report.output import BASE_FOLDER
from parrot._report.result import Fault, Learned, Outcome, Result, main_url, overall
from parrot._rules.library import Library
from parrot._rules.schema import MAX_RULE_BYTES, NAME_PATTERN, parse_rule
from parrot._rules.scripts import scripts_in
from parrot._rules.vetting import learned_faults, learned_fields
from parrot._runner import parrot
from parrot._workspace.checkout import Checkout


@dataclass(frozen=True)
class Publication:
    """What came of publishing some output folders."""

    results: Sequence[Result] = ()
    """The results that were accepted, each with the URL of its fix."""
    refusals: Sequence[str] = ()
    """The reason for each folder that was refused."""
    outcome: Outcome | None = None
    """The outcome of all the checks as one, or None if there was no check."""

    @property
    def pr_url(self) -> str | None:
        return main_url(self.results)

    @property
    def left_alone(self) -> str:
        """The reason why a person does not want one of the fixes, if one does not."""
        return next((result.left_alone for result in self.results if result.left_alone), "")


def publish(
    folders: Sequence[Path],
    target: Target,
    checkout: Checkout,
    form: Deliver,
    signing: Signing,
    *,
    charm_paths: Sequence[str],
    environ: Mapping[str, str],
) -> Publication:
    """Validate the folders and deliver their results. One that is refused holds back no other.

    `charm_paths`, if there are any, are the only charms served, from the repository's root.
    `environ` says where learned rules go, and which secrets to redact.
    """
    settings, redact = parrot.settings(environ), Redactor.from_environment(environ)
    if target.is_fix_branch:
        say("there is nothing to deliver")
        return Publication()
    with scratch_branch_state(checkout, target, signing) as branch:
        remote = branch.remote
        _follow_the_run(branch, redact)
        base = (remote.tip(target.base_branch) or target.base) if target.pr else target.head
        validator = ArtifactValidator(remote, target, remote.fetch(base), charm_paths, redact)
        artifacts, refusals = validator.validate_all(folders)
        reasons = [redact(refusal.why) for refusal in refusals]
        say("\n".join(reasons))
        results = [artifact.result for artifact in artifacts]
        refused = {each.check: each.why for each in reversed(refusals) if each.check}
        for result in results:
            refused.pop(result.name, None)
        if refused or not all(result.is_green for result in results):
            artifacts = _deliver_to_the_base(branch, validator, artifacts, settings)
            results = _deliver(branch, artifacts, form, settings, redact, refused)
            if not all(result.is_green for result in results):
                say(f"delivered {_where(results, branch)}")
        elif any(result.outcome is Outcome.FLAKY for result in results) and branch.is_current():
            Delivery(branch, results, form, redact).send()  # which records the flaky tests
        elif results or not refusals:
            tidy(branch, [result.name for result in results], redact)
    outcomes = [result.outcome for result in results] + [Outcome.UNHEALED] * len(refused)
    return Publication(results, reasons, overall(outcomes) if outcomes else None)


def _follow_the_run(branch: BranchState, redact: Redactor) -> None:
    """Under `workflow_run`, explain the jobs that failed, or take back what was said of them."""
    run = branch.target.run
    with holding_back_no_fix(redact):
        if run and run.has_failed:
            answer_the_run(branch, redact)
        elif run and run.has_passed:
            record_pass(branch, redact)


def _where(results: Sequence[Result], branch: BranchState) -> str:
    review = next((result.review_url for result in results if result.review_url), None)
    otherwise = "a comment" if branch.comment else "nothing, for want of a PR to comment on"
    return main_url(results) or review or otherwise


def _deliver_to_the_base(
    branch: BranchState, validator: ArtifactValidator, artifacts: list[Artifact], settings: Settings
) -> list[Artifact]:
    """Deliver the fixes for faults of the base, and return the artifacts with links to them."""
    base, redact = branch.for_the_base(validator.base), validator.redact
    if branch.target.fork or base.target.is_fix_branch:  # a fork proposes nothing for the base
        return artifacts
    found = _fixes_for_the_base(artifacts, replace(validator, target=base.target))
    try:
        results = _deliver(base, found, Deliver.PR, settings, redact, {}) if found else []
    except ParrotError as error:
        say(redact(f"the fix for the base was not delivered: {error}"))
        return artifacts
    on_base = {result.name.key: result for result in results}
    return [
        replace(each, result=each.result.with_base_result(on_base[each.result.name.key]))
        if each.result.name.key in on_base
        else each
        for each in artifacts
    ]


def _fixes_for_the_base(
    artifacts: Sequence[Artifact], validator: ArtifactValidator
) -> list[Artifact]:
    found = []
    for artifact in artifacts:
        folder = artifact.folder / BASE_FOLDER
        is_blamed = artifact.result.fault in (Fault.BASE, Fault.BOTH)
        if not is_blamed or not (folder / "report.json").exists():
            continue
        try:
            result = read_result(folder)
            if result.name.key == artifact.result.name.key:
                found.append(validator.validate(folder, result, ()))
        except Refused as error:
            say(validator.redact(f"the fix for the base was not delivered: {error}"))
    return found


def _deliver(
    branch: BranchState,
    artifacts: Sequence[Artifact],
    form: Deliver,
    settings: Settings,
    redact: Redactor,
    refused: Mapping[CheckName, str],
) -> list[Result]:
    """Send the results, and then publish the rules that were learned from the delivered fixes."""
    delivery = Delivery(branch, [each.result for each in artifacts], form, redact, refused)
    delivery.send()
    amended = []
    for artifact, result in zip(artifacts, delivery.results, strict=True):
        if result.has_a_fix_for_the_head and not result.left_alone and artifact.rules:
            learned = [
                _adopt_rule(name, artifact, branch.target, settings, redact)
                for name in artifact.rules
            ]
            for each in learned:
                say(redact(f"rule {each.rule}: {each.state}, {each.detail}"))
            amended.append(replace(result, learned=learned))
    if amended:
        delivery.amend(amended)
    return delivery.results


def _adopt_rule(
    name: str, artifact: Artifact, target: Target, settings: Settings, redact: Redactor
) -> Learned:
    """Vet a rule that the healing job says it has learned, and publish it if it passes."""
    folder, result = artifact.folder, artifact.result
    try:
        if not re.fullmatch(NAME_PATTERN, name):
            raise Refused("that is not a rule's name")
        library = Library.load(settings.home, parrot.registries)
        data = read_file(folder, f"learned/rules/{name}.rule.yaml", MAX_RULE_BYTES)
        spec = parse_rule(data, learned_fields(name, result.collection))
        wanted = {step.action for step in spec.then if re.fullmatch(NAME_PATTERN, step.action)}
        scripts = []
        for action in wanted - library.scripts.keys() - library.registries.steps.keys():
            found = scripts_in(read_file(folder, f"learned/actions/{action}.py", MAX_RULE_BYTES))
            scripts += (script for script in found if script.name == action)
        rule = library.link(spec, data, None, tuple(scripts))
        faults = learned_faults(rule, library, redact, [result.charm, target.host.repository])
        if faults:
            raise Refused("; ".join(faults))
    except ParrotError as error:
        return Learned(name, "rejected", str(error))
    return publish_rule(rule, settings, library, bool(target.fork))
