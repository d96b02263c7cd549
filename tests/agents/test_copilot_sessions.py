"""Sessions through Copilot's runtime, which runs the loop itself."""

import pytest

from support.model import call, done, edit

pytestmark = pytest.mark.matrix


def test_an_escalation_starts_a_second_runtime_whose_llm_may_talk_before_it_fixes(heal, model):
    model.script(
        call("_escalate", findings="rounding looks wrong"),
        "It rounds the wrong way.",
        done(),
        edit("src/charm.py", "math.floor", "math.ceil"),
        done(),
    )

    ran = heal(**model.variables("copilot") | {"PARROT_LLM_SECONDARY": "copilot/second"})

    assert ran.outcome == (1, "healed")
    assert [request.model for request in model.requests] == ["first", *["second"] * 4]
    assert "rounding looks wrong" in model.requests[1].text
    assert "It rounds the wrong way." in (ran.folder / "transcript.jsonl").read_text()
