import pytest

from parrot._base import console, process
from parrot._checks.toolchain import parse_command


def test_a_silent_step_shows_a_heartbeat_and_is_stopped_at_its_limit(mocker, capsys):
    mocker.patch.object(console, "HEARTBEAT_SECONDS", 0)
    finished = process.run(["sleep", "600"], timeout=0.5, label="the nap")
    assert finished.timed_out and not finished.ok
    assert "still waiting for the nap" in capsys.readouterr().err


def test_a_credential_is_withheld_under_any_name():
    environ = {
        "GH_TOKEN": "long-enough",
        "COPY": "long-enough",
        "OPENAI_API_KEY": "k",
        "WIREGUARD_KEY": "theirs",
    }
    assert process.without_credentials(environ) == {"WIREGUARD_KEY": "theirs"}


@pytest.mark.parametrize(
    ("line", "program", "args"),
    [
        ("uv run --with ruff ruff check 'a b'", "uv run --with ruff ruff", ("check", "a b")),
        ("- uvx ruff@0.15 format", "uvx ruff@0.15", ("format",)),
        ("/env/bin/python3.12 -m ruff check", "/env/bin/python3.12 -m ruff", ("check",)),
        ("poetry run codespell .", "poetry run codespell", (".",)),
    ],
)
def test_a_tox_command_splits_into_the_program_and_its_arguments(line, program, args):
    command = parse_command("lint", line)
    assert (" ".join(command.program), command.args) == (program, args)


@pytest.mark.parametrize("line", ["echo ruff check", "bash -c 'ruff check'", "ruff 'unclosed", ""])
def test_a_command_that_only_mentions_a_tool_is_not_a_call_of_it(line):
    assert parse_command("lint", line) is None
