"""Run Aider in an environment of its own, on copies of a few files."""

import json
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from parrot._base import process
from parrot._base.errors import ParrotError, SetupError
from parrot._base.text import one_line, tail
from parrot._llm.chat import STOP_REASONS, Stop, Usage, is_overflow

REQUIREMENT = "aider-chat==0.86.2"
"""The version is exact, since aider_host.py relies on private parts of Aider."""
_INSTALL = f"uv tool install --python 3.12 {REQUIREMENT}"
_HOST = Path(__file__).with_name("aider_host.py")
_EDIT_FORMATS = ("whole", "diff", "diff-fenced", "udiff")
_SERVERS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "mistral": "https://api.mistral.ai",
    "openrouter": "https://openrouter.ai/api/v1",
}
_PASSED = re.compile(r"PATH|LANG|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|(?i:(https?|all|no)_proxy)")
_UNKNOWN_CLAUDE_OUTPUT_TOKENS = 16_384
_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}


@dataclass(frozen=True)
class Reply:
    """What Aider and its LLM did with one message."""

    answers: Sequence[tuple[str, Usage]]
    """The LLM's answers. There are several if Aider asked again for an edit it could not apply."""
    edited: Mapping[str, str]
    """The new text of each file that Aider changed or made."""
    skipped: Sequence[str]
    """The paths that the LLM named for an edit, and that Aider was not allowed to write."""
    blocked: Sequence[str]
    """The hosts, other than the LLM's, that Aider was kept from reaching."""
    error: str
    stop: Stop | None
    """Why an answer is incomplete, if it is. The edits must then not be used."""
    timed_out: bool


class _Event(BaseModel):
    """One line of aider_host.py's output. Its docstring lists the kinds."""

    kind: str
    text: str = ""
    status: int = 0
    sent: int = 0
    received: int = 0


def edit_format(environ: Mapping[str, str]) -> str:
    """Return the format that the user chose. If that is empty, Aider goes by the LLM's name."""
    name = environ.get("AIDER_EDIT_FORMAT", "").strip()
    if name not in ("", *_EDIT_FORMATS):
        raise SetupError(f"AIDER_EDIT_FORMAT is {name!r}; use {', '.join(_EDIT_FORMATS)}")
    return name


def installed_python(environ: Mapping[str, str]) -> Path | None:
    """Return the Python of the `aider` on PATH, or None if there is none and uv can install it."""
    program = shutil.which("aider", path=environ.get("PATH"))
    if not program:
        if not shutil.which("uv", path=environ.get("PATH")):
            raise ParrotError(f"neither aider nor uv is on PATH; install uv, then run `{_INSTALL}`")
        return None
    python = Path(program).resolve().with_name("python")
    if not python.exists():
        raise ParrotError(f"{program} has no environment of its own; replace it with `{_INSTALL}`")
    return python


def find_python(environ: Mapping[str, str]) -> Path:
    """Return a Python that has Aider, which uv installs if it is not on PATH."""
    if python := installed_python(environ):
        return python
    argv = ["uv", "tool", "run", "--python", "3.12", "--from", REQUIREMENT, "python", "-I", "-c"]
    found = process.run(
        [*argv, "import sys; print(sys.executable)"],
        cwd=Path("/"),  # where no repository's settings apply
        env=process.without_credentials(environ),
        timeout=900,
        label="uv to install Aider",
    )
    if not found.ok:
        raise ParrotError(f"uv cannot install {REQUIREMENT}: {one_line(tail(found.text, 300))}")
    return Path(found.stdout.text().strip())


class Aider:
    def __init__(self, python: Path, llm: str, charm_dir: str, environ: Mapping[str, str]) -> None:
        self._python, self._llm = python, llm
        self._variables = {k: v for k, v in environ.items() if _PASSED.fullmatch(k)} | _OFFLINE
        self._request = _connection(llm, environ) | {
            "edit_format": edit_format(environ),
            "charm_dir": charm_dir,
            "stop_reasons": list(STOP_REASONS),
        }
        self._history: list[dict[str, str]] = []

    def remember(self, message: str, answer: str) -> None:
        """Add an exchange to the history, which each new Aider process is given."""
        self._history += [
            {"role": "user", "content": message},
            {"role": "assistant", "content": answer or "I have made my edits."},
        ]

    def stop_asking_for_whole_files(self) -> None:
        if self._request["edit_format"] in ("", "whole"):
            self._request["edit_format"] = "diff"

    def ask(
        self,
        message: str,
        files: Mapping[str, str],
        editable: Collection[str],
        *,
        timeout: float,
        idle_timeout: float,
    ) -> Reply:
        """Send one message. `files` maps each path that the LLM is shown to its text."""
        request = self._request | {
            "message": message,
            "history": self._history,
            "editable": [path for path in files if path in editable],
            "read_only": [path for path in files if path not in editable],
        }
        with tempfile.TemporaryDirectory(prefix="parrot-aider-") as home:
            folder = Path(home, "charm").resolve()
            folder.mkdir()
            for path, text in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(text.encode())
            finished = process.run(
                [str(self._python), "-I", str(_HOST)],
                cwd=folder,
                env=self._variables | {"HOME": home},
                stdin=json.dumps(request).encode(),
                timeout=timeout,
                idle_timeout=idle_timeout,
                label=f"Aider with {self._llm}",
            )
            left = {
                path.relative_to(folder).as_posix(): path.read_bytes().decode(errors="replace")
                for path in sorted(folder.rglob("*"))
                if path.is_file()
            }
        edited = {path: text for path, text in left.items() if text != files.get(path)}
        return _reply(finished, edited)


def _connection(llm: str, environ: Mapping[str, str]) -> dict[str, Any]:
    """Return litellm's settings. All but `anthropic` and `openai` use chat completions."""
    provider, _, name = llm.partition("/")
    parameters = {"max_tokens": _output_limit(name)} if provider == "anthropic" else {}
    if provider == "openai":  # its codex models have only the Responses API
        parameters = {"model": f"openai/responses/{name}"}
    provider = provider.removesuffix("-chat")
    url = (environ.get(f"{provider.upper()}_BASE_URL") or _SERVERS[provider]).rstrip("/")
    return {
        "model": f"{'anthropic' if provider == 'anthropic' else 'openai'}/{name}",
        "url": f"{url}/v1" if provider == "mistral" else url,
        "key": environ.get(f"{provider.upper()}_API_KEY") or "none",
        "parameters": parameters,
    }


def _output_limit(name: str) -> int:
    """Return what parrot's own client asks Anthropic for. Aider would ask for 4,096 tokens."""
    from pydantic_ai.profiles.anthropic import anthropic_model_profile

    profile: Mapping[str, Any] = anthropic_model_profile(name) or {}
    return profile.get("anthropic_max_output_tokens") or _UNKNOWN_CLAUDE_OUTPUT_TOKENS


def _reply(finished: process.Finished, edited: Mapping[str, str]) -> Reply:
    events: defaultdict[str, list[_Event]] = defaultdict(list)
    for line in finished.stdout.text().splitlines():
        with suppress(ValidationError):  # the last line may have been cut off
            event = _Event.model_validate_json(line)
            events[event.kind].append(event)
    answers = [(each.text, Usage(each.sent, each.received)) for each in events["answer"]]
    # An answer that broke off has been paid for too.
    answers += (("", Usage(each.sent, 0)) for each in events["begun"][len(answers) :])
    error, status = _error(finished, events)
    stops = [STOP_REASONS[each.text] for each in events["stop"]]
    if events["exhausted"] or is_overflow(error, status):
        stops.append(Stop.OVERFLOW)
    return Reply(
        answers=answers,
        edited=edited,
        skipped=[each.text for each in events["skipped"]],
        blocked=[each.text for each in events["blocked"]],
        error=one_line(error, 500),
        stop=stops[0] if stops else None,
        timed_out=finished.timed_out,
    )


def _error(
    finished: process.Finished, events: Mapping[str, list[_Event]]
) -> tuple[str, int | None]:
    """Return what went wrong, which is empty if nothing did, and its HTTP status if it has one."""
    if finished.code and not finished.timed_out:
        last_line = finished.stderr.text().strip().rpartition("\n")[2]
        return f"Aider exited {finished.code} ({last_line}); parrot is made for `{_INSTALL}`", None
    error = "; ".join(each.text for each in events["error"])
    responses = events["response"]
    if error and responses and responses[-1].status >= 400:
        return f"HTTP {responses[-1].status}: {responses[-1].text}", responses[-1].status
    return error, None
