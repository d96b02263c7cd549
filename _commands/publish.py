"""`parrot publish`: deliver another job's result, which the charm's own code may have forged.

Nothing of the charm's is run or checked out here. Where the result goes comes from this job's
event, and the gate's settings from the base branch.
"""

import os
import re
from pathlib import Path, PurePosixPath

from parrot._base.charm import METADATA_FILES, charm_name
from parrot._base.console import say
from parrot._base.errors import ParrotError, Refused, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import Environment, under_actions
from parrot._delivery.context import Target, read_target
from parrot._delivery.forms.pr import Delivery
from parrot._delivery.output import set_outputs
from parrot._delivery.remote import Remote
from parrot._delivery.report import (
    MAX_REPORT_BYTES,
    Learned,
    Outcome,
    Report,
    parse_report,
    summarise,
)
from parrot._delivery.rules import publish_rule
from parrot._delivery.tidy import tidy
from parrot._gate import Policy, judge, size_refusal
from parrot._gate.syntax import is_cosmetic
from parrot._rules.library import Library
from parrot._rules.schema import MAX_RULE_BYTES, NAME_PATTERN, parse_rule
from parrot._rules.scripts import scripts_in
from parrot._rules.vetting import learned_faults, learned_fields
from parrot._workspace.checkout import find_checkout
from parrot._workspace.fix import MAX_PATCH_BYTES, Fix, from_patch
from parrot._workspace.repo import Repo
from parrot.actions import BUILT_IN

_MAX_RULES = 3


def publish(folder: Path, charm_path: Path | None) -> int:
    checkout = find_checkout(Path.cwd())
    if not checkout or not under_actions():
        raise SetupError(
            "publish works from a workflow's event; run it under Actions, in a checkout"
        )
    environment, redact = Environment.read(), Redactor.from_environment(os.environ)
    report = parse_report(_read(folder, "report.json", MAX_REPORT_BYTES), folder / "report.json")
    report.pr_url = None
    if charm_path and charm_path.resolve() != (checkout.root / report.charm_path).resolve():
        raise Refused(f"refused: the result is for {report.charm_path}, not for {charm_path}")
    repo, target = Repo(checkout.root), read_target()
    if target.is_fix_branch or report.outcome is Outcome.FLAKY:
        say("there is nothing to deliver")
        return 0
    policy = _policy(repo, target, report, redact, is_pinned=charm_path is not None)
    report.charm = policy.charm_name
    if report.outcome is Outcome.PASSED:
        say(
            "\n".join(
                tidy(target, report.charm_path, report.charm, report.collection, report.suite)
            )
        )
        return 0
    if report.head != target.head:
        raise Refused(
            f"dropped: the result was not verified on this run's head, {target.head[:12]}"
        )
    fix = _vetted_fix(repo, folder, report, policy)
    claimed, report.learned = report.learned, []
    delivery = Delivery(repo, target, report, fix, redact)
    delivery.send()
    if report.outcome is Outcome.HEALED:
        names = [each.rule for each in claimed if each.state == "kept"][:_MAX_RULES]
        report.learned = [
            _adopt(folder, name, report, target, environment, redact) for name in names
        ]
    for each in report.learned:
        say(redact(f"rule {each.rule}: {each.state}, {each.detail}"))
    if report.learned:
        delivery.amend()
    set_outputs(report.outcome, report.pr_url)
    say(f"delivered {report.pr_url or 'a comment'}")
    return 0


def _read(folder: Path, name: str, limit: int) -> bytes:
    path = folder.resolve() / name
    if path.resolve() != path or not path.is_file():
        raise Refused(f"refused: {folder / name} is missing, or is not a plain file")
    if path.stat().st_size > limit:
        raise Refused(f"refused: {name} is larger than {limit:,} bytes")
    return path.read_bytes()


def _policy(
    repo: Repo, target: Target, report: Report, redact: Redactor, *, is_pinned: bool
) -> Policy:
    folder = PurePosixPath(report.charm_path)
    if folder.is_absolute() or ".." in folder.parts or str(folder) != report.charm_path:
        raise Refused(f"refused: {report.charm_path!r} is not a folder of this repository")
    remote = Remote(repo, target.host)
    head = remote.fetch(target.head)
    base = remote.fetch(remote.tip(target.base_branch) or target.base) if target.pr else head
    # The base branch's name for the charm decides which library under lib/ is its own.
    found = (
        repo.read(commit, str(folder / name)) for commit in (base, head) for name in METADATA_FILES
    )
    metadata = list(filter(None, found))
    if (
        not metadata and not is_pinned
    ):  # else a forged path could widen the gate to the whole repository
        raise Refused(f"refused: {folder} has no charmcraft.yaml; name the charm with --charm-path")
    name = charm_name(metadata, folder.name or repo.root.name)
    return Policy.read(str(folder), name, lambda file: repo.read(base, str(folder / file)), redact)


def _vetted_fix(repo: Repo, folder: Path, report: Report, policy: Policy) -> Fix:
    if report.outcome is Outcome.UNHEALED or report.patch_is_private:
        report.outcome, report.files = Outcome.UNHEALED, []
        return ()
    fix = from_patch(repo, _read(folder, "fix.patch", MAX_PATCH_BYTES), report.head)
    ruling = judge(fix, policy)
    # The report cannot be believed about whether a model wrote this, so the limits always hold.
    too_big = size_refusal(tuple(change for change in fix if not is_cosmetic(change)), policy)
    if refusals := [*ruling.refusals, *filter(None, [too_big]), *["it is empty"] * (not fix)]:
        raise Refused(f"refused the patch: {'; '.join(refusals[:5])}")
    report.files = summarise(fix)
    report.flags = list(dict.fromkeys([*ruling.flags, *report.flags]))
    return fix


def _adopt(
    folder: Path,
    name: str,
    report: Report,
    target: Target,
    environment: Environment,
    redact: Redactor,
) -> Learned:
    try:
        if not re.fullmatch(NAME_PATTERN, name):
            raise Refused("that is not a rule's name")
        library = Library.load(environment.home)
        data = _read(folder, f"learned/rules/{name}.rule.yaml", MAX_RULE_BYTES)
        spec = parse_rule(data, learned_fields(name, report.collection))
        wanted = {step.action for step in spec.then if re.fullmatch(NAME_PATTERN, step.action)}
        scripts = []
        for action in wanted - library.scripts.keys() - BUILT_IN.keys():
            found = scripts_in(_read(folder, f"learned/actions/{action}.py", MAX_RULE_BYTES))
            scripts += (script for script in found if script.name == action)
        rule = library.link(spec, data, None, tuple(scripts))
        if faults := learned_faults(rule, library, redact, [report.charm, target.host.repository]):
            raise Refused("; ".join(faults))
    except ParrotError as error:
        return Learned(name, "rejected", str(error))
    return publish_rule(rule, environment, library, bool(target.fork))
