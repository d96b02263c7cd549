"""Describe promtool's checks and tests of alert rules, whose findings are only explained.

An edit that makes one pass could as well keep a real alert from firing.
"""

from parrot._checks.checker import LINE, PATH, Checker, LLMUse, Pattern, Role

CHECKER = Checker(
    name="promtool",
    role=Role.LINT,
    is_python=False,
    is_check=lambda args: list(args[:2]) in (["check", "rules"], ["test", "rules"]),
    patterns=(
        Pattern(rf'{PATH}: {LINE}:\d+: (?:\d+:\d+: )?(?P<message>group ".+)', code="invalid-rule"),
        Pattern(
            rf"  line {LINE}: (?P<message>.+ rulefmt\..+)",
            after=rf"{PATH}: yaml: unmarshal errors:$",
            heads_several=True,
            code="invalid-rule",
        ),
        # The test file's name goes to the other stream, and so cannot be paired with this.
        Pattern(r"    (?P<message>(?:alertname|expr): .+, time: \w+),", code="failed-test"),
    ),
    is_explained_only=True,
    llm=LLMUse(start=r"--version$", example="promtool, with no arguments"),
)
