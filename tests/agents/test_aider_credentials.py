"""Whether Aider has an LLM, which decides if guidance puts the LLM's rules first."""

import os

import pytest

from parrot import parrot
from parrot._agents.aider_agent import AiderAgent
from support.toolshed import require


@pytest.mark.matrix
def test_aider_is_configured_only_with_a_credential(red, model):
    require("aider")
    notes = red({"src/a.py": "BAD\n"}).notes
    variables = os.environ | model.variables("openai-chat") | {"PARROT_AGENT": "aider"}
    assert AiderAgent(parrot, parrot.settings(variables), notes).is_configured

    without = os.environ | {"PARROT_LLM": "anthropic/first", "PARROT_AGENT": "aider"}
    assert not AiderAgent(parrot, parrot.settings(without), notes).is_configured
    assert "LLM rules were skipped" in notes.lines[-1] and "ANTHROPIC_API_KEY" in notes.lines[-1]
