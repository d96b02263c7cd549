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
from parrot._juju.juju_cli import LiveModel
from parrot._juju.status import Status, Unit

NOT_COLLECTED = "Not collected"
_SECTION_LIMIT = 4000
_MAX_LOGS = 3
_JOURNAL = "journalctl --no-pager --priority warning --lines 60"
_ENTITY_AND_LEVEL = r"[\w-]+-\d+: [\d: -]+ [A-Z]+ "
_LOG_ENTRY = re.compile(rf"(?m)^(?={_ENTITY_AND_LEVEL})")
_LOG_PREFIX = re.compile(rf"{_ENTITY_AND_LEVEL}\S+ ?([\w.-]+:\S+ )?")  # Juju 4 may add labels.


def collect_evidence(live: LiveModel, redact: Redactor) -> Evidence:
    """Return the redacted state of the Juju model, or of the companion that is in trouble."""
    try:
        found = live.with_companions()
    except ParrotError as error:
        return Evidence(redact(f"the Juju model {live.name} cannot be read: {error}"))
    if not any(status.apps for _, status in found):
        state = "has no applications" if found else "does not exist"
        return not_collected(
            f"the Juju model {live.name} {state}: the suite failed before it deployed, "
            "cleaned up after itself, or used another one"
        )
    live, status = max(found, key=_priority)
    sections = {"Juju status": _output(live.juju, "status", "--relations")}
    log = _output(live.juju, "debug-log", "--replay", "--no-tail", "--level", "WARNING")
    # The charm's own trouble comes before that of the charms which it is tested with.
    own = status.apps_of(live.charm_name)
    units = sorted(status.units, key=lambda unit: unit.app not in own)
    in_error = next((unit for unit in units if unit.in_error), None)
    traceback = last_traceback(log, in_error)
    if traceback:
        sections["Charm traceback"] = traceback
    elif log:
        sections["Juju warnings and errors"] = log
    hosts, trouble = (
        _pod_evidence(live) if status.is_kubernetes else _machine_evidence(live, status)
    )
    sections |= hosts
    cause = error_of(in_error, traceback) if in_error else trouble or first_inactive(units)
    return Evidence(
        one_line(redact(cause), 500),
        {title: clip(redact(text), _SECTION_LIMIT) for title, text in sections.items() if text},
    )


def _priority(found: tuple[LiveModel, Status]) -> tuple[bool, ...]:
    """Rank a suite's Juju models. One in trouble comes first, and then the charm's."""
    live, status = found
    return (
        any(unit.in_error for unit in status.units),
        any(unit.workload != "active" for unit in status.units),
        bool(status.apps_of(live.charm_name)),
        bool(status.apps),
    )


def not_collected(why: str) -> Evidence:
    """Return evidence that only says why there is none."""
    what = "The Juju status, the debug log and the state of pods or machines"
    return Evidence(sections={NOT_COLLECTED: f"{what} could not be collected, since {why}."})


def _pod_evidence(live: LiveModel) -> tuple[dict[str, str], str]:
    """Return the sections on the pods, and the first thing that is wrong with one."""
    sections = {
        "Pods": _output(live.kubectl, "get", "pods", "-o", "wide"),
        "Kubernetes events": _output(live.kubectl, "get", "events", "--sort-by=.lastTimestamp"),
    }
    pods = _output(live.kubectl, "get", "pods", "-o", "json", only_stdout=True)
    broken = list(_broken_containers(pods))
    for pod, container, _, restarted in broken[:_MAX_LOGS]:
        args = ["logs", pod, "-c", container, "--tail=60", *(["--previous"] if restarted else [])]
        sections[f"Log of {pod}/{container}"] = _output(live.kubectl, *args)
    troubles = (f"container {name} of pod {pod} is {reason}" for pod, name, reason, _ in broken)
    return sections, next(troubles, "")


def _machine_evidence(live: LiveModel, status: Status) -> tuple[dict[str, str], str]:
    """Return the sections on the machines, and the first thing that is wrong with one."""
    broken = status.broken_machines
    troubles = [f"machine {name}: {state}" for name, state in broken.items()]
    sections = {"Machines": "\n".join(troubles)}
    unwell = (u for u in status.units if u.workload != "active" and u.agent != "allocating")
    machines = dict.fromkeys(u.machine for u in unwell if u.machine and u.machine not in broken)
    for machine in list(machines)[:_MAX_LOGS]:
        args = ["--machine", machine, "--wait", "60s", "--", _JOURNAL]
        sections[f"Journal of machine {machine}"] = _output(live.juju, "exec", *args)
    return sections, next(iter(troubles), "")


def _output(program: Callable[..., process.Finished], *args: str, only_stdout: bool = False) -> str:
    """Return what a command prints, or a note that it has failed."""
    try:
        finished = program(*args)
    except ParrotError as error:
        return f"Not collected: {error}"
    if not finished.ok:
        return f"Not collected: {finished.text}"
    return finished.stdout.text() if only_stdout else finished.text


def last_traceback(log: str, unit: Unit | None) -> str:
    """Return the last traceback in a debug log, or the unit's last, since units' lines mix."""
    if unit:
        tag = f"unit-{unit.name.replace('/', '-')}: "
        log = "".join(entry for entry in _LOG_ENTRY.split(log) if entry.startswith(tag))
    start = log.rfind("Traceback (most recent call last):")
    if start < 0:
        return ""
    first, *rest = log[start:].splitlines()
    lines = [first]
    for line in rest:
        # A hook's stderr has Juju's prefix on every line; a logged exception only on the first.
        prefix = _LOG_PREFIX.match(line)
        if prefix:
            line = line[prefix.end() :]
        lines.append(line)
        if not line.startswith(" "):
            break
    return "\n".join(lines)


def _broken_containers(pods: str) -> Iterator[tuple[str, str, str, bool]]:
    """Yield each broken container's pod, name and state, and whether it has restarted."""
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


def error_of(unit: Unit, traceback: str) -> str:
    """Describe a unit that is in error, with the exception that ends its traceback."""
    exception = f", after {traceback.splitlines()[-1]}" if traceback else ""
    return f"{unit.name} is in error: {unit.message}{exception}"


def first_inactive(units: list[Unit]) -> str:
    """Describe the first unit that is blocked, or else waiting, or else in maintenance."""
    for wanted in ("blocked", "waiting", "maintenance"):
        for unit in units:
            if unit.workload == wanted:
                return f"{unit.name} is {wanted}: {unit.message}"
    return ""
