"""What a rule must satisfy before it runs in anyone else's CI."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from parrot._base.redact import MASK, Redactor
from parrot._base.settings import Collection
from parrot._checks.log import FACTS
from parrot._rules.library import Library, Rule
from parrot._rules.schema import Condition, RuleSpec

_PASSING_LOG = """\
lint: commands[0]> uv run --frozen --isolated --extra=dev codespell src tests
lint: commands[1]> uv run --frozen --isolated --extra=dev ruff check src tests
All checks passed!
lint: commands[2]> uv run --frozen --isolated --extra=dev ruff format --check --diff src tests
20 files already formatted
static: commands[0]> uv run --frozen --isolated --extra=dev pyright src
0 errors, 0 warnings, 0 informations
unit: commands[0]> uv run --frozen --isolated --extra=dev coverage run -m pytest -v tests/unit
============================= test session starts ==============================
collecting ... collected 2 items
tests/unit/test_charm.py::test_active PASSED                             [100%]
============================== 2 passed in 0.51s ===============================
Name           Stmts   Miss  Cover   Missing
TOTAL             40      2    95%
  unit: OK (2.35=setup[0.62]+cmd[1.14,0.28] seconds)
  congratulations :) (2.40 seconds)
"""
_ABSOLUTE_PATH = re.compile(
    r"(?<![\w.*}\])/\\])/(home|tmp|root|Users|work\w*|runner|var|opt|mnt|__w)/"
)
_ONE_RUN = re.compile(r"\b[0-9a-f]{40}\b|\bpid=\d")
_METAVARIABLE = re.compile(r"\$([A-Z_][A-Z0-9_]*)")
_STRING = re.compile(r"""(?s)(["']).*?\1""")
_HOSTILE_LENGTH = 2000


def rule_faults(spec: RuleSpec) -> Iterator[str]:
    """What is wrong with any rule, whoever wrote it."""
    for condition in spec.when:
        try:
            for example in condition.examples:
                if condition.match(example) is None:
                    yield f"its example {example!r} does not satisfy: {condition}"
            if condition.regex and _can_hang(condition):
                raise TimeoutError
        except TimeoutError:
            yield f"its regex can hang: {condition.regex}"
            return
    for step in (step for step in spec.then if step.action == "rewrite_code"):
        code = _STRING.sub("", str(step.params.get("replacement")))
        captured = _METAVARIABLE.findall(str(step.params.get("pattern")))
        for name in sorted(set(_METAVARIABLE.findall(code)) - set(captured)):
            yield f"its replacement has ${name}, which its pattern does not capture"
    if not spec.llm_config and matches_log(spec, _PASSING_LOG):
        yield "it matches a passing log"


def conflicts(spec: RuleSpec, others: Iterable[RuleSpec], library: Library) -> Iterator[str]:
    """Rules whose failures this one would take, or that already take its own.

    The pack's rules match widely and change only what is theirs, so they overlap with nothing.
    """
    pack = {name for name, rule in library.rules.items() if rule.is_of_the_pack}
    if spec.name in pack:
        return
    for other in others:
        shared = set(library.collections_of(spec)) & set(library.collections_of(other))
        if (
            other.name not in (spec.name, *pack)
            and shared
            and not spec.llm_config
            and not other.llm_config
        ):
            if _tests(spec) == _tests(other):
                yield f"it has the same conditions as {other.name}"
            elif covers(spec, other):
                yield f"it shadows {other.name}, whose examples it matches"


def covers(spec: RuleSpec, other: RuleSpec) -> bool:
    on_log = (condition for condition in other.when if condition.fact in FACTS)
    examples = "\n".join(example for condition in on_log for example in condition.examples)
    return bool(examples) and matches_log(spec, examples)


def learned_fields(name: str, collection: Collection) -> dict[str, Any]:
    """Where and when a learned rule is tried is not its author's to say."""
    tags = [collection.value, "learned"]
    return {"name": name, "collection": collection.value, "tags": tags, "priority": 50, "tries": 1}


def learned_faults(
    rule: Rule, library: Library, redact: Redactor, run_names: Iterable[str]
) -> list[str]:
    """Everything that can be held against an LLM's rule without running it."""
    spec = rule.spec
    if spec.llm_config:
        return ["a learned rule may not have llm_config, which would grant it tools"]
    faults = []
    if spec.name in library.rules or spec.name in library.disabled:
        faults.append(f"the name {spec.name} is taken")
    allowed = {*library.registries.vetted, *(script.name for script in rule.scripts)}
    unvetted = (step.action for step in spec.then if step.action not in allowed)
    faults += (f"{action} is not a vetted action" for action in unvetted)
    on_log = [c for c in spec.when if c.fact in FACTS and (c.regex or c.contains)]
    if not on_log or not all(condition.examples for condition in on_log):
        faults.append("it needs a `regex` or `contains` on the log, each with `examples`")
    if any(condition.fact in ("charm", "digest", "rewritten") for condition in spec.when):
        faults.append("it is tied to this charm or this run")
    for step in spec.then:
        glob = str(step.params.get("glob", ""))
        if glob.startswith(("/", "~")) or ".." in glob.split("/"):
            faults.append(f"the glob {glob} leaves the charm")
        if step.action == "replace_text" and _backtracks(str(step.params["pattern"])):
            faults.append(f"its regex can hang: {step.params['pattern']}")
    parts = [
        *_strings(spec.model_dump(exclude={"origin", "collection"})),
        *(s.source for s in rule.scripts),
    ]
    text = "\n".join(parts)
    if redact.secrets_in(text) or MASK in text:
        faults.append("it holds a secret")
    if found := _ABSOLUTE_PATH.search(text) or _ONE_RUN.search(text):
        faults.append(f"it holds a path or an id of this run: {found[0]}")
    for name in run_names:
        if name and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text.replace("\\", "")):
            faults.append(f"it names {name}, which belongs to this run")
    faults += rule_faults(spec)
    return faults or list(
        conflicts(spec, (other.spec for other in library.rules.values()), library)
    )


def matches_log(spec: RuleSpec, text: str) -> bool:
    """Whether its conditions on the log hold, whatever the charm and the collection."""
    if any(condition.fact in ("rewritten", "format_env") for condition in spec.when):
        return False  # no log is enough for it
    try:
        on_log = [condition for condition in spec.when if condition.fact in FACTS]
        return all(condition.match(text) is not None for condition in on_log)
    except TimeoutError:
        return False


def _tests(spec: RuleSpec) -> set[str]:
    return set(map(str, spec.when))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def _can_hang(condition: Condition) -> bool:
    """By its shape, or by trying it on near misses, in which case `match` raises TimeoutError."""
    if _backtracks(condition.regex or ""):
        return True
    for example in condition.examples[:3]:
        for piece in {example[:-1], example[: len(example) // 2], *example[:1], "a", " "} - {""}:
            condition.match(piece * (_HOSTILE_LENGTH // len(piece) + 1) + "\0\0\0")
    return False


def _backtracks(pattern: str) -> bool:
    """A repeated group that holds a repeat or a choice, as `(a+)+` does, or many wildcards."""
    plain = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "x", pattern, flags=re.DOTALL)
    plain = re.sub(r"\{\d*,\d*\}|\{\d{2,}\}", "+", plain)
    opened: list[int] = []
    for index, character in enumerate(plain):
        if character == "(":
            opened.append(index)
        elif character == ")" and opened:
            inside = plain[opened.pop() : index]
            if plain[index + 1 : index + 2] in ("+", "*") and re.search(r"[+*|]", inside):
                return True
    return len(re.findall(r"\.[*+]", plain)) > 3
