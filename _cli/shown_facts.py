"""Show the author of a rule the facts of a failure, and how each condition fares on them."""

import textwrap
from collections.abc import Iterator, Mapping

from parrot._base.text import one_line
from parrot._rules.library import Rule
from parrot._rules.schema import REGEX_SECONDS, Condition, compiled

_FIRST_LINES, _LAST_LINES, _WIDTH = 8, 16, 200


def bounded(facts: Mapping[str, str]) -> dict[str, str]:
    """Return the facts with the middle of each long one left out."""
    return {name: "\n".join(_shortened(value.splitlines())) for name, value in facts.items()}


def _shortened(lines: list[str]) -> list[str]:
    cut = len(lines) - _FIRST_LINES - _LAST_LINES
    if cut > 1:
        lines = [*lines[:_FIRST_LINES], f"[... {cut:,} more lines ...]", *lines[-_LAST_LINES:]]
    return [line if len(line) <= _WIDTH else f"{line[:_WIDTH]}[...]" for line in lines]


def facts_as_text(facts: Mapping[str, str]) -> str:
    """Return a block that gives each fact's value, and a long value only once."""
    lines = ["Facts:"]
    for name, value in bounded(facts).items():
        if "\n" not in value:
            lines += [f"  {name}: {value}"] if value else []
        elif name != "output" and facts[name] == facts["output"]:
            lines.append(f"  {name}: the same as output")
        else:
            lines += [f"  {name}:", textwrap.indent(value, "    | ", lambda _: True)]
    empty = [name for name, value in facts.items() if not value.strip()]
    return "\n".join([*lines, f"  empty: {', '.join(empty)}"] if empty else lines)


def conditions_as_text(rule: Rule, facts: Mapping[str, str]) -> str:
    """Return a block that says of each condition whether it holds, and on which line."""
    return "\n".join([f"Conditions of {rule.name}:", *_conditions(rule, facts)])


def _conditions(rule: Rule, facts: Mapping[str, str]) -> Iterator[str]:
    for condition in rule.spec.when:
        try:
            line = _matching_line(condition, facts.get(condition.fact, ""))
        except (TimeoutError, MemoryError):
            line = None
        yield f"  {'no ' if line is None else 'yes'}  {one_line(str(condition))}"
        if condition.fact not in facts:
            yield f"       a log does not give {condition.fact}; add --charm-path"
        elif line:
            yield f"       on: {one_line(line, _WIDTH)}"


def _matching_line(condition: Condition, value: str) -> str | None:
    """Return the line on which the condition's match begins, or None if it does not hold."""
    if condition.match(value) is None:
        return None
    start = value.find(condition.contains or "")
    found = condition.regex and compiled(condition.regex).search(value, timeout=REGEX_SECONDS)
    if found:
        start = found.end() - len(found[0].lstrip())
    return value[value.rfind("\n", 0, start) + 1 :].partition("\n")[0]
