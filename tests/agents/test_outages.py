"""What becomes of a heal when an LLM cannot be reached, or runs out of tokens."""

import socket

from support.model import Call, done, edit

FIX = edit("src/charm.py", "math.floor", "math.ceil")


def test_the_secondary_takes_over_from_another_providers_dead_endpoint(heal, model):
    model.script(FIX, done())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ran = heal(
            OLLAMA_BASE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}",
            PARROT_LLM="ollama/gone",
            PARROT_LLM_SECONDARY="openai-chat/second",
        )
    assert ran.outcome == (1, "healed")
    assert "ollama/gone is not usable: the endpoint cannot be reached" in ran.stderr


def test_green_work_is_delivered_when_the_tokens_run_out(heal, model):
    model.script(FIX, Call("list_directory", {}, extra_tokens=250_000))
    ran = heal()
    assert ran.outcome == (1, "healed") and b"+    return math.ceil" in ran.patch
    assert "the budget of tokens is used up" in (ran.folder / "report.md").read_text()
