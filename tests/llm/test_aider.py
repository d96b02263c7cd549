"""The real Aider on each wire format, against a server as strict as today's providers."""

import os

import pytest

from parrot._llm.aider import Aider, find_python
from parrot._llm.chat import Stop
from support.model import OVERFLOW, Stopped, Thought
from support.toolshed import require

pytestmark = pytest.mark.matrix
ANSWER = "It was 0.\n\na.py\n```python\nx = 1\n```\n"


def ask(model, llm, idle_timeout=120):
    require("aider")
    environ = os.environ | model.variables(llm.partition("/")[0]) | {"AIDER_EDIT_FORMAT": "whole"}
    aider = Aider(find_python(environ), llm, ".", environ)
    return aider.ask(
        "Fix it.", {"a.py": "x = 0\n"}, ["a.py"], timeout=300, idle_timeout=idle_timeout
    )


@pytest.mark.parametrize(
    ("llm", "path", "max_tokens"),
    [
        ("anthropic/claude-opus-5-5", "/v1/messages", 128_000),
        ("openai/gpt-5.3-codex", "/v1/responses", None),
        ("openai-chat/gpt-6.1-sol", "/v1/chat/completions", None),
    ],
)
def test_a_current_model_is_asked_as_it_must_be(model, llm, path, max_tokens):
    model.script(ANSWER)
    reply = ask(model, llm)
    assert (reply.error, reply.stop, reply.edited) == ("", None, {"a.py": "x = 1\n"})
    (request,) = model.requests
    assert (request.path, request.model) == (path, llm.partition("/")[2])
    assert "temperature" not in request.body and request.body.get("max_tokens") == max_tokens


def test_pings_count_as_life_and_a_refusal_is_named(model):
    model.script(Thought(Stopped(ANSWER, "refusal"), seconds=12))
    reply = ask(model, "anthropic/claude-opus-5-5", idle_timeout=10)
    assert (reply.timed_out, reply.stop) == (False, Stop.REFUSAL)


def test_an_overflow_is_named_and_not_tried_again(model):
    model.script(OVERFLOW)
    reply = ask(model, "openai/gpt-6.1-sol")
    assert reply.stop is Stop.OVERFLOW and reply.error.startswith("HTTP 400: ")
