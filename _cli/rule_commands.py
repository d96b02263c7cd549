"""`parrot rules`: what a maintainer does to the rules repository."""

import difflib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parrot._base.console import count, inert, say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import PACKAGE
from parrot._base.text import one_line
from parrot._checks.log import Log, read_saved
from parrot._cli.preview import preview
from parrot._cli.tables import print_json, print_table
from parrot._delivery.rule_publishing import files_of, save
from parrot._rules.library import Library, Rule, holds_a_rule, read_bounded
from parrot._rules.schema import RuleError
from parrot._rules.scripts import scripts_in
from parrot._rules.search import Index, NoModel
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


def test(
    path: Path | None,
    charm_path: Path | None,
    given: str | None,
    collection: str | None,
    env: str,
    as_json: bool,
) -> int:
    library, chosen = _library(), None
    if given:
        candidate = next((rule for rule in _candidates(library) if rule.name == given), None)
        is_a_file = Path(given).is_file()
        chosen = (
            _from_a_file(library, Path(given)) if is_a_file else candidate or _named(library, given)
        )
    log = _saved_log(path) if path else None
    if log and (named := re.search(r"(?m)^(lint|static|unit|integration): ", log.output)):
        collection = collection or named[1].replace("integration", "itest")
    if log and not charm_path:
        rules = [chosen] if chosen else list(library.rules.values())
        matching = _show_matches(library, rules, log, collection, as_json)
        if matching and (chosen or not all(map(_is_a_catch_all, matching))):
            return 0
        if chosen:
            raise ParrotError(f"{chosen.name} does not match {path}")
        but = ", except those that take every failure of their check" if matching else ""
        raise ParrotError(f"no rule matches {path}{but}")
    if chosen and chosen.spec.llm_config:
        raise SetupError(f"{chosen.name} asks an LLM; run the check with --dry-run to see its diff")
    return preview(charm_path or Path(), chosen, library, path, collection, env, as_json)


def _saved_log(path: Path) -> Log:
    log = read_saved(path, None, Redactor())
    # tox names the env and the charm's folder, which a real run takes out of the paths.
    if place := re.search(r"(?m)^\S+: exit \S+ \(.*?\) (.+?)> ", log.output):
        return read_saved(path, Path(place[1]), Redactor())
    return log


def _is_a_catch_all(rule: Rule) -> bool:
    return all(condition.fact == "collection" for condition in rule.spec.when)


def _show_matches(
    library: Library, rules: Sequence[Rule], log: Log, collection: str | None, as_json: bool
) -> list[Rule]:
    """Print a row for each rule, and return the rules that match."""
    rows = []
    for rule in sorted(rules, key=lambda each: each.spec.order):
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
    _print(as_json, rows, rows, ["name", "matches", "why", "captures"])
    matching = {row["name"] for row in rows if row["matches"]}
    return [rule for rule in rules if rule.name in matching]


def search(text: str, model_dir: Path | None, limit: int, as_json: bool) -> int:
    library = _library()
    rules, embedder = library.rules, str(model_dir or parrot.settings(os.environ).embedder)
    index = Index(library, embedder, os.environ)
    try:
        found = index.nearest(text, limit, needs_the_model=bool(embedder))
    except NoModel as error:
        raise SetupError(f"{error}; it should hold tokenizer.json and onnx/model.onnx") from None
    rows = [
        {
            "name": name,
            "score": round(score, 2),
            "description": one_line(rules[name].spec.description),
        }
        for name, score in found.items()
    ]
    return _print(
        as_json, {"method": index.method, "results": rows}, rows, ["name", "score", "description"]
    )


def promote(given: str, as_json: bool) -> int:
    library = _library()
    ephemeral = library.home / "rules/ephemeral" / f"{given}.rule.yaml"
    path = Path(given) if Path(given).is_file() else ephemeral
    if not path.is_file():
        raise SetupError(f"{given} is neither a file nor a rule under {ephemeral.parent}")
    rule = _from_a_file(library, path)
    if faults := learned_faults(rule, library, Redactor.from_environment(os.environ), []):
        raise ParrotError(f"{rule.name} was not promoted: {'; '.join(faults)}")
    saved = save(library.home, files_of(rule, library.scripts))
    shutil.copyfile(path, saved[0])  # the rule as it was written, with its comments
    if path == ephemeral:
        path.unlink()
    return _changed(as_json, rule.name, "active", saved)


def disable(name: str, reason: str, as_json: bool) -> int:
    library = _library()
    marker = library.home / "rules" / f"{_named(library, name).name}.disabled"
    marker.parent.mkdir(exist_ok=True)
    earlier = read_bounded(marker) if marker.exists() else b""
    with marker.open("a", encoding="utf-8") as stream:  # an earlier reason stays
        if reason.encode() not in earlier:
            stream.write(f"{reason}\n" if earlier[-1:] in b"\n" else f"\n{reason}\n")
    return _changed(as_json, name, "disabled", [marker])


def enable(name: str, as_json: bool) -> int:
    library = _library()
    marker = library.home / "rules" / f"{_named(library, name).name}.disabled"
    if name in library.disabled and not marker.exists():
        raise ParrotError(
            f"{name} is disabled in parrot's own rules/; unset PARROT_HOME to enable it"
        )
    if holds_a_rule(marker):
        raise ParrotError(f"{marker} holds a rule, which would be lost; rename or remove the file")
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


def _from_a_file(library: Library, path: Path) -> Rule:
    """With the Python actions that an output folder has beside it."""
    try:
        beside = sorted(path.resolve().parent.parent.glob("actions/*.py"))
        return library.read_rule(
            path, tuple(s for file in beside for s in scripts_in(read_bounded(file)))
        )
    except RuleError as error:
        raise ParrotError(f"{path}:{error.line}: {error.reason}") from None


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
        print_json(data)
    else:
        print_table(rows, columns)
    return 0
