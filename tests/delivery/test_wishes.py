import pytest

from parrot._checks.diagnostics import Diagnostic
from parrot._delivery.feedback import command_in
from parrot._report.names import findings


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("/parrot skip", "skip"),
        ("  /Parrot\u00a0skip\r\n", "skip"),
        ("Thanks!\r\n\r\n/parrot use `x`:\r\n```\r\nx = 1\r\n```", "use `x`:\n```\nx = 1\n```"),
        ("/parrot: round up", "round up"),
        ("> /parrot skip\n\nWhy?", ""),
        ("Try this:\n```\n/parrot skip\n```", ""),
        ("You can say /parrot skip", ""),
        ("/parrots are loud", ""),
        ("/parrot", ""),
        ("<!-- parrot -->\n/parrot skip", ""),
    ],
)
def test_a_command_starts_a_line_that_is_neither_quoted_nor_code(body, command):
    assert command_in(body) == command


def test_a_failure_is_the_same_when_only_its_lines_and_data_differ():
    def of(line, message, tool="ruff"):
        return findings([Diagnostic("a.py", line, "E", message, tool)])

    assert of(1, "`os` is unused") == of(9, "`os` is unused") != of(1, "`re` is unused")
    assert of(1, "test_a: at /tmp/x", "pytest") == of(2, "test_a: at /tmp/y", "pytest")
    assert of(1, "test_a: no", "pytest") != of(1, "test_b: no", "pytest")
