"""Each real client against the scripted server: limits, faults, and LLMs that are gone."""

import os
import socket
import time
from contextlib import suppress

import pytest

from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._llm.chat import LLMError
from parrot._theow.gateway import Done, Gateway
from support.model import HANG, KEY, OVERFLOW, Call, RateLimit, Stopped, Thought, call, done

COPILOT = pytest.param("copilot", marks=pytest.mark.matrix)
WIRES = ["anthropic", "openai", "openai-chat", COPILOT]
CLIENTS = ["openai-chat", COPILOT]
"""pydantic-ai serves every provider but Copilot, which has a client of its own."""
SAVE = call("save", text="a long file")


class Sessions:
    """Runs one LLM's sessions, with a tool that saves text, and listens to them."""

    def __init__(self, variables, default=None):
        os.environ.update(variables | {"PARROT_BACKOFF": "0"})
        if default:
            del os.environ["PARROT_LLM"]
        settings = Settings.read(os.environ, default)
        self.gateway = Gateway(settings.llm, lambda: "Fix it.", settings, Redactor(), self, str)
        self.notes, self.saved, self.usage = [], [], []
        self.spent = self.usage.append
        self.seconds_to_save = 0

    def started(self, llm):
        pass

    def heard(self, role, content):
        pass

    def replaced(self, gone, llm):
        self.notes.append(f"{gone} is replaced by {llm}")

    def ended(self, how, findings):
        self.notes += [how] if how else []

    ran_out = failed = ended

    def is_done(self, calls=60, tokens=200_000):
        """Run a session, and return whether the LLM handed in its work."""

        def save(text: str) -> str:
            time.sleep(self.seconds_to_save)
            self.saved.append(text)
            return "saved"

        def _done(message: str = "") -> None:
            raise Done(message)

        budget = {"max_tool_calls_per_session": calls, "max_tokens_per_session": tokens}
        try:
            with suppress(LLMError):
                self.gateway.conversation([{"content": "The task."}], [save, _done], budget)
        except Done:
            return True
        return False


@pytest.fixture
def sessions(model):
    def make(provider="openai-chat", default=None, **variables):
        return Sessions(model.variables(provider) | variables, default)

    return make


@pytest.fixture
def save_and_shorten_the_idle_limit(mocker):
    """Return a step that sets that limit once the client has started, which may take long."""

    def step(_request):
        mocker.patch.object(Settings, "llm_idle_timeout", property(lambda _: 2), create=True)
        return SAVE

    return step


@pytest.mark.parametrize("provider", [*WIRES, "mistral"])
@pytest.mark.matrix
def test_pings_count_as_activity_while_the_llm_thinks(
    sessions, model, save_and_shorten_the_idle_limit, provider
):
    run = sessions(provider)
    model.script(save_and_shorten_the_idle_limit, Thought(done(), seconds=2.6))
    assert run.is_done() and run.notes == []


@pytest.mark.parametrize("provider", CLIENTS)
def test_a_wait_that_is_asked_for_and_an_answer_that_is_arriving_are_not_idle(
    sessions, model, save_and_shorten_the_idle_limit, provider
):
    run = sessions(provider)
    model.script(save_and_shorten_the_idle_limit, RateLimit(1), Call("_done", {}, seconds=2.6))
    assert run.is_done() and model.requests[2].time - model.requests[1].time >= 1


@pytest.mark.parametrize(
    ("provider", "limit"),
    [("openai-chat", 1), pytest.param("copilot", 8, marks=pytest.mark.matrix)],
)
def test_a_server_that_hangs_is_given_up(sessions, model, provider, limit):
    model.script(HANG)
    run = sessions(provider, PARROT_LLM_IDLE_TIMEOUT=str(limit))
    assert not run.is_done() and f"no answer within {limit} s" in run.notes[0]


def test_the_time_limit_ends_a_session(sessions, model):
    model.script(HANG)
    run = sessions(PARROT_LLM_TIMEOUT="0.5")
    assert not run.is_done() and run.notes == ["the session ran over 0.5 s (PARROT_LLM_TIMEOUT)"]


def test_the_clock_stops_while_a_tool_runs(sessions, model):
    model.script(done(), SAVE, done())
    assert sessions().is_done(), "which has loaded the client"
    run = sessions(PARROT_LLM_TIMEOUT="3")
    run.seconds_to_save = 3.1
    assert run.is_done()


@pytest.mark.parametrize("provider", ["openai", "mistral", "openrouter", "ollama"])
def test_the_other_providers_are_reached(sessions, model, provider):
    model.script(SAVE, done())
    run = sessions(provider)
    assert run.is_done() and run.saved == ["a long file"] and model.results == ["saved"]


@pytest.mark.parametrize("provider", ["anthropic", *CLIENTS])
def test_tokens_count_once_and_the_last_calls_run_when_they_are_used_up(sessions, model, provider):
    long = call("save", text="word " * 800)
    model.script(*[long] * 8, Call(SAVE.tool, SAVE.arguments, extra_tokens=20_000))
    run = sessions(provider)
    assert not run.is_done(tokens=20_000) and run.notes == ["the budget of tokens is used up"]
    assert len(run.saved) == 9
    assert sum(each.sent + each.received for each in run.usage) == model.tokens > 60_000
    assert sum(each.cached for each in run.usage) == model.cached_tokens > 0


def test_only_a_call_that_ends_the_session_is_made_beyond_the_budget(sessions, model):
    model.script(SAVE, SAVE, done(), SAVE, SAVE, SAVE)
    run = sessions()
    assert run.is_done(calls=2) and "Finish now, with _done." in model.results[0]
    assert not run.is_done(calls=2) and run.notes == ["the budget of tool calls is used up"]
    assert len(run.saved) == 4


@pytest.mark.parametrize("provider", ["anthropic", *CLIENTS])
def test_malformed_calls_are_answered_and_the_session_goes_on(sessions, model, provider):
    malformed = Call("save", {"text": ["a"]} if provider == "anthropic" else '{"text": "a')
    model.script(malformed, call("save", file="x"), call("run_command", cmd="id"), done())
    run = sessions(provider)
    assert run.is_done() and run.saved == []
    assert "text" in model.results[1] and "run_command" in model.results[2]


@pytest.mark.parametrize("provider", ["anthropic", *CLIENTS])
def test_a_429_a_5xx_and_an_answer_that_breaks_off_are_retried(sessions, model, provider):
    broken = Call(SAVE.tool, SAVE.arguments, is_cut_off=True)
    model.script(429, SAVE, broken, SAVE, 503, done())
    run = sessions(provider)
    assert run.is_done() and len(run.saved) == 2


def test_a_wait_of_an_hour_is_refused(sessions, model):
    model.script(RateLimit(3600))
    run = sessions()
    assert not run.is_done() and "asks for a wait of 3600 s" in run.notes[0]


@pytest.mark.parametrize("provider", ["anthropic", COPILOT])
def test_a_refused_key_is_named_and_not_tried_again(model, provider):
    variables = model.variables(provider)
    run = Sessions({name: value.replace(KEY, "wrong-key") for name, value in variables.items()})
    assert not run.is_done() and f"{provider}/first refused the credential" in run.notes[0]
    asked = len(model.requests)
    assert not run.is_done() and len(model.requests) == asked


def test_a_dead_endpoint_is_named(sessions):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = sessions(
            "anthropic", ANTHROPIC_BASE_URL=f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
        assert not run.is_done()
    assert "anthropic/first is not usable: the endpoint cannot be reached" in run.notes[0]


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
        pytest.param(
            "copilot", [Stopped("I cannot help", "refusal")], "(refusal)", marks=pytest.mark.matrix
        ),
        pytest.param(
            "copilot", [OVERFLOW], "too long for its context window", marks=pytest.mark.matrix
        ),
        *((wire, [OVERFLOW], "too long for its context window") for wire in WIRES[:3]),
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
    assert run.notes == ["anthropic/claude-opus-6 is replaced by anthropic/claude-opus-7-5"]


def test_a_404_for_a_model_that_is_listed_is_reported_as_it_is(sessions, model):
    model.listed = ["first"]
    model.script(404)
    run = sessions("openai", default="openai/first")
    assert not run.is_done() and "is not usable: HTTP 404" in run.notes[0]


@pytest.mark.parametrize(("is_named", "asked"), [(False, ["gpt-7"]), (True, [])])
def test_copilots_list_is_read_before_a_session_is_made(mocker, is_named, asked):
    """The offline runtime has no list, so this is checked where the SDK is called."""
    from copilot import ModelInfo  # which is slow to import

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
    run = Sessions({"PARROT_LLM": llm, "GITHUB_TOKEN": "dummy"}, None if is_named else llm)
    assert not run.is_done() and "gpt-7" in run.notes[0]
    assert [each.kwargs["model"] for each in client.create_session.call_args_list] == asked
