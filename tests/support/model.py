"""A scripted model on loopback, speaking the OpenAI and Anthropic wire formats."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-model-key-0123456789"
HANG = object()
OVERFLOW = object()
"""The request is refused as too long for the context window."""
_OPENAI_STOPS = {"max_tokens": "length", "refusal": "content_filter"}
_PINGS = (": keep-alive\n\n", 'event: ping\ndata: {"type": "ping"}\n\n')
_PING_SECONDS = 0.2
_CURRENT_MODEL = re.compile(r"claude-\w+-[5-9]|gpt-[5-9]")


@dataclass
class Call:
    tool: str
    arguments: dict | str
    extra_tokens: int = 0
    """Thinking, which is paid for and not shown."""
    seconds: float = 0
    """How long its pieces take to arrive."""
    is_cut_off: bool = False
    """The connection drops when half of them have."""


@dataclass
class RateLimit:
    seconds: int


@dataclass
class Thought:
    """A step before which the model thinks, and the server sends only pings."""

    step: "Call | Stopped | str"
    seconds: float


@dataclass
class Stopped:
    """A step whose second half is missing, with the reason in each wire format's own word."""

    step: Call | str
    reason: str
    """`max_tokens`, `refusal`, or on Anthropic's wire also `model_context_window_exceeded`."""


def call(tool, **arguments):
    return Call(tool, arguments)


def edit(path, old, new):
    return call("edit_charm_file", path=path, old=old, new=new)


def write(path, content):
    return call("write_charm_file", path=path, content=content)


def done(message="Fixed it.", **more):
    return call("_done", message=message, **more)


def give_up(reason="I cannot fix this.", **more):
    return call("_give_up", reason=reason, **more)


@dataclass
class Request:
    body: dict
    path: str
    time: float = field(default_factory=time.monotonic)

    @property
    def tokens(self):
        """As a real service counts: all that was sent, at about four characters each."""
        return len(json.dumps(self.body)) // 4

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        return {tool.get("function", tool)["name"] for tool in self.body.get("tools", [])}

    @property
    def text(self):
        return "\n".join(_strings([self.body.get(key) for key in ("system", "messages", "input")]))

    @property
    def last(self):
        """The newest message, which is usually a tool's result."""
        message = (self.body.get("messages") or self.body["input"])[-1]
        return "\n".join(_strings(message.get("content") or message.get("output")))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class FakeModel:
    """Each request takes the next step: a Call, text, an HTTP status, or another of the above.

    A function of the request may stand for any of them.
    """

    def __init__(self):
        self.steps, self.requests, self.overruns = [], [], 0
        self.tokens = self.cached_tokens = 0
        self.listed = None
        """The only models that there are. With None, there is one of any name."""
        self.released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        self.steps += steps

    @property
    def results(self):
        """What came back for each step."""
        return [request.last for request in self.requests[1:]]

    def serves(self, name, path):
        is_listed = self.listed is None or name in self.listed
        return is_listed and ("codex" not in name or path == "/v1/responses")

    def usage(self, step):
        """Tokens sent, received and cached. Only Anthropic has to be asked for its cache."""
        *earlier, request = self.requests
        has_a_cache = "system" not in request.body or "cache_control" in json.dumps(request.body)
        cached = min(earlier[-1].tokens, request.tokens) if earlier and has_a_cache else 0
        received = len(str(step)) // 4 + getattr(step, "extra_tokens", 0)
        self.tokens += request.tokens + received
        self.cached_tokens += cached
        return request.tokens, received, cached

    def variables(self, provider):
        chosen = {"PARROT_LLM": f"{provider}/first", "PARROT_LLM_SECONDARY": "none"}
        if provider == "copilot":
            from support.toolshed import require

            return chosen | {
                "COPILOT_CLI_PATH": require("copilot"),
                "COPILOT_SKIP_CLI_DOWNLOAD": "1",
                "COPILOT_OFFLINE": "true",
                "COPILOT_AUTO_UPDATE": "false",
                "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
                "COPILOT_PROVIDER_API_KEY": KEY,
            }
        prefix = provider.removesuffix("-chat").upper()
        url = self.url if provider in ("anthropic", "mistral") else f"{self.url}/v1"
        names = {"openrouter": "acme/first", "mistral": "mistral-first"}
        chosen["PARROT_LLM"] = f"{provider}/{names.get(provider, 'first')}"
        return chosen | {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": url}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """The list is never refused, since Copilot's runtime would then ask its public host."""
        assert self.path.partition("?")[0] == "/v1/models"
        fields = {"object": "model", "type": "model", "created": 1, "owned_by": "scripted"}
        if "mistral" in self.headers.get("User-Agent", ""):
            fields |= {"type": "base", "capabilities": {"completion_chat": True}}
        models = [fields | {"id": name} for name in self.server.model.listed or ()]
        listing = {"object": "list", "data": models, "has_more": False}
        self.send(200, {"Content-Type": "application/json"}, [json.dumps(listing)])

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        model.requests.append(Request(body, path))
        if KEY not in self.headers.get("Authorization", "") + self.headers.get("x-api-key", ""):
            step = 401
        elif not model.serves(body["model"], path):
            step = 404
        elif "temperature" in body and _CURRENT_MODEL.match(body["model"]):
            step = 400
        elif not model.steps or _unanswered_calls(body):
            model.overruns += 1
            step = 400
        else:
            step = model.steps.pop(0)
        step = step(model.requests[-1]) if callable(step) else step
        if step is HANG:
            model.released.wait(120)
        elif step is OVERFLOW:
            self.refuse(400, {}, **_overflow(path))
        elif isinstance(step, RateLimit):
            self.refuse(429, {"Retry-After": str(step.seconds)})
        elif isinstance(step, int):
            self.refuse(step, {})
        elif not body.get("stream"):
            self.refuse(400, {})
        else:
            self.answer(step, path, body["model"])

    def refuse(self, status, headers, **fields):
        error = {"type": "error", "message": f"scripted {status}"} | fields
        body = json.dumps({"type": "error", "error": error})
        self.send(status, headers | {"Content-Type": "application/json"}, [body])

    def answer(self, given, path, name):
        model = self.server.model
        step = given.step if isinstance(given, Thought) else given
        step, stop = (step.step, step.reason) if isinstance(step, Stopped) else (step, "")
        wire = {
            "/v1/chat/completions": _chat,
            "/v1/messages": _anthropic,
            "/v1/responses": _responses,
        }[path]
        events = wire(step, f"call{len(model.requests):05}", name, model.usage(step), stop)
        pieces = [
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
            for event in events
        ]
        if isinstance(given, Thought):
            pieces[1:1] = [_PINGS[wire is _anthropic]] * int(given.seconds / _PING_SECONDS)
        headers = {"Content-Type": "text/event-stream"}
        self.send(200, headers, pieces, step if isinstance(step, Call) else None)

    def send(self, status, headers, pieces, step=None):
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len("".join(pieces).encode())))
            self.end_headers()
            for piece in pieces[: len(pieces) // 2] if step and step.is_cut_off else pieces:
                self.wfile.write(piece.encode())
                time.sleep(step.seconds / len(pieces) if step else 0)
                time.sleep(_PING_SECONDS if piece in _PINGS else 0)

    def log_message(self, *_):
        pass


def _overflow(path):
    error = {"type": "invalid_request_error"}
    if path == "/v1/messages":
        return error | {"message": "prompt is too long: 210000 tokens > 200000 maximum"}
    message = "This model's maximum context length is 128000 tokens. Yours has 130000 tokens."
    return error | {"code": "context_length_exceeded", "message": message}


def _unanswered_calls(body):
    """The real services refuse a history in which a call has no result."""
    asked, answered = set(), set()
    for message in body.get("messages", []):
        asked |= {each["id"] for each in message.get("tool_calls") or []}
        answered.add(message.get("tool_call_id"))
        for part in message["content"] if isinstance(message.get("content"), list) else []:
            asked |= {part["id"]} if part.get("type") == "tool_use" else set()
            answered.add(part.get("tool_use_id"))
    return asked - answered


def _pieces(step, stop):
    """The text of an answer, or the arguments of a call, in up to 20 parts."""
    text = step if isinstance(step, str) else step.arguments
    text = text if isinstance(text, str) else json.dumps(text)
    text = text[: len(text) // 2] if stop else text
    size = len(text) // 20 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _chat(step, call_id, model, usage, stop):
    def chunk(delta, finish=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        reply = {"id": call_id, "created": 1, "model": model, "provider": "scripted"}
        return reply | {"object": "chat.completion.chunk", "choices": [choice]} | more

    def of_the_call(**function):
        more = {"id": call_id, "type": "function"} if "name" in function else {}
        return {"role": "assistant", "tool_calls": [{"index": 0, "function": function} | more]}

    if isinstance(step, str):
        deltas = [{"role": "assistant", "content": piece} for piece in _pieces(step, stop)]
    elif model.startswith("mistral"):  # which sends a call whole
        deltas = [of_the_call(name=step.tool, arguments="".join(_pieces(step, stop)))]
    else:
        deltas = [of_the_call(name=step.tool, arguments="")]
        deltas += (of_the_call(arguments=piece) for piece in _pieces(step, stop))
    sent, received, cached = usage
    counts = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    counts["prompt_tokens_details"] = {"cached_tokens": cached}
    reason = _OPENAI_STOPS.get(stop, "stop" if isinstance(step, str) else "tool_calls")
    last = chunk({}, reason, usage=counts)
    return [*map(chunk, deltas), last, "[DONE]"]


def _responses(step, call_id, model, usage, stop):
    sent, received, cached = usage
    counts = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    counts["input_tokens_details"] = {"cached_tokens": cached}
    pieces, status = _pieces(step, stop), "incomplete" if stop else "completed"
    if isinstance(step, str):
        item = {"type": "message", "id": f"msg_{call_id}", "role": "assistant", "content": []}
        whole = item | {"content": [{"type": "output_text", "text": "".join(pieces)}]}
        delta = {"type": "response.output_text.delta", "content_index": 0}
    else:
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
        item |= {"name": step.tool, "arguments": ""}
        whole = item | {"arguments": "".join(pieces)}
        delta = {"type": "response.function_call_arguments.delta"}
    whole["status"] = status
    reply = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": model}
    last = reply | {"status": status, "output": [whole], "usage": counts}
    if stop:
        reason = "max_output_tokens" if stop == "max_tokens" else "content_filter"
        last["incomplete_details"] = {"reason": reason}
    events = [
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "item": item},
        *(delta | {"item_id": item["id"], "delta": piece} for piece in pieces),
        {"type": "response.output_item.done", "item": whole},
        {"type": f"response.{status}", "response": last},
    ]
    return [each | {"sequence_number": n, "output_index": 0} for n, each in enumerate(events)]


def _anthropic(step, call_id, model, usage, stop):
    sent, received, cached = usage
    counts = {"input_tokens": sent - cached, "cache_read_input_tokens": cached}
    reply = {"id": call_id, "type": "message", "role": "assistant", "model": model, "content": []}
    if isinstance(step, Call):
        start, reason = (
            {"type": "tool_use", "id": call_id, "name": step.tool, "input": {}},
            "tool_use",
        )
        deltas = [
            {"type": "input_json_delta", "partial_json": each} for each in _pieces(step, stop)
        ]
    else:
        start, reason = {"type": "text", "text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": each} for each in _pieces(step, stop)]
    return [
        {"type": "message_start", "message": reply | {"usage": counts | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": each} for each in deltas),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop or reason, "stop_sequence": None},
            "usage": counts | {"output_tokens": received},
        },
        {"type": "message_stop"},
    ]
