"""`parrot rules test`: show which rules match a saved log, or what they would do to a charm."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from parrot._base.charm import METADATA_FILES, Charm, charm_name
from parrot._base.command_checks import checks_in
from parrot._base.console import inert
from parrot._base.errors import ParrotError, SetupError
from parrot._base.folder_files import reader, tox_config_in
from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._base.text import one_line
from parrot._checks.failure import Failure
from parrot._cli.rule_lookup import find_rule, load_library, read_rule_file
from parrot._cli.saved_log import SavedLog, read_saved_log
from parrot._cli.shared_options import (
    COLLECTION,
    FILE,
    PATH,
    command_option,
    env_option,
    json_option,
    single_option,
)
from parrot._cli.shown_facts import bounded, conditions_as_text, facts_as_text
from parrot._cli.tables import print_json, print_table
from parrot._gate import Policy
from parrot._learning.replay import replay
from parrot._pipeline.check_healer import CheckHealer
from parrot._pipeline.rehearsal import QUICK, rehearsal, starting_from
from parrot._pipeline.request import OneCheck
from parrot._rules.execute import refused_globs
from parrot._rules.library import Library, Rule
from parrot._state.active_rules import Match
from parrot._state.history import History

type _Row = dict[str, Any]


@click.command()
@click.argument("path", metavar="[LOG]", type=FILE, required=False)
@single_option("--charm-path", type=PATH, help="Show each matching rule's diff on this charm.")
@single_option("--rule", help="Only this one: a name, or a rule file.")
@click.option("--collection", type=COLLECTION, help="[default: the log's, or the first to fail]")
@env_option
@command_option
@json_option
def test(
    path: Path | None,
    charm_path: Path | None,
    rule: str | None,
    collection: str | None,
    env: str,
    command: str | None,
    as_json: bool,
) -> int:
    """Say which rules match a saved log, or show what they do to a charm. Changes nothing.

    \b
    Examples:
      parrot rules test unit.log
      parrot rules test --charm-path charms/my-charm --rule draft.rule.yaml
      parrot rules test --command "just lint" --rule product_names
    """
    names_a_check = bool(charm_path or env or command is not None)
    if not (path or rule or names_a_check):
        raise click.UsageError("give a saved log, or a charm with --charm-path")
    folder = charm_path or Path()
    library, chosen = load_library(folder), None
    if rule:
        is_a_file = Path(rule).is_file()
        chosen = read_rule_file(library, Path(rule)) if is_a_file else find_rule(library, rule)
    saved = read_saved_log(path, folder) if path else None
    collection = collection or (saved.collection if saved else None)
    if saved and not charm_path and command is None:
        _test_on_a_log(saved, library, chosen, collection, as_json)
        return 0
    if chosen and chosen.spec.llm_config:
        raise SetupError(f"{chosen.name} asks an LLM; run the check with --dry-run to see its diff")
    if chosen:
        library = replace(library, rules=library.rules | {chosen.name: chosen})
    collections = _collections_to_try(library, chosen, collection)
    checks = _checks_to_try(OneCheck(collections[0], folder, env, command=command), collections)
    return _test_on_a_charm(list(checks), library, chosen, saved, as_json)


def _row(rule: Rule, facts: Mapping[str, str], why_not: str = "") -> _Row:
    """Return whether the rule matches, with its captures or the reason, and the facts it names."""
    try:
        found = {} if why_not else rule.spec.match(facts)
    except TimeoutError:
        found, why_not = {}, "its regex takes too long"
    if not isinstance(found, dict):
        found, why_not = {}, f"not true: {one_line(str(found), 160)}"
    named = bounded({each.fact: facts.get(each.fact, "") for each in rule.spec.when})
    row = {"name": rule.name, "matches": not why_not, "why": why_not}
    return row | {"captures": found, "facts": named, "refused": []}


def _print_facts(facts: Mapping[str, str], chosen: Rule | None) -> None:
    blocks = [facts_as_text(facts), *([conditions_as_text(chosen, facts)] if chosen else [])]
    print(inert("\n\n".join(blocks)), end="\n\n")


def _test_on_a_log(
    saved: SavedLog, library: Library, chosen: Rule | None, collection: str | None, as_json: bool
) -> None:
    """Print a row for each rule, and raise an error if none of them is about this failure."""
    rules = [chosen] if chosen else sorted(library.rules.values(), key=lambda r: r.spec.order)
    facts, policy = saved.log.facts() | {"digest": saved.log.digest}, _policy_here()
    rows = [_row_for_a_log(library, rule, facts, collection, policy) for rule in rules]
    matching = [rule for rule, row in zip(rules, rows, strict=True) if row["matches"]]
    rows.sort(key=lambda row: not row["matches"])
    if as_json:
        print_json(rows)
    else:
        assumed = collection or (library.collections_of(chosen.spec)[0] if chosen else "")
        _print_facts(facts | {"collection": assumed}, chosen)
        print_table(rows, ["name", "matches", "why", "captures"])
        for row in rows:
            for refusal in row["refused"]:
                print(inert(f"An edit of {row['name']} would be refused: {refusal}"))
    if chosen and not matching:
        raise ParrotError(f"{chosen.name} does not match {saved.path}")
    if not chosen and all(map(_is_a_catch_all, matching)):
        but = ", except those that take every failure of their check" if matching else ""
        raise ParrotError(
            f"no rule matches {saved.path}{but}; `parrot rules new --log FILE` starts one"
        )


def _policy_here() -> Policy:
    """Return what the gate would know of the current folder, which may be no charm's."""
    read = reader(Path())
    name = charm_name(list(filter(None, map(read, METADATA_FILES))), "")
    try:
        return Policy.read(".", name, read, Redactor())
    except SetupError:  # wrong settings do not keep a rule from being matched against a log
        return Policy(".", name)


def _row_for_a_log(
    library: Library, rule: Rule, facts: Mapping[str, str], wanted: str | None, policy: Policy
) -> _Row:
    served = [each for each in library.collections_of(rule.spec) if wanted in (None, each)]
    if not served:
        return _row(rule, facts, f"it is not for {wanted}")
    why_not = "it is disabled" if rule.name in library.disabled else ""
    row = _row(rule, {**facts, "collection": served[0]}, why_not)
    if row["matches"] and not rule.is_shipped:
        rounds = rule.spec.rounds(facts, row["captures"])
        refusals = (why for each in rounds for why in refused_globs(rule, each, policy).values())
        row["refused"] = list(dict.fromkeys(refusals))
    return row


def _is_a_catch_all(rule: Rule) -> bool:
    return all(condition.fact == "collection" for condition in rule.spec.when)


def _collections_to_try(
    library: Library, chosen: Rule | None, collection: str | None
) -> Sequence[Collection]:
    collections = [Collection(collection)] if collection else QUICK
    if chosen:
        collections = [each for each in collections if library.serves(chosen.spec, each)]
        if not collections:
            raise SetupError(f"{chosen.name} is not for {collection or 'lint, static or unit'}")
    if Collection.ITEST in collections:
        raise SetupError("itest needs a Juju model; run `parrot itest --dry-run` to see that diff")
    return collections


def _checks_to_try(asked: OneCheck, collections: Sequence[Collection]) -> Iterator[OneCheck]:
    """Yield the check that was named, or else the charm's checks of these collections."""
    if asked.command is not None:
        yield asked
        return
    folder = Charm.at(asked.charm_path).path
    commands = checks_in(folder)
    if asked.env in commands:
        own = commands[asked.env].collection
        if own not in collections:
            raise SetupError(f"{asked.env} is a {own} check, not one of {', '.join(collections)}")
        yield asked._replace(collection=own)
    elif asked.env:
        yield asked
    else:
        for each in collections if tox_config_in(reader(folder)) else ():
            yield asked._replace(collection=each)
        for check in commands.values():
            if check.collection in collections:
                yield asked._replace(collection=check.collection, env=check.name)


def _test_on_a_charm(
    checks: Sequence[OneCheck],
    library: Library,
    chosen: Rule | None,
    saved: SavedLog | None,
    as_json: bool,
) -> int:
    """Try the rules on the first of the checks that fails, and return 0 if one of them heals it."""
    ran = []
    for asked in checks:
        with (
            tempfile.TemporaryDirectory(prefix="parrot-") as output,
            rehearsal(asked, Path(output), os.environ, library) as healer,
        ):
            title = healer.reruns.check.title
            if title in ran or not healer.reruns.toolchain.check_commands:
                continue
            ran.append(title)
            history = _failing_history(healer, saved)
            if history:
                return _try_the_rules(healer, history, chosen, as_json)
    if not ran:
        names = " or ".join(each.env or each.collection.tox_env for each in checks)
        lacking = f"called {names}" if names else "of that collection"
        raise SetupError(f"the charm has no check {lacking}; name one with --env or --command")
    verb = "passes" if len(ran) == 1 else "pass"
    raise ParrotError(f"{', '.join(ran)} {verb}, so there is no failure to try a rule on")


def _failing_history(healer: CheckHealer, saved: SavedLog | None) -> History | None:
    """Return the history that starts at the check's failure, or None if the check passes."""
    origin, check = healer.workspace.origin, healer.reruns.check
    if saved and check.command:  # unlike tox, a command does not name itself in its output
        failure = Failure(check.read_text(saved.log.output, healer.notes.redact))
    elif saved:
        failure = Failure(saved.log)
    else:
        failure = healer.reruns.failure_on(origin, "on a copy of the charm")
    if not failure:
        return None
    return starting_from(healer, healer.look_ahead.with_hidden_failures(origin, failure))


def _try_the_rules(
    healer: CheckHealer, history: History, chosen: Rule | None, as_json: bool
) -> int:
    facts = healer.rules.facts(history.failure)
    rules = [chosen] if chosen else healer.rules.deterministic
    rows = [_row_for_a_charm(healer, history, rule, facts) for rule in rules]
    rows = [row for row in rows if chosen or row["matches"]]
    if as_json:
        print_json(rows)
    else:
        _print_facts(facts, chosen)
        _print_diffs(rows, healer.reruns.check.title)
    return 0 if any(row["heals"] for row in rows) else 1


def _row_for_a_charm(
    healer: CheckHealer, history: History, rule: Rule, facts: Mapping[str, str]
) -> _Row:
    row = _row(rule, facts)
    if not row["matches"]:
        result = f"it does not match; {row['why']}"
        return row | {"diff": "", "flags": [], "heals": False, "result": result}
    replayed = replay(Match(rule, row["captures"]), history, healer.reviewer)
    return row | {
        "diff": replayed.diff,
        "flags": list(replayed.flags),
        "refused": list(replayed.refused),
        "heals": replayed.verdict.is_green,
        "result": replayed.result,
    }


def _print_diffs(rows: Sequence[_Row], check: str) -> None:
    for row in rows:
        lines = [f"# {row['name']}: {row['result']}"]
        lines += (f"# look at: {flag}" for flag in row["flags"])
        lines += (f"# refused: {refusal}" for refusal in row["refused"])
        print(inert("\n".join([*lines, row["diff"]])))
    if not rows:
        print(inert(f"{check} fails, and no rule matches that needs no LLM"))
