"""A scripted model on loopback, speaking the OpenAI and Anthropic wire formats."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-model-key-0123456789"
HANG = object()


@dataclass
class Call:
    tool: str
    arguments: dict | str
    tokens: int = 100


def call(tool, **arguments):
    return Call(tool, arguments)


def edit(path, old, new):
    return call("edit_charm_file", path=path, old=old, new=new)


def write(path, content):
    return call("write_charm_file", path=path, content=content)


def done(message="Fixed it."):
    return call("_done", message=message)


def give_up(reason="I cannot fix this."):
    return call("_give_up", reason=reason)


@dataclass
class Request:
    body: dict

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
    """Each request takes the next step: a Call, text, an HTTP status, HANG, or a function of it."""

    def __init__(self):
        self.steps, self.requests, self.overruns = [], [], 0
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
        chosen["PARROT_LLM"] = (
            "openrouter/acme/first" if provider == "openrouter" else chosen["PARROT_LLM"]
        )
        return chosen | {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": url}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(Request(body))
        if KEY not in self.headers.get("Authorization", "") + self.headers.get("x-api-key", ""):
            step = 401
        elif not model.steps or _unanswered_calls(body):
            model.overruns += 1
            step = 400
        else:
            step = model.steps.pop(0)
        step = step(model.requests[-1]) if callable(step) else step
        if step is HANG:
            model.released.wait(120)
        elif isinstance(step, int):
            self.send(
                step, {"type": "error", "error": {"type": "error", "message": f"scripted {step}"}}
            )
        else:
            wire = {
                "/v1/chat/completions": _chat,
                "/v1/messages": _anthropic,
                "/v1/responses": _responses,
            }
            self.send(
                200, wire[self.path.partition("?")[0]](step, f"call{len(model.requests):05}", body)
            )

    def send(self, status, payload):
        is_stream = isinstance(payload, str)
        data = (payload if is_stream else json.dumps(payload)).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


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


def _arguments(step):
    return step.arguments if isinstance(step.arguments, str) else json.dumps(step.arguments)


def _chat(step, call_id, body):
    message = {"role": "assistant", "content": step if isinstance(step, str) else None}
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": _arguments(step)}
        message["tool_calls"] = [
            {"index": 0, "id": call_id, "type": "function", "function": function}
        ]
    tokens = getattr(step, "tokens", 100)
    choice = {"index": 0, "finish_reason": "tool_calls" if isinstance(step, Call) else "stop"}
    reply = {"id": call_id, "created": 1, "model": body["model"], "provider": "scripted"}
    reply["usage"] = {"prompt_tokens": tokens - 10, "completion_tokens": 10, "total_tokens": tokens}
    if not body.get("stream"):
        return reply | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    chunk = reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def _responses(step, call_id, body):
    item = {
        "type": "function_call",
        "id": f"fc_{call_id}",
        "call_id": call_id,
        "status": "completed",
    }
    usage = {"input_tokens": step.tokens - 10, "output_tokens": 10, "total_tokens": step.tokens}
    output = [item | {"name": step.tool, "arguments": _arguments(step)}]
    reply = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "status": "completed"}
    return reply | {"model": body["model"], "output": output, "usage": usage}


def _anthropic(step, call_id, body):
    part = {"type": "text", "text": step}
    if isinstance(step, Call):
        part = {"type": "tool_use", "id": call_id, "name": step.tool, "input": step.arguments}
    usage = {"input_tokens": getattr(step, "tokens", 100) - 10, "output_tokens": 10}
    stop = {
        "stop_reason": "tool_use" if isinstance(step, Call) else "end_turn",
        "stop_sequence": None,
    }
    reply = {
        "id": call_id,
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "usage": usage,
    }
    if not body.get("stream"):
        return reply | stop | {"content": [part]}
    if isinstance(step, Call):
        start, delta = (
            part | {"input": {}},
            {"type": "input_json_delta", "partial_json": _arguments(step)},
        )
    else:
        start, delta = part | {"text": ""}, {"type": "text_delta", "text": step}
    events = [
        {"type": "message_start", "message": reply | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
