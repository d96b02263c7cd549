"""How a check's rules are matched."""

from parrot._checks.failure import Failure
from parrot._checks.log import Log
from parrot._rules.library import Rule
from parrot._rules.schema import RuleSpec


def test_a_rule_whose_regex_timed_out_is_not_tried_again(red):
    check = red({"src/a.py": "BAD = 1\n"})
    when = [{"fact": "output", "regex": "^(a|aa)+$"}]
    rule = Rule(RuleSpec(name="slow", description="", when=when, then=[{"action": "retry"}]))

    def matches(output):
        return any(check.healer.rules.matches(Failure(Log(output=output)), [rule]))

    assert matches("aaa") and not matches("a" * 200 + "!")
    assert "its regex takes too long" in check.notes.lines[-1]
    assert not matches("aaa")
