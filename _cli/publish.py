"""`parrot publish`: deliver other jobs' results as one.

Nothing of the charm's is run or checked out here. Where the results go comes from this job's
event, and the gate's settings from the base branch.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError, Refused, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import Collection, Deliver, Settings, Signing, under_actions
from parrot._base.text import one_line
from parrot._cli.artifacts import (
    Artifact,
    ArtifactValidator,
    Listed,
    chains_in,
    read_file,
    read_result,
)
from parrot._delivery.branch_state import BranchState, scratch_branch_state
from parrot._delivery.context import Target, read_target
from parrot._delivery.delivery import UNKNOWN_CHECK, Delivery
from parrot._delivery.rule_publishing import publish_rule
from parrot._delivery.tidy import tidy
from parrot._report.names import CheckName
from parrot._report.output import BASE_FOLDER, append_to_workflow_file, set_outputs
from parrot._report.result import Fault, Learned, Outcome, Result, main_url, overall
from parrot._rules.library import Library
from parrot._rules.schema import MAX_RULE_BYTES, NAME_PATTERN, parse_rule
from parrot._rules.scripts import scripts_in
from parrot._rules.vetting import learned_faults, learned_fields
from parrot._runner import parrot
from parrot._workspace.change import Fix
from parrot._workspace.checkout import find_checkout
from parrot._workspace.fix import applied, rebased

# Where two fixes conflict the first stands, and a lint fix is the cheapest to make again.
_PRECEDENCE = (Collection.ITEST, Collection.UNIT, Collection.STATIC, Collection.LINT)


@dataclass(frozen=True)
class _Refusal:
    why: str
    check: CheckName | None
    """The red check whose row must say so. None for a result that claims a pass."""


def publish(
    folders: Sequence[Path], charm_paths: Sequence[Path], form: Deliver, signing: Signing
) -> int:
    """A folder that is refused does not hold back the others, but the exit code is then 1."""
    checkout = find_checkout(Path.cwd())
    if not checkout or not under_actions(os.environ):
        raise SetupError(
            "publish works from a workflow's event; run it under Actions, in a checkout"
        )
    settings, redact = parrot.settings(os.environ), Redactor.from_environment(os.environ)
    pinned = [os.path.relpath(path.resolve(), checkout.root) for path in charm_paths]
    target = read_target(os.environ)
    if target.is_fix_branch:
        say("there is nothing to deliver")
        return 0
    otherwise = ""
    with scratch_branch_state(checkout, target, signing) as branch_state:
        remote = branch_state.remote
        base = (remote.tip(target.base_branch) or target.base) if target.pr else target.head
        validator = ArtifactValidator(remote, target, remote.fetch(base), pinned, redact)
        artifacts, refusals = _vetted(folders, validator)
        for refusal in refusals:
            say(redact(refusal.why))
        if refusals:  # which is how a worker tells this from a failure that may pass
            _set_reason("refused", redact(refusals[0].why))
        refused = {each.check: each.why for each in reversed(refusals) if each.check}
        for artifact in artifacts:
            refused.pop(artifact.result.name, None)
        if not refused and all(artifact.result.is_green for artifact in artifacts):
            results = [artifact.result for artifact in artifacts]
            if results or not refusals:
                tidy(branch_state, [result.name for result in results], redact)
        else:
            artifacts = _with_their_bases(branch_state, validator, artifacts, settings)
            results = _deliver(branch_state, artifacts, form, settings, redact, refused)
            otherwise = (
                "a comment" if branch_state.comment else "nothing, for want of a PR to comment on"
            )
    if outcomes := [*(result.outcome for result in results), *(Outcome.UNHEALED for _ in refused)]:
        set_outputs(overall(outcomes), main_url(results))
    if vetoes := [result.left_alone for result in results if result.left_alone]:
        _set_reason("left-alone", redact(vetoes[0]))
    if not all(result.is_green for result in results):
        review = next((result.review_url for result in results if result.review_url), None)
        say(f"delivered {main_url(results) or review or otherwise}")
    return int(bool(refusals))


def _set_reason(name: str, reason: str) -> None:
    append_to_workflow_file("GITHUB_OUTPUT", f"{name}={one_line(reason)}\n")


def _vetted(
    folders: Sequence[Path], validator: ArtifactValidator
) -> tuple[list[Artifact], list[_Refusal]]:
    chains: list[list[Artifact]] = []
    refusals: list[_Refusal] = []
    for given in dict.fromkeys(folders):
        try:
            for chain in chains_in(given):
                chains.append(_vetted_chain(chain, validator, refusals))
        except Refused as refusal:
            refusals.append(_Refusal(str(refusal), UNKNOWN_CHECK))
    chains = [chain for chain in chains if chain]
    chains.sort(key=lambda chain: (len(chain) == 1, _PRECEDENCE.index(chain[0].result.collection)))
    by_key: dict[str, Artifact] = {}
    for artifact in (artifact for chain in chains for artifact in chain):
        first = by_key.setdefault(artifact.result.name.key, artifact)
        if first.folder != artifact.folder:
            say(f"{artifact.folder} is passed over: {first.folder} is also for {first.result.name}")
    return list(by_key.values()), refusals


def _vetted_chain(
    chain: Sequence[Listed], validator: ArtifactValidator, refusals: list[_Refusal]
) -> list[Artifact]:
    """The checks of one `parrot fix`, which has verified all their fixes together."""
    artifacts: list[Artifact] = []
    floors: dict[str, Fix] = {}
    is_whole = True
    for listed in chain:
        result = listed.row
        try:
            result = read_result(listed.folder)
            artifact = validator.vet(listed.folder, result, floors.get(result.charm_path, ()))
        except Refused as refusal:
            check = None if result and result.is_green else validator.name_of(result)
            refusals.append(_Refusal(f"{listed.folder.name}: {refusal}", check))
            is_whole &= not check
            continue
        artifacts.append(artifact)
        if artifact.result.has_a_fix_for_the_head:
            floors[result.charm_path] = artifact.result.whole_fix
    if not is_whole:
        riding = [p for p in artifacts if p.result.has_a_fix_for_the_head and not p.result.fix]
        why = "refused: it passes only with the other fixes, and one of those was refused"
        refusals += (_Refusal(f"{each.folder.name}: {why}", each.result.name) for each in riding)
        return [each for each in artifacts if each not in riding]
    if not floors:
        return artifacts
    repo, tree = validator.remote.repo, validator.target.head
    for fix in floors.values():
        tree = applied(repo, rebased(repo, fix, tree)[0], tree)
    return [replace(each, result=replace(each.result, verified_tree=tree)) for each in artifacts]


def _with_their_bases(
    branch_state: BranchState,
    validator: ArtifactValidator,
    artifacts: list[Artifact],
    settings: Settings,
) -> list[Artifact]:
    """Deliver the fixes for faults of the base. Nothing from a fork's PR is proposed for it."""
    blamed = [each for each in artifacts if each.result.fault in (Fault.BASE, Fault.BOTH)]
    folders = {each.result.name.key: each.folder / BASE_FOLDER for each in blamed}
    base = branch_state.for_the_base(validator.base)
    if branch_state.target.fork or base.target.is_fix_branch:
        return artifacts
    validator, found = replace(validator, target=base.target), []
    for key, folder in folders.items():
        try:
            if (folder / "report.json").exists() and (
                result := read_result(folder)
            ).name.key == key:
                found.append(validator.vet(folder, result, ()))
        except Refused as refusal:
            say(validator.redact(f"the fix for the base was not delivered: {refusal}"))
    try:
        results = _deliver(base, found, Deliver.PR, settings, validator.redact, {}) if found else []
    except ParrotError as error:
        say(validator.redact(f"the fix for the base was not delivered: {error}"))
        return artifacts
    on_base = {result.name.key: result for result in results}
    return [replace(p, result=_linked(p.result, on_base.get(p.result.name.key))) for p in artifacts]


def _linked(result: Result, on_base: Result | None) -> Result:
    if not on_base:
        return result
    if on_base.pr_url and result.fault is Fault.BASE:
        result = replace(result, outcome=Outcome.HEALED, pr_url=on_base.pr_url)
    return replace(result.offering(on_base), base_pr_url=on_base.pr_url)


def _deliver(
    branch_state: BranchState,
    artifacts: Sequence[Artifact],
    form: Deliver,
    settings: Settings,
    redact: Redactor,
    refused: Mapping[CheckName, str],
) -> list[Result]:
    delivery = Delivery(
        branch_state, [artifact.result for artifact in artifacts], form, redact, refused
    )
    delivery.send()
    amended = []
    for artifact, result in zip(artifacts, delivery.results, strict=True):
        if result.has_a_fix_for_the_head and not result.left_alone and artifact.rules:
            learned = [
                _adopt(artifact.folder, name, result, branch_state.target, settings, redact)
                for name in artifact.rules
            ]
            for each in learned:
                say(redact(f"rule {each.rule}: {each.state}, {each.detail}"))
            amended.append(replace(result, learned=learned))
    if amended:
        delivery.amend(amended)
    return delivery.results


def _adopt(
    folder: Path,
    name: str,
    result: Result,
    target: Target,
    settings: Settings,
    redact: Redactor,
) -> Learned:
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
        if faults := learned_faults(rule, library, redact, [result.charm, target.host.repository]):
            raise Refused("; ".join(faults))
    except ParrotError as error:
        return Learned(name, "rejected", str(error))
    return publish_rule(rule, settings, library, bool(target.fork))
