"""Put one message to Aider. This file runs in Aider's environment, and imports nothing of parrot's.

Aider's command line obeys `.env` and `.aider*` files, and writes to any path that its LLM names.
Its Python interface reads no such file, and asks before it touches one that it was not given.

The request is JSON on stdin, and what Aider prints goes to stderr. Each line of stdout is an event
in JSON, of one of these kinds:

    ready      Aider has loaded, and the idle time counts from now
    response   an HTTP `status` has arrived, with an error's body as `text`
    begun      an answer has begun, for which `sent` tokens are paid
    answer     an answer has ended, with its `text` and the tokens `sent` and `received`
    stop       the answer is incomplete, for the provider's reason in `text`
    exhausted  the conversation is too long
    skipped    Aider was not allowed to write the path in `text`
    blocked    Aider was kept from reaching the host in `text`
    error      the request has failed, and `text` says how
"""

# pyright: reportMissingImports=false

import json
import os
import re
import runpy
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

_MOST_REFLECTIONS = 2
"""Aider may ask this many times more for an edit that it cannot apply."""
# In the JSON of a stream. The text of an answer cannot match, since its quotes are escaped.
_STOP_REASON = re.compile(
    rb'"(?:stop_reason|finish_reason)": *"(\w+)"|"incomplete_details": *\{ *"reason": *"(\w+)"'
    rb'|"(refusal)": *"[^"]'
)
_ANSWERS = runpy.run_path(str(Path(__file__).with_name("aider_answers.py")))


def _emit(kind: str, **fields: object) -> None:
    print(json.dumps({"kind": kind, **fields}), file=sys.__stdout__, flush=True)


def _reach_only(url: str) -> None:
    """Block every host but the LLM's and the proxies, in case a library ignores its settings."""
    proxies = [value for key, value in urllib.request.getproxies().items() if key != "no"]
    hosts = {urlsplit(each if "//" in each else f"//{each}").hostname for each in (url, *proxies)}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo" and os.fsdecode(arguments[0] or "") not in hosts:
            _emit("blocked", text=os.fsdecode(arguments[0] or ""))
            raise PermissionError("parrot lets Aider reach nothing but its LLM")

    sys.addaudithook(audit)


def _watch_responses(coder: Any, stop_reasons: list[str]) -> None:
    """Report each response, each piece that arrives, and why an answer stopped.

    Aider and litellm drop the pings of an LLM that thinks, most reasons for a stop, and on the
    Responses API, what the server says of an error.
    """
    import httpx

    iter_bytes = httpx.Response.iter_bytes

    def watched(response: httpx.Response, chunk_size: int | None = None) -> Iterator[bytes]:
        status, pieces = response.status_code, iter_bytes(response, chunk_size)
        if "http_version" not in response.extensions:  # litellm made it up, for an exception
            yield from pieces
            return
        if response.is_error:
            body = b"".join(pieces)
            _emit("response", status=status, text=body.decode(errors="replace"))
            if status < 500 and status not in (408, 429):
                _emit("error", text="no other try would help")
                raise SystemExit(0)
            yield body
            return
        _emit("response", status=status)
        unfinished = b""
        for piece in pieces:
            print(".", end="", flush=True)  # any output resets the idle time
            lines, _, unfinished = (unfinished + piece).rpartition(b"\n")
            for groups in _STOP_REASON.findall(lines):
                reason = b"".join(groups).decode()
                if reason in stop_reasons:
                    _stop(coder, reason)
            yield piece

    httpx.Response.iter_bytes = watched  # pyright: ignore[reportAttributeAccessIssue]


def _stop(coder: Any, reason: str) -> NoReturn:
    """Exit before Aider applies half an answer, or asks again on its own."""
    tokens, text = coder.main_model.token_count, coder.partial_response_content
    sent = tokens(coder.format_messages().all_messages())
    _emit("answer", text=text, sent=sent, received=tokens(text))
    _emit("stop", text=reason)
    raise SystemExit(0)


def _model(request: dict[str, Any]) -> Any:
    """Return Aider's description of the LLM, set up so that nothing is downloaded."""
    import aider.models as models

    name = request["model"]
    # Aider downloads a price list for a model that it has no entry for.
    models.model_info_manager.local_model_metadata[name] = {"mode": "chat"}
    model = models.Model(name, weak_model=name, editor_model=False)
    models.litellm._load_litellm()
    models.litellm._lazy_module.disable_hf_tokenizer_download = True
    # On the Responses API, litellm streams only from a model that it knows.
    models.litellm._lazy_module.utils.supports_native_streaming = lambda **_: True
    connection = {"api_base": request["url"], "api_key": request["key"], "max_retries": 0}
    model.extra_params = (model.extra_params or {}) | connection | request["parameters"]
    if model.use_temperature is True:  # which means 0, and current Claude and GPT models refuse it
        model.use_temperature = False
    model.max_chat_history_tokens = sys.maxsize  # a summary would be a request that nobody counts
    return model


def _io() -> Any:
    """Return a console that agrees only to create files inside the current folder."""
    from aider.io import InputOutput

    class Unattended(InputOutput):
        def confirm_ask(self, question: str, *_: Any, subject: str = "", **__: Any) -> bool:
            if not question.startswith(("Create new file", "Allow edits")):
                return False
            is_inside = Path(subject).resolve().is_relative_to(Path.cwd())
            is_allowed = question.startswith("Create") and is_inside
            if not is_allowed:
                _emit("skipped", text=subject)
            return is_allowed

    return Unattended(pretty=False, fancy_input=False, line_endings="lf")


def _coder(request: dict[str, Any], model: Any, edit_format: str) -> Any:
    from aider.coders import Coder

    coder = Coder.create(
        main_model=model,
        edit_format=edit_format or None,
        io=_io(),
        fnames=request["editable"],
        done_messages=request["history"],
        use_git=False,
        auto_commits=False,
        auto_lint=False,
        suggest_shell_commands=False,
        detect_urls=False,
        map_tokens=0,
    )
    coder.root = str(Path.cwd())  # with no git, it would be the folder that the files share
    coder.abs_root_path_cache.clear()
    coder.abs_read_only_fnames = set(map(coder.abs_root_path, request["read_only"]))
    coder.max_reflections = _MOST_REFLECTIONS
    return coder


def _report_events(coder: Any) -> None:
    """Report Aider's answers and errors as events, since Aider itself only prints them."""
    send = coder.send

    def sending(messages: Any, **options: Any) -> Iterator[str]:
        for number, piece in enumerate(send(messages, **options)):
            if not number:
                _emit("begun", sent=coder.main_model.token_count(messages))
            yield piece

    def on_event(name: str, **fields: Any) -> None:
        if name == "message_send":
            used = {"sent": fields["prompt_tokens"], "received": fields["completion_tokens"]}
            _emit("answer", text=coder.partial_response_content, **used)
        elif name == "message_send_exception":
            _emit("error", text=fields["exception"])

    coder.send, coder.event = sending, on_event
    coder.check_and_open_urls = lambda error, *_: _emit("error", text=str(error))
    coder.show_exhausted_error = lambda: _emit("exhausted")


def _tidy_answers(coder: Any, request: dict[str, Any]) -> None:
    """Have each answer tidied before Aider parses its edits."""

    def before_the_edits() -> bool:
        """Return True if the edits have been applied here, so that Aider must not apply them."""
        answer = coder.partial_response_content
        fence, closing = coder.fence
        if coder.edit_format == "udiff" or fence != closing:
            return False
        files = [*request["editable"], *request["read_only"]]
        tidy = _ANSWERS["tidied"](answer, fence, files, request["charm_dir"])
        if (coder.edit_format == "whole") != _ANSWERS["replaces_parts"](answer):
            coder.partial_response_content = tidy  # it is in the format that was asked for
            return False
        if coder.edit_format != "whole":
            return False
        other = _coder(request, coder.main_model, "diff")  # else the markers would be the file
        other.init_before_message()
        other.fence, other.partial_response_content = coder.fence, tidy
        other.apply_updates()
        coder.reflected_message = other.reflected_message
        return True

    coder.reply_completed = before_the_edits


def main() -> None:
    request = json.load(sys.stdin)
    sys.stdout = sys.stderr
    _reach_only(request["url"])
    coder = _coder(request, _model(request), request["edit_format"])
    _watch_responses(coder, request["stop_reasons"])
    _report_events(coder)
    _tidy_answers(coder, request)
    _emit("ready")
    # Without `preproc=False`, a message that starts with `/` or `!` would be a command.
    coder.run(with_message=request["message"], preproc=False)
    if not coder.check_tokens(coder.format_messages().all_messages()):
        _emit("exhausted")


if __name__ == "__main__":
    main()
