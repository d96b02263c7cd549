"""Each real client against the scripted server: how answers stop, and models that are gone."""

import os
from contextlib import suppress

import pytest
from copilot import ModelInfo

from parrot._agents.transcript import Transcript
from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._llm.chat import ModelError
from parrot._state.notes import Notes
from parrot._theow.engine import Done
from parrot._theow.gateway import Gateway
from support.model import OVERFLOW, Stopped, Thought, call, done

WIRES = ["anthropic", "openai", "openai-chat", "copilot"]
SAVE = call("save", text="a long file")


class Sessions:
    """One LLM's sessions in a run, with a tool that saves text."""

    def __init__(self, mocker, variables, default=None):
        os.environ.update(variables | {"PARROT_BACKOFF": "0"})
        if default:
            del os.environ["PARROT_LLM"]
        settings = Settings.read(os.environ, default)
        self.notes, self.saved = [], []
        notes = mocker.Mock(Notes, add=self.notes.append, output=mocker.Mock(), redact=Redactor())
        self.transcript = Transcript(notes)
        self.gateway = Gateway(
            settings.llm, lambda: "Fix it.", settings, Redactor(), self.transcript, lambda: ""
        )

    def is_done(self):
        """Run a session, and return whether the LLM handed in its work."""

        def save(text: str = "") -> str:
            self.saved.append(text)
            return "saved"

        def _done(message: str = "") -> None:
            raise Done(message)

        try:
            with suppress(ModelError):
                self.gateway.conversation([{"content": "The task."}], [save, _done], {})
        except Done:
            return True
        return False


@pytest.fixture
def sessions(mocker, model):
    def make(provider, default=None, **variables):
        return Sessions(mocker, model.variables(provider) | variables, default)

    return make


@pytest.mark.parametrize("provider", [*WIRES, "mistral"])
def test_pings_count_as_life_while_the_model_thinks(sessions, model, provider):
    run = sessions(provider)

    def shorten_the_limit(_request):
        """Now that the client has started, which may take long on a busy machine."""
        run.gateway._settings = run.gateway._settings._replace(llm_idle_timeout=2)
        return SAVE

    model.script(shorten_the_limit, Thought(done(), seconds=3))
    assert run.is_done() and run.notes == []


@pytest.mark.parametrize("provider", WIRES)
def test_a_call_that_is_cut_off_is_not_run_and_the_llm_tries_again(
    sessions, model, capfd, provider
):
    model.script(Stopped(SAVE, "max_tokens"), Stopped("I will now", "max_tokens"), SAVE, done())
    run = sessions(provider)
    assert run.is_done() and run.saved == ["a long file"]
    assert capfd.readouterr().err.count("cut off at the output limit (max_tokens)") == 2


@pytest.mark.parametrize(
    ("provider", "steps", "cause"),
    [
        *((wire, [Stopped(SAVE, "refusal")], "(refusal)") for wire in WIRES[:3]),
        ("copilot", [Stopped("I cannot help", "refusal")], "(refusal)"),
        *((wire, [OVERFLOW], "too long for its context window") for wire in WIRES),
        ("ollama", [413], "too long for its context window"),
        ("anthropic", [Stopped(SAVE, "model_context_window_exceeded")], "context window"),
        ("anthropic", [Stopped(SAVE, "max_tokens")] * 3, "(max_tokens)"),
    ],
)
def test_a_stop_is_named_and_ends_that_session_alone(sessions, model, provider, steps, cause):
    model.script(*steps, done())
    run = sessions(provider)
    assert not run.is_done() and run.saved == []
    assert len(run.notes) == 1 and cause in run.notes[0]
    assert run.is_done()


def test_claude_may_write_as_much_as_its_client_allows(sessions, model):
    model.script(done())
    assert sessions("anthropic", PARROT_LLM="anthropic/claude-opus-5-5").is_done()
    assert model.requests[0].body["max_tokens"] == 128_000


def test_a_request_that_the_client_will_not_send_is_reported_with_its_cause(sessions, model):
    run = sessions("openai-chat", PARROT_LLM="openai-chat/gpt-6-astra")
    assert not run.is_done() and model.requests == []
    assert "the client did not send the request" in run.notes[0]
    assert "Use the provider `openai`" in run.notes[0]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "mistral", "openrouter", "ollama"])
def test_a_named_model_that_is_gone_is_not_replaced(sessions, model, provider):
    model.listed = ["other-2", "other-3"]
    run = sessions(provider)
    assert not run.is_done() and len(model.requests) == 1
    assert "does not list it, but lists other-3, other-2; choose one" in run.notes[0]


def test_a_default_that_is_gone_is_replaced_once_and_a_note_says_so(sessions, model):
    model.listed = ["claude-haiku-9", "claude-opus-7", "claude-opus-7-5"]
    model.script(done(), done())
    run = sessions("anthropic", default="anthropic/claude-opus-6")
    assert run.is_done() and run.is_done()
    assert [each.model for each in model.requests] == ["claude-opus-6", *["claude-opus-7-5"] * 2]
    assert run.transcript.llms == ["anthropic/claude-opus-7-5"]
    assert len(run.notes) == 1 and "anthropic/claude-opus-6 is not listed" in run.notes[0]


def test_a_404_for_a_model_that_is_listed_is_reported_as_it_is(sessions, model):
    model.listed = ["first"]
    model.script(404)
    run = sessions("openai", default="openai/first")
    assert not run.is_done() and "is not usable: HTTP 404" in run.notes[0]


@pytest.mark.parametrize(("is_named", "asked"), [(False, ["gpt-7"]), (True, [])])
def test_copilots_list_is_read_before_a_session_is_made(mocker, is_named, asked):
    """The offline runtime has no list, so this is checked where the SDK is called."""
    client = mocker.patch("parrot._llm.copilot_chat.CopilotClient", autospec=True).return_value
    states = {"gpt-7": "enabled", "gpt-8": "disabled", "gpt-5.3-codex": "disabled"}
    client.list_models.return_value = [
        ModelInfo.from_dict(
            {"id": name, "name": name, "capabilities": {}, "policy": {"state": state, "terms": ""}}
        )
        for name, state in states.items()
    ]
    client.create_session.side_effect = OSError("that is far enough")
    llm = "copilot/gpt-5.3-codex"
    run = Sessions(mocker, {"PARROT_LLM": llm, "GITHUB_TOKEN": "dummy"}, None if is_named else llm)
    assert not run.is_done() and "gpt-7" in run.notes[0]
    assert [each.kwargs["model"] for each in client.create_session.call_args_list] == asked
