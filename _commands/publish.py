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
from parrot._commands.parcels import Customs, Listed, Parcel, chains_in, read_file, read_result
from parrot._delivery.board import Board, scratch_board
from parrot._delivery.context import Target, read_target
from parrot._delivery.delivery import UNKNOWN_CHECK, Delivery
from parrot._delivery.names import CheckName
from parrot._delivery.output import BASE_FOLDER, append_to_workflow_file, set_outputs
from parrot._delivery.report import Fault, Learned, Outcome, Result, main_url, overall
from parrot._delivery.rules import publish_rule
from parrot._delivery.tidy import tidy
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
    with scratch_board(checkout, target, signing) as board:
        remote = board.remote
        base = (remote.tip(target.base_branch) or target.base) if target.pr else target.head
        customs = Customs(remote, target, remote.fetch(base), pinned, redact)
        parcels, refusals = _vetted(folders, customs)
        for refusal in refusals:
            say(redact(refusal.why))
        if refusals:  # which is how a worker tells this from a failure that may pass
            _set_reason("refused", redact(refusals[0].why))
        refused = {each.check: each.why for each in reversed(refusals) if each.check}
        for parcel in parcels:
            refused.pop(parcel.result.name, None)
        if not refused and all(parcel.result.is_green for parcel in parcels):
            results = [parcel.result for parcel in parcels]
            if results or not refusals:
                tidy(board, [result.name for result in results], redact)
        else:
            parcels = _with_their_bases(board, customs, parcels, settings)
            results = _deliver(board, parcels, form, settings, redact, refused)
            otherwise = "a comment" if board.comment else "nothing, for want of a PR to comment on"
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


def _vetted(folders: Sequence[Path], customs: Customs) -> tuple[list[Parcel], list[_Refusal]]:
    chains: list[list[Parcel]] = []
    refusals: list[_Refusal] = []
    for given in dict.fromkeys(folders):
        try:
            for chain in chains_in(given):
                chains.append(_vetted_chain(chain, customs, refusals))
        except Refused as refusal:
            refusals.append(_Refusal(str(refusal), UNKNOWN_CHECK))
    chains = [chain for chain in chains if chain]
    chains.sort(key=lambda chain: (len(chain) == 1, _PRECEDENCE.index(chain[0].result.collection)))
    by_key: dict[str, Parcel] = {}
    for parcel in (parcel for chain in chains for parcel in chain):
        first = by_key.setdefault(parcel.result.name.key, parcel)
        if first.folder != parcel.folder:
            say(f"{parcel.folder} is passed over: {first.folder} is also for {first.result.name}")
    return list(by_key.values()), refusals


def _vetted_chain(
    chain: Sequence[Listed], customs: Customs, refusals: list[_Refusal]
) -> list[Parcel]:
    """The checks of one `parrot fix`, which has verified all their fixes together."""
    parcels: list[Parcel] = []
    floors: dict[str, Fix] = {}
    is_whole = True
    for listed in chain:
        result = listed.row
        try:
            result = read_result(listed.folder)
            parcel = customs.vet(listed.folder, result, floors.get(result.charm_path, ()))
        except Refused as refusal:
            check = None if result and result.is_green else customs.name_of(result)
            refusals.append(_Refusal(f"{listed.folder.name}: {refusal}", check))
            is_whole &= not check
            continue
        parcels.append(parcel)
        if parcel.result.has_a_fix_for_the_head:
            floors[result.charm_path] = parcel.result.whole_fix
    if not is_whole:
        riding = [p for p in parcels if p.result.has_a_fix_for_the_head and not p.result.fix]
        why = "refused: it passes only with the other fixes, and one of those was refused"
        refusals += (_Refusal(f"{each.folder.name}: {why}", each.result.name) for each in riding)
        return [each for each in parcels if each not in riding]
    if not floors:
        return parcels
    repo, tree = customs.remote.repo, customs.target.head
    for fix in floors.values():
        tree = applied(repo, rebased(repo, fix, tree)[0], tree)
    return [replace(each, result=replace(each.result, verified_tree=tree)) for each in parcels]


def _with_their_bases(
    board: Board, customs: Customs, parcels: list[Parcel], settings: Settings
) -> list[Parcel]:
    """Deliver the fixes for faults of the base. Nothing from a fork's PR is proposed for it."""
    blamed = [each for each in parcels if each.result.fault in (Fault.BASE, Fault.BOTH)]
    folders = {each.result.name.key: each.folder / BASE_FOLDER for each in blamed}
    base = board.for_the_base(customs.base)
    if board.target.fork or base.target.is_fix_branch:
        return parcels
    customs, found = replace(customs, target=base.target), []
    for key, folder in folders.items():
        try:
            if (folder / "report.json").exists() and (
                result := read_result(folder)
            ).name.key == key:
                found.append(customs.vet(folder, result, ()))
        except Refused as refusal:
            say(customs.redact(f"the fix for the base was not delivered: {refusal}"))
    try:
        results = _deliver(base, found, Deliver.PR, settings, customs.redact, {}) if found else []
    except ParrotError as error:
        say(customs.redact(f"the fix for the base was not delivered: {error}"))
        return parcels
    on_base = {result.name.key: result for result in results}
    return [replace(p, result=_linked(p.result, on_base.get(p.result.name.key))) for p in parcels]


def _linked(result: Result, on_base: Result | None) -> Result:
    if not on_base:
        return result
    if on_base.pr_url and result.fault is Fault.BASE:
        result = replace(result, outcome=Outcome.HEALED, pr_url=on_base.pr_url)
    return replace(result.offering(on_base), base_pr_url=on_base.pr_url)


def _deliver(
    board: Board,
    parcels: Sequence[Parcel],
    form: Deliver,
    settings: Settings,
    redact: Redactor,
    refused: Mapping[CheckName, str],
) -> list[Result]:
    delivery = Delivery(board, [parcel.result for parcel in parcels], form, redact, refused)
    delivery.send()
    amended = []
    for parcel, result in zip(parcels, delivery.results, strict=True):
        if result.has_a_fix_for_the_head and not result.left_alone and parcel.rules:
            learned = [
                _adopt(parcel.folder, name, result, board.target, settings, redact)
                for name in parcel.rules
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
