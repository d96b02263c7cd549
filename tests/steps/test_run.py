"""How a run matches rules."""

from parrot._rules.library import Rule
from parrot._rules.schema import RuleSpec


def test_a_rule_whose_regex_timed_out_is_not_tried_again(red):
    run = red({"src/a.py": "BAD = 1\n"}).run
    when = [{"fact": "output", "regex": "^(a|aa)+$"}]
    rule = Rule(RuleSpec(name="slow", description="", when=when, then=[{"action": "retry"}]))
    assert run.match(rule, {"output": "aaa"}) == {}
    assert run.match(rule, {"output": "a" * 200 + "!"}) is None
    assert "its regex takes too long" in run.notes.lines[-1]
    assert run.match(rule, {"output": "aaa"}) is None
