"""`parrot rules test`: show which rules match a saved log, or what they would do to a charm."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from parrot._base.console import inert
from parrot._base.errors import ParrotError, SetupError
from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._base.text import one_line
from parrot._checks.log import Log, read_saved
from parrot._cli.rule_lookup import find_rule, load_library, read_rule_file
from parrot._cli.shared_options import (
    COLLECTION,
    FILE,
    PATH,
    env_option,
    json_option,
    single_option,
)
from parrot._cli.tables import print_json, print_table
from parrot._learning.replay import replay
from parrot._pipeline.check_healer import CheckHealer
from parrot._pipeline.rehearsal import QUICK, rehearsal, starting_from
from parrot._pipeline.request import OneCheck
from parrot._rules.library import Library, Rule
from parrot._state.active_rules import Match
from parrot._state.history import History


@click.command()
@click.argument("path", metavar="[LOG]", type=FILE, required=False)
@single_option("--charm-path", type=PATH, help="Show each matching rule's diff on this charm.")
@single_option("--rule", help="Only this one: a name, or a rule file.")
@click.option("--collection", type=COLLECTION, help="[default: the log's, or the first to fail]")
@env_option
@json_option
def test(
    path: Path | None,
    charm_path: Path | None,
    rule: str | None,
    collection: str | None,
    env: str,
    as_json: bool,
) -> int:
    """Say which rules match a saved log, or show what they do to a charm. Changes nothing.

    \b
    Examples:
      parrot rules test unit.log
      parrot rules test --charm-path charms/my-charm --rule draft.rule.yaml
    """
    if not (path or charm_path or rule):
        raise click.UsageError("give a saved log, or a charm with --charm-path")
    library, chosen = load_library(), None
    if rule:
        is_a_file = Path(rule).is_file()
        chosen = read_rule_file(library, Path(rule)) if is_a_file else find_rule(library, rule)
    if path:
        log = _saved_log(path)
        collection = collection or _collection_of(log)
        if not charm_path:
            _test_on_a_log(path, log, library, chosen, collection, as_json)
            return 0
    if chosen and chosen.spec.llm_config:
        raise SetupError(f"{chosen.name} asks an LLM; run the check with --dry-run to see its diff")
    collections = _collections_to_try(library, chosen, collection)
    return _test_on_a_charm(charm_path or Path(), chosen, path, collections, env, as_json)


def _saved_log(path: Path) -> Log:
    log = read_saved(path, None, Redactor())
    # tox names the charm's folder, which a real run takes out of the paths.
    place = re.search(r"(?m)^\S+: exit \S+ \(.*?\) (.+?)> ", log.output)
    return read_saved(path, Path(place[1]), Redactor()) if place else log


def _collection_of(log: Log) -> str | None:
    env = re.search(r"(?m)^(lint|static|unit|integration): ", log.output)
    return env[1].replace("integration", "itest") if env else None


def _match(rule: Rule, facts: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Return the rule's captures, and the reason if it does not match."""
    try:
        found = rule.spec.match(facts)
    except TimeoutError:
        return {}, "its regex takes too long"
    if isinstance(found, dict):
        return found, ""
    return {}, f"not true: {one_line(str(found), 160)}"


def _test_on_a_log(
    path: Path,
    log: Log,
    library: Library,
    chosen: Rule | None,
    collection: str | None,
    as_json: bool,
) -> None:
    """Print a row for each rule, and raise an error if none of them is about this failure."""
    rules = [chosen] if chosen else sorted(library.rules.values(), key=lambda r: r.spec.order)
    rows = [_row_for_a_log(library, rule, log, collection) for rule in rules]
    matching = [rule for rule, row in zip(rules, rows, strict=True) if row["matches"]]
    rows.sort(key=lambda row: not row["matches"])
    if as_json:
        print_json(rows)
    else:
        print_table(rows, ["name", "matches", "why", "captures"])
    if chosen and not matching:
        raise ParrotError(f"{chosen.name} does not match {path}")
    if not chosen and all(map(_is_a_catch_all, matching)):
        but = ", except those that take every failure of their check" if matching else ""
        raise ParrotError(f"no rule matches {path}{but}")


def _row_for_a_log(library: Library, rule: Rule, log: Log, wanted: str | None) -> dict[str, Any]:
    served = [each for each in library.collections_of(rule.spec) if wanted in (None, each)]
    if not served:
        captures, why = {}, f"it is not for {wanted}"
    elif rule.name in library.disabled:
        captures, why = {}, "it is disabled"
    else:
        captures, why = _match(rule, log.facts() | {"collection": served[0], "digest": log.digest})
    return {"name": rule.name, "matches": not why, "why": why, "captures": captures}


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


def _test_on_a_charm(
    charm_path: Path,
    chosen: Rule | None,
    log: Path | None,
    collections: Sequence[Collection],
    env: str,
    as_json: bool,
) -> int:
    """Try the rules on the first of the checks that fails, and return 0 if one of them heals it."""
    ran = []
    for each in collections:
        with (
            tempfile.TemporaryDirectory(prefix="parrot-") as output,
            rehearsal(OneCheck(each, charm_path, env), Path(output), os.environ) as healer,
        ):
            name = healer.reruns.check.env
            if name in ran or not healer.reruns.toolchain.check_commands:
                continue
            ran.append(name)
            history = _failing_history(healer, log)
            if history:
                rules = [chosen] if chosen else healer.rules.deterministic
                rows = [_row_for_a_charm(healer, history, rule) for rule in rules]
                _print_diffs([row for row in rows if chosen or row["matches"]], name, as_json)
                return 0 if any(row["heals"] for row in rows) else 1
    if not ran:
        names = env or " or ".join(each.tox_env for each in collections)
        raise SetupError(f"the charm has no tox env called {names}; name one with --env")
    raise ParrotError(f"tox -e {','.join(ran)} passes, so there is no failure to try a rule on")


def _failing_history(healer: CheckHealer, log: Path | None) -> History | None:
    """Return the history that starts at the check's failure, or None if the check passes."""
    check, redact, origin = healer.reruns.check, healer.notes.redact, healer.workspace.origin
    if log:
        failure = check.failure(read_saved(log, check.charm.path, redact), redact)
    else:
        failure = healer.reruns.failure_on(origin, "on a copy of the charm")
    if not failure:
        return None
    return starting_from(healer, healer.look_ahead.with_hidden_failures(origin, failure))


def _row_for_a_charm(healer: CheckHealer, history: History, rule: Rule) -> dict[str, Any]:
    captures, why_not = _match(rule, healer.rules.facts(history.failure))
    row = {"name": rule.name, "matches": not why_not, "captures": captures}
    if why_not:
        result = f"it does not match; {why_not}"
        return row | {"diff": "", "flags": [], "heals": False, "result": result}
    replayed = replay(Match(rule, captures), history, healer.reviewer)
    return row | {
        "diff": replayed.diff,
        "flags": list(replayed.flags),
        "heals": replayed.verdict.is_green,
        "result": replayed.result,
    }


def _print_diffs(rows: Sequence[dict[str, Any]], env: str, as_json: bool) -> None:
    if as_json:
        print_json(rows)
        return
    for row in rows:
        lines = [f"# {row['name']}: {row['result']}", *(f"# look at: {e}" for e in row["flags"])]
        print(inert("\n".join([*lines, row["diff"]])))
    if not rows:
        print(f"tox -e {env} fails, and no rule matches that needs no LLM")
