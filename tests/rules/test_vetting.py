import pytest

from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._rules.library import Rule
from parrot._rules.schema import parse_rule
from parrot._rules.vetting import learned_faults, learned_fields
from support.library import load_library
from support.rules import RULE

CONTAINS = "contains: \"module 'math' has no attribute 'ceiling'\""
EXAMPLE = "AttributeError: module 'math' has no attribute 'ceiling'"


def faults(text, name="math_ceiling"):
    spec = parse_rule(text.encode(), learned_fields(name, Collection.LINT))
    return "; ".join(
        learned_faults(Rule(spec), load_library(), Redactor(["hunter2hunter2"]), ["ports-k8s"])
    )


@pytest.mark.parametrize(
    "condition", [CONTAINS, r"regex: '(?P<kind>\w+Error): module \S+ has( no)? .*ceiling'"]
)
def test_a_general_rule_has_no_fault(condition):
    assert faults(RULE.replace(CONTAINS, condition)) == ""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (EXAMPLE, "something else", "does not satisfy"),
        (f'    examples:\n      - "{EXAMPLE}"\n', "", "each with `examples`"),
        (CONTAINS, "regex: 'e'", "matches a passing log"),
        (CONTAINS, r"regex: '(\w+\s?)+: module'", "can hang"),
        (CONTAINS, r"regex: '(A|At|t)*ribute'", "can hang"),
        (CONTAINS, r"regex: '.*.*.*.*.*ceiling.$'", "can hang"),
        ("AttributeError:", "/home/runner/work/x.py", "holds a path"),
        ("AttributeError:", "ports-k8s", "names ports-k8s"),
        ("AttributeError:", "hunter2hunter2", "holds a secret"),
        ("when:\n", "when:\n  - {fact: digest, equals: abc}\n", "tied to this charm or this run"),
        ("math.ceil($X)", "math.ceil($$$ARGS)", "its pattern does not capture"),
        ("src/**/*.py", "../*/src/*.py", "leaves the charm"),
        (CONTAINS, "regex: 'ceiling|hidden fix'", "shadows ruff_unsafe_fix"),
    ],
)
def test_a_bad_rule_is_not_fit_for_promotion(old, new, fault):
    assert old in RULE and fault in faults(RULE.replace(old, new))


def test_a_shipped_rules_name_cannot_be_taken():
    assert "is taken" in faults(RULE, "ruff_autofix")
