"""The known rules that are nearest to a failure or to a draft, for an LLM to learn from."""

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.text import clip, one_line
from parrot._checks.log import Log
from parrot._rules.library import Rule
from parrot._rules.schema import RuleSpec
from parrot._rules.search import text_of
from parrot._state.run import Run

_SHOWN, _LOOKED_AT = 3, 12
_RELATED, _NEAR_DUPLICATE = 0.3, 0.65


def rules_like_the_failure(run: Run, log: Log) -> str:
    # A test's name says little about the kind of failure.
    said = (
        each.message.partition(": ")[2] if each.tool == "pytest" else f"{each.code} {each.message}"
        for each in log.diagnostics
    )
    lines = (
        list(dict.fromkeys(filter(None, said))) or log.error_lines or log.output.splitlines()[-9:]
    )
    query = "\n".join(one_line(line, 200) for line in lines[:5])
    return as_text([] if run.index.is_off else rules_like(run, query, _RELATED))


def near_duplicates(run: Run, draft: RuleSpec) -> list[Rule]:
    return [] if run.index.is_off else rules_like(run, text_of(draft), _NEAR_DUPLICATE)


def rules_like(run: Run, query: str, least: float = 0) -> list[Rule]:
    """Those that need no LLM and that nobody has turned off, whatever their collection."""
    library = run.library
    try:
        found = run.index.nearest(query, _LOOKED_AT)
    except ParrotError as error:
        say(f"warning: {error}")
        return []
    off = {*library.disabled, *run.policy.settings.disable_rules}
    rules = (library.rules[name] for name in found if found[name] >= least and name not in off)
    return [rule for rule in rules if not rule.spec.llm_config][:_SHOWN]


def as_text(rules: list[Rule]) -> str:
    return "---\n".join(clip(rule.spec.to_yaml(), 2000) for rule in rules)
