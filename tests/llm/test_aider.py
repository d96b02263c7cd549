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


def only_request(model):
    (request,) = model.requests
    assert "temperature" not in request.body, "which current LLMs refuse"
    return request.path, request.model, request.body.get("max_tokens")


def test_an_edit_is_made_through_chat_completions(model):
    model.script(ANSWER)
    reply = ask(model, "openai-chat/gpt-6.1-sol")
    assert (reply.error, reply.stop, reply.edited) == ("", None, {"a.py": "x = 1\n"})
    assert only_request(model) == ("/v1/chat/completions", "gpt-6.1-sol", None)


def test_anthropics_pings_count_as_activity_and_its_refusal_is_named(model):
    model.script(Thought(Stopped(ANSWER, "refusal"), seconds=8))
    reply = ask(model, "anthropic/claude-opus-5-5", idle_timeout=6)
    assert (reply.timed_out, reply.stop) == (False, Stop.REFUSAL)
    assert only_request(model) == ("/v1/messages", "claude-opus-5-5", 128_000)


def test_an_overflow_on_the_responses_api_is_named_and_not_tried_again(model):
    model.script(OVERFLOW)
    reply = ask(model, "openai/gpt-5.3-codex")
    assert reply.stop is Stop.OVERFLOW and reply.error.startswith("HTTP 400: ")
    assert only_request(model) == ("/v1/responses", "gpt-5.3-codex", None)
