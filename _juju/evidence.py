"""Collect what a developer would look at on the runner, and name the likely cause."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from parrot._base import process
from parrot._base.errors import ParrotError
from parrot._base.redact import Redactor
from parrot._base.text import clip, one_line
from parrot._checks.failure import Evidence
from parrot._juju.model import LiveModel, Status, in_error, units

_SECTION_LIMIT = 4000
_MAX_CONTAINERS = 3
_LOG_PREFIX = re.compile(r"[\w-]+-\d+: [\d: -]+ [A-Z]+ ")


def collect_evidence(live: LiveModel, redact: Redactor) -> Evidence:
    try:
        status = live.status()
    except ParrotError as error:
        return Evidence(redact(f"the Juju model {live.name} cannot be read: {error}"))
    if status is None:
        return Evidence(sections={"Juju status": f"The suite did not create {live.name}."})
    sections = {"Juju status": _output(lambda: live.juju("status", "--relations"))}
    log = _output(lambda: live.juju("debug-log", "--replay", "--no-tail", "--level", "WARNING"))
    if traceback := _last_traceback(log):
        sections["Charm traceback"] = traceback
    elif log:
        sections["Juju warnings and errors"] = log
    broken: list[tuple[str, str, str, bool]] = []
    if status.get("model", {}).get("type") == "caas":
        sections["Pods"] = _output(lambda: live.kubectl("get", "pods", "-o", "wide"))
        sections["Kubernetes events"] = _output(
            lambda: live.kubectl("get", "events", "--sort-by=.lastTimestamp")
        )
        broken = list(
            _broken_containers(
                _output(lambda: live.kubectl("get", "pods", "-o", "json"), whole=True)
            )
        )
        for pod, container, _, restarted in broken[:_MAX_CONTAINERS]:
            args = ["logs", pod, "-c", container, "--tail=60", *(["--previous"] * restarted)]
            sections[f"Log of {pod}/{container}"] = _output(lambda args=args: live.kubectl(*args))
    return Evidence(
        one_line(redact(_cause(status, traceback, broken)), 500),
        {title: clip(redact(text), _SECTION_LIMIT) for title, text in sections.items() if text},
    )


def _output(command: Callable[[], process.Finished], *, whole: bool = False) -> str:
    try:
        finished = command()
    except ParrotError as error:
        return f"Not collected: {error}"
    return finished.stdout.text() if whole else finished.text


def _last_traceback(log: str) -> str:
    start = log.rfind("Traceback (most recent call last):")
    if start < 0:
        return ""
    first, *rest = log[start:].splitlines()
    lines = [first]
    for line in rest:
        # A hook's stderr has Juju's prefix on every line; a logged exception only on the first.
        if prefix := _LOG_PREFIX.match(line):
            line = line[prefix.end() :].partition(" ")[2]
        lines.append(line)
        if not line.startswith(" "):
            break
    return "\n".join(lines)


def _broken_containers(pods: str) -> Iterator[tuple[str, str, str, bool]]:
    """The pod, the container, what is wrong, and whether it has restarted."""
    try:
        items: list[dict[str, Any]] = json.loads(pods)["items"]
    except (ValueError, KeyError):
        return
    for pod in items:
        status = pod.get("status", {})
        for each in (
            *status.get("initContainerStatuses", ()),
            *status.get("containerStatuses", ()),
        ):
            state = each.get("state", {})
            details = state.get("waiting") or state.get("terminated") or {}
            if not each.get("ready") and details.get("reason") != "Completed":
                reason = details.get("reason", "not ready")
                yield pod["metadata"]["name"], each["name"], reason, each.get("restartCount", 0) > 0


def _cause(status: Status, traceback: str, broken: list[tuple[str, str, str, bool]]) -> str:
    everyone = [pair for app in (status.get("applications") or {}).values() for pair in units(app)]
    states = {name: unit.get("workload-status", {}) for name, unit in everyone}
    for name, unit in everyone:
        if in_error(unit):
            exception = f", after {traceback.splitlines()[-1]}" if traceback else ""
            return f"{name} is in error: {states[name].get('message', '')}{exception}"
    for pod, container, reason, _ in broken:
        return f"container {container} of pod {pod} is {reason}"
    for wanted in ("blocked", "waiting", "maintenance"):
        for name, state in states.items():
            if state.get("current") == wanted:
                return f"{name} is {wanted}: {state.get('message', '')}"
    return ""
