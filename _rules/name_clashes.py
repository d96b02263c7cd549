"""Who keeps a name that both parrot and a rules repository use.

A release that ships a new rule or action must not disable a user's own of the same name, so only
the names that parrot has always had are its alone.
"""

import hashlib

from parrot._rules.schema import RuleSpec

FIXED_RULES = frozenset(
    {
        *("transient_retry", "codespell_fix", "ruff_autofix", "ruff_unsafe_fix"),
        *("lint_llm", "static_llm", "unit_llm", "itest_llm"),
    }
)
FIXED_ACTIONS = frozenset(
    {
        *("replace_text", "rewrite_code", "ruff_fix", "format_code", "codespell_fix"),
        *("refresh_lock", "retry", "run_command", "write_file"),
    }
)
# When one of the fixed rules changes, add the digest of its released form.
_EARLIER_FORMS = {
    *("4d2bf999b959", "baa41f531807", "644a77dafa55", "eb72f6588dad", "3e40b6029ad1"),
    *("3abce7f01534", "b2a2ede1465a", "513249166f46"),
}


def is_an_earlier_shipped_rule(spec: RuleSpec) -> bool:
    """PARROT_HOME may be a clone of an earlier release, which holds that release's rules."""
    return hashlib.sha256(spec.to_yaml().encode()).hexdigest()[:12] in _EARLIER_FORMS
