"""`parrot rules`: what a maintainer does to the rules repository."""

import difflib
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from parrot._base.console import count, inert, say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import PACKAGE
from parrot._base.text import one_line
from parrot._checks.log import read_saved
from parrot._delivery import stats as statistics
from parrot._delivery.rules import files_of
from parrot._rules import search as index
from parrot._rules.library import Library, Rule, read_bounded
from parrot._rules.schema import RuleError
from parrot._rules.scripts import scripts_in
from parrot._rules.vetting import conflicts, learned_faults, rule_faults
from parrot._runner import parrot


def list_rules(as_json: bool) -> int:
    library = _library()
    rows = [
        _summary(library, rule)
        for rule in sorted(library.rules.values(), key=lambda r: r.spec.order)
    ]
    rows += (_summary(library, rule, "ephemeral") for rule in _candidates(library))
    return _print(as_json, rows, rows, ["name", "collection", "kind", "state", "origin"])


def show(name: str, as_json: bool) -> int:
    library = _library()
    candidate = next((rule for rule in _candidates(library) if rule.name == name), None)
    rule = candidate or _named(library, name)
    summary = _summary(library, rule, "ephemeral" if candidate else "")
    if as_json:
        return _print(True, summary | {"rule": rule.spec.model_dump(exclude_none=True)})
    reason = library.disabled.get(name)
    print(f"# file: {rule.path}\n# origin: {summary['origin']}")
    print(f"# state: {summary['state']}" + (f" ({one_line(inert(reason))})" if reason else ""))
    print(
        inert(read_bounded(rule.path).decode("utf-8-sig", "replace") if rule.path else ""), end=""
    )
    return 0


def check(as_json: bool) -> int:
    library = parrot.library(os.environ)
    problems = list(library.problems)
    active = [rule for name, rule in library.rules.items() if name not in library.disabled]
    active.sort(key=lambda rule: rule.spec.order)
    for position, rule in enumerate(active):
        later = [other.spec for other in active[position + 1 :]]
        faults = list(rule_faults(rule.spec)) or list(conflicts(rule.spec, later, library))
        if rule.spec.llm_config and not re.search(
            r"\{(briefing|output|stdout|stderr)\}", rule.prompt
        ):
            faults.append("its prompt never shows the failure; add {briefing}")
        problems += (f"{rule.path}: {fault}" for fault in faults)
    problems += (
        f"{name}.disabled: there is no such rule"
        for name in library.disabled.keys() - library.rules.keys()
    )
    if as_json:
        _print(True, {"rules": len(library.rules), "problems": problems})
    else:
        total = f"{count(len(library.rules), 'rule')}, {count(len(problems), 'problem')}"
        print(inert("\n".join([*problems, total])))
    return int(bool(problems))


def test(path: Path, collection: str | None, as_json: bool) -> int:
    library = _library()
    log = read_saved(path, None, Redactor())
    # tox names the env and the charm's folder, which a real run takes out of the paths.
    if place := re.search(r"(?m)^\S+: exit \S+ \(.*?\) (.+?)> ", log.output):
        log = read_saved(path, Path(place[1]), Redactor())
    env = re.search(r"(?m)^(lint|static|unit|integration): ", log.output)
    collection = collection or (env[1].replace("integration", "itest") if env else None)
    rows = []
    for rule in sorted(library.rules.values(), key=lambda each: each.spec.order):
        served = [each for each in library.collections_of(rule.spec) if collection in (None, each)]
        try:
            result = rule.spec.match(
                log.facts() | {"collection": next(iter(served), ""), "digest": log.digest}
            )
            why = "" if isinstance(result, dict) else f"not true: {one_line(str(result), 160)}"
        except TimeoutError:
            result, why = None, "its regex takes too long"
        if not served:
            why = f"it is not for {collection}"
        elif rule.name in library.disabled:
            why = "it is disabled"
        captures = result if isinstance(result, dict) and not why else {}
        rows.append({"name": rule.name, "matches": not why, "why": why, "captures": captures})
    rows.sort(key=lambda row: not row["matches"])
    return _print(as_json, rows, rows, ["name", "matches", "why", "captures"])


def search(text: str, model_dir: Path | None, limit: int, as_json: bool) -> int:
    rules = _library().rules
    try:
        embed, method = index.by_meaning(model_dir), index.MODEL
    except ParrotError as error:
        if model_dir:
            raise SetupError(
                f"{error}; it should hold tokenizer.json and onnx/model.onnx"
            ) from None
        say(f"{error}; ranking by shared words instead of by meaning")
        embed, method = index.by_words, "shared words"
    found = index.search(
        {name: index.text_of(rule.spec) for name, rule in rules.items()}, text, embed, limit
    )
    rows = [
        {
            "name": name,
            "score": round(score, 2),
            "description": one_line(rules[name].spec.description),
        }
        for name, score in found
    ]
    return _print(
        as_json, {"method": method, "results": rows}, rows, ["name", "score", "description"]
    )


def stats(paths: Sequence[Path], as_json: bool) -> int:
    reports = []
    for path in statistics.report_files(paths):
        try:
            reports.append(statistics.read_report(path))
        except ParrotError as error:
            say(f"warning: skipped: {error}")
    if not reports:
        raise SetupError("no report.json was found there; give the output folders of some runs")
    totals = statistics.add_up(reports)
    _print(as_json, totals, totals["rules"], ["rule", "heals", "misses"])
    if not as_json:
        outcomes = ", ".join(f"{number} {name}" for name, number in totals["outcomes"].items())
        print(f"{count(totals['runs'], 'run')}: {outcomes}")
        if (share := totals["share_without_model"]) is not None:
            print(f"{share:.0%} of heals needed no model")
        print(f"{count(totals['llm_calls'], 'model call')}, {count(totals['tokens'], 'token')}")
    return 0


def promote(given: str, as_json: bool) -> int:
    library = _library()
    ephemeral = library.home / "rules/ephemeral" / f"{given}.rule.yaml"
    path = Path(given) if Path(given).is_file() else ephemeral
    if not path.is_file():
        raise SetupError(f"{given} is neither a file nor a rule under {ephemeral.parent}")
    try:
        beside = sorted(path.resolve().parents[1].glob("actions/*.py"))
        rule = library.read_rule(
            path, tuple(s for file in beside for s in scripts_in(read_bounded(file)))
        )
    except RuleError as error:
        raise ParrotError(f"{path}:{error.line}: {error.reason}") from None
    if faults := learned_faults(rule, library, Redactor.from_environment(os.environ), []):
        raise ParrotError(f"{rule.name} was not promoted: {'; '.join(faults)}")
    files = files_of(rule, library.scripts) | {
        f"rules/{rule.name}.rule.yaml": path.read_text("utf-8-sig")
    }
    if taken := [name for name in files if (library.home / name).exists()]:
        raise ParrotError(f"{library.home / taken[0]} exists; rename the rule or remove that file")
    for name, text in files.items():
        (library.home / name).parent.mkdir(exist_ok=True)
        (library.home / name).write_text(text, encoding="utf-8")
    if path == ephemeral:
        path.unlink()
    return _changed(as_json, rule.name, "active", [library.home / name for name in files])


def disable(name: str, reason: str, as_json: bool) -> int:
    library = _library()
    marker = library.home / "rules" / f"{_named(library, name).name}.disabled"
    marker.parent.mkdir(exist_ok=True)
    marker.write_text(f"{reason or library.disabled.get(name, '')}\n", encoding="utf-8")
    return _changed(as_json, name, "disabled", [marker])


def enable(name: str, as_json: bool) -> int:
    library = _library()
    marker = library.home / "rules" / f"{_named(library, name).name}.disabled"
    if name in library.disabled and not marker.exists():
        raise ParrotError(
            f"{name} is disabled in parrot's own rules/; unset PARROT_HOME to enable it"
        )
    existed = marker.exists()
    marker.unlink(missing_ok=True)
    return _changed(as_json, name, "active", [marker] if existed else [])


def _library() -> Library:
    library = parrot.library(os.environ)
    for problem in library.problems:
        say(f"warning: skipped {problem}")
    return library


def _candidates(library: Library) -> list[Rule]:
    found = []
    for path in sorted(library.home.glob("rules/ephemeral/*.rule.yaml")):
        try:
            found.append(library.read_rule(path))
        except RuleError as error:
            say(f"warning: skipped {path}:{error.line}: {error.reason}")
    return found


def _named(library: Library, name: str) -> Rule:
    if name not in library.rules:
        close = difflib.get_close_matches(name, library.rules, n=1)
        hint = f"did you mean {close[0]}?" if close else "see `parrot rules list`"
        raise SetupError(f"there is no rule {name}; {hint}")
    return library.rules[name]


def _summary(library: Library, rule: Rule, state: str = "") -> dict[str, Any]:
    spec = rule.spec
    shipped = rule.path is not None and rule.path.parent == PACKAGE / "rules"
    origin = "shipped" if shipped else "written"
    if spec.origin:
        origin = f"learned {spec.origin.date} from {spec.origin.model}"
    return {
        "name": rule.name,
        "collection": spec.collection
        if spec.collection != "default"
        else ", ".join(library.collections_of(spec)),
        "kind": "llm" if spec.llm_config else "deterministic",
        "state": state or ("disabled" if rule.name in library.disabled else "active"),
        "origin": origin,
        "path": str(rule.path),
    }


def _changed(as_json: bool, name: str, state: str, files: list[Path]) -> int:
    if as_json:
        return _print(True, {"name": name, "state": state, "files": list(map(str, files))})
    names = ", ".join(str(file) if file.exists() else f"the removal of {file}" for file in files)
    print(f"{name} is {state}" + (f"; review and commit {names}" if files else ""))
    return 0


def _print(
    as_json: bool, data: object, rows: Sequence[Mapping[str, Any]] = (), columns: Sequence[str] = ()
) -> int:
    if as_json:
        print(json.dumps(data, indent=2))
        return 0
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column.upper(), overflow="fold", no_wrap=column in ("name", "rule"))
    for row in rows:
        table.add_row(*(Text(inert(_cell(row[column]))) for column in columns))
    Console(width=None if sys.stdout.isatty() else 120).print(table)
    return 0


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        ", ".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else str(value)
    )
