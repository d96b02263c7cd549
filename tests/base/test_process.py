import pytest

from parrot._base import console, process
from parrot._base.errors import ParrotError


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


def test_work_side_by_side_keeps_its_order_and_raises_its_error():
    def echo(word):
        return process.run([word, "1"]).text

    assert process.side_by_side(echo, ["echo", "true", "seq"]) == ["1", "", "1"]
    with pytest.raises(ParrotError, match="no-such-program was not found"):
        process.side_by_side(echo, ["echo", "no-such-program"])
