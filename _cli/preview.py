"""`parrot rules test --charm-path`: what rules would do to a charm, which is left as it is."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parrot._base.console import inert
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import Collection, Deliver, Options
from parrot._base.text import one_line
from parrot._checks.log import read_saved
from parrot._cli.tables import print_json
from parrot._learning.replay import replay
from parrot._pipeline.rehearsal import QUICK, failure_of, has_env, rehearsal, starting_from
from parrot._review.look_ahead import with_hidden_failures
from parrot._rules.library import Library, Rule
from parrot._runner import parrot
from parrot._state.history import History
from parrot._state.run import Run


def preview(
    charm_path: Path,
    chosen: Rule | None,
    library: Library,
    log: Path | None,
    collection: str | None,
    env: str,
    as_json: bool,
) -> int:
    """Return 0 if a rule heals the check. With no collection, that is the first one that fails."""
    collections = [Collection(collection)] if collection else QUICK
    if chosen:
        collections = [each for each in collections if library.serves(chosen.spec, each)]
        if not collections:
            raise SetupError(f"{chosen.name} is not for {collection or 'lint, static or unit'}")
    if Collection.ITEST in collections:
        raise SetupError("itest needs a Juju model; run `parrot itest --dry-run` to see that diff")
    ran = []
    for each in collections:
        with tempfile.TemporaryDirectory(prefix="parrot-") as output:
            options = Options(each, charm_path, Deliver.PATCH, output_dir=Path(output), env=env)
            with rehearsal(options, os.environ, parrot) as run:
                if not has_env(run) or run.check.env in ran:
                    continue
                ran.append(run.check.env)
                if history := _failing(run, log):
                    free = [rule for rule in run.rules if not rule.spec.llm_config]
                    rows = [_tried(run, history, rule) for rule in ([chosen] if chosen else free)]
                    _print([row for row in rows if chosen or row["matches"]], run, as_json)
                    return 0 if any(row["heals"] for row in rows) else 1
    if not ran:
        names = env or " or ".join(each.tox_env for each in collections)
        raise SetupError(f"the charm has no tox env called {names}; name one with --env")
    raise ParrotError(f"tox -e {','.join(ran)} passes, so there is no failure to try a rule on")


def _failing(run: Run, log: Path | None) -> History | None:
    if log:
        saved = read_saved(log, run.check.charm.path, run.notes.redact)
        failure = run.check.failure(saved, run.notes.redact)
    elif not (failure := failure_of(run, run.workspace.origin, "a copy of the charm")):
        return None
    return starting_from(run, with_hidden_failures(run, run.workspace.origin, failure))


def _tried(run: Run, history: History, rule: Rule) -> dict[str, Any]:
    row = {
        "name": rule.name,
        "matches": False,
        "captures": {},
        "diff": "",
        "flags": [],
        "heals": False,
    }
    try:
        captures = rule.spec.match(run.facts(history.failure))
    except TimeoutError:
        return row | {"result": "its regex takes too long"}
    if not isinstance(captures, dict):
        return row | {"result": f"it does not match; not true: {one_line(str(captures), 160)}"}
    replayed = replay(run, history, rule, captures)
    return row | {
        "matches": True,
        "captures": captures,
        "diff": replayed.diff,
        "flags": list(replayed.flags),
        "heals": replayed.verdict.is_green,
        "result": replayed.result,
    }


def _print(rows: Sequence[dict[str, Any]], run: Run, as_json: bool) -> None:
    if as_json:
        print_json(rows)
        return
    for row in rows:
        lines = [f"# {row['name']}: {row['result']}", *(f"# look at: {e}" for e in row["flags"])]
        print(inert("\n".join([*lines, row["diff"]])))
    if not rows:
        print(f"tox -e {run.check.env} fails, and no rule matches that needs no LLM")
