"""Read what a log says of a Juju model, in the words of Juju, Kubernetes or a test library."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import without_margin
from parrot._ci.outages import is_transient
from parrot._juju.evidence import error_of, first_inactive, last_traceback
from parrot._juju.status import Unit

_MAX_UNITS = 500
_APP = r"[a-z][a-z0-9-]{0,80}"
_UNIT = rf"(?P<name>{_APP}/\d{{1,6}})"
_STATUS = r"(?P<status>active|blocked|waiting|maintenance|error|unknown|terminated)"
_AGENT = r"(?P<agent>idle|executing|allocating|error|failed|lost|rebooting)"
_COLUMNS = r"(?: +(?:\d+(?=  | \d|$)|\d+(?:[.:/,-]\w+)++(?= |$))){0,4}"
"""A regex for a unit's machine, address and ports in the table of `juju status`."""
_STATES = tuple(
    map(
        re.compile,
        (
            # python-libjuju's wait, `juju status`, and jubilant's wait
            rf"(?<![\w-]){_UNIT} \[{_AGENT}\] {_STATUS}: ?(?P<message>.*)",
            rf"(?<![\w-]){_UNIT}\*? +{_STATUS} +{_AGENT}\b{_COLUMNS} *(?P<message>.*)",
            rf"\[{_UNIT}\] status(?: changed: .* ->|:) {_STATUS} \((?P<message>.*)\)",
            rf"^(?!-).{{0,120}}\.units\['{_UNIT}'\]\.workload_status\."
            rf"(?:current = '{_STATUS}'|message = ['\"](?P<message>.*)['\"])",
            # python-libjuju's and zaza's exceptions
            rf"(?:Unit|App|Application)s? in (?P<status>error|blocked): (?P<name>{_APP}(?:/\d+)?)",
            rf"Units? {_UNIT}\S* in (?P<status>error) state",
            rf"waiting for '{_UNIT}'\. The workload status is '{_STATUS}'",
            rf"waiting for '{_UNIT}'\. The workload status message is '(?P<message>.*?)' which",
        ),
    )
)
_MAY_HAVE_A_STATE = re.compile(r"/\d| in error| in blocked")
# jubilant prints a status as nested dataclasses, on one line or many.
_FIELD = re.compile(
    rf"'(?P<name>{_APP}(?:/\d+)?)': (?:Unit|App)Status\(|\b(?P<part>\w+_status)=StatusInfo\("
    rf"|\bcurrent='(?P<status>\w+)'|\bmessage=(?P<quote>['\"])(?P<message>.*?)(?P=quote)(?=[,)])"
)
_LOG_ENTRY = re.compile(rf"(?<![\w-])unit-(?P<app>{_APP})-(?P<number>\d+): [\d: -]+ [A-Z]+ ")
_HOOK_IN_LOG = re.compile(r'hook ("[\w-]+") (?:\(via [^)]*\) )?failed')
_HOOK_FAILED = re.compile(r'hook failed: \\?"[\w-]+\\?"')
_UNCAUGHT = "Uncaught exception while in charm code"
_PULL = re.compile(r"ImagePullBackOff|ErrImagePull|(?:Failed to pull|Back-off pulling) image")
_IMAGE = re.compile(r'image \\?"([^"\\ ]+)')
_WHY_NOT_PULLED = re.compile(
    r"(?i)not found|manifest unknown|access denied|unauthorized|forbidden|no match for platform"
)
_HOST_TROUBLE = re.compile(
    r"CrashLoopBackOff|OOMKilled|crash loop backoff|\b\d+/\d+ nodes are available: .*"
    r"|provisioning error\b.*|^\d+ +down +.*|\bEvicted\b|agent lost, see"
)


@dataclass(frozen=True)
class _State:
    """The last that a log says of a unit or an application."""

    name: str
    status: str = ""
    message: str = ""
    line: str = ""

    @property
    def unit(self) -> Unit:
        status = {"current": self.status, "message": self.message}
        return Unit(self.name, {"workload-status": status}, "")


class _Model:
    """A parser that follows the states of a Juju model through a log."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.states: dict[str, _State] = {}
        self.failed_hooks: dict[str, _State] = {}
        """The hooks that the debug log shows failing, which Juju may have retried since."""
        self.pulls: list[str] = []
        self.host_trouble: list[str] = []
        self._name = self._part = ""
        for line in lines:
            self._feed(without_margin(line))

    def _feed(self, line: str) -> None:
        if "Status" in line or "current=" in line or "message=" in line:
            self._read_fields(line)
        if _MAY_HAVE_A_STATE.search(line):
            found = next(filter(None, (each.search(line) for each in _STATES)), None)
            if found:
                groups = found.groupdict()
                status = "error" if groups.get("agent") == "error" else groups.get("status")
                self._note(found["name"], status, groups.get("message"), line)
        if "hook " in line or _UNCAUGHT in line:
            self._read_hook(line)
        if _PULL.search(line):
            self.pulls.append(line)
        elif _HOST_TROUBLE.search(line):
            self.host_trouble.append(line)

    def _read_fields(self, line: str) -> None:
        for found in _FIELD.finditer(line):
            if found["name"] or found["part"]:
                self._name, self._part = found["name"] or self._name, found["part"] or ""
            elif self._name and self._part in ("workload_status", "app_status"):
                self._note(self._name, found["status"], found["message"], "")

    def _read_hook(self, line: str) -> None:
        entry, hook = _LOG_ENTRY.search(line), _HOOK_IN_LOG.search(line)
        name = f"{entry['app']}/{entry['number']}" if entry else "a unit"
        if _UNCAUGHT in line:
            self.failed_hooks.setdefault(name, _State(name, "error", "a hook failed", line))
        elif hook:
            self.failed_hooks[name] = _State(name, "error", f"hook failed: {hook[1]}", line)
        elif status := _HOOK_FAILED.search(line):
            self.failed_hooks.setdefault("a unit", _State("a unit", "error", status[0], line))

    def _note(self, name: str, status: str | None, message: str | None, line: str) -> None:
        if name not in self.states and len(self.states) >= _MAX_UNITS:
            return
        state = self.states.get(name, _State(name))
        if status and status != state.status:
            state = _State(name, status)
        if message or not state.message:
            state = replace(state, message=(message or "").strip(), line=line)
        self.states[name] = state

    def having(self, *statuses: str) -> list[_State]:
        """Return the units that have one of the statuses, and then the applications."""
        found = (state for state in self.states.values() if state.status in statuses)
        return sorted(found, key=lambda state: "/" not in state.name)


def trouble_in(
    exception: Sequence[str], output: Sequence[str], *, was_waiting: bool
) -> Cause | None:
    """Return what is wrong with the Juju model, by a failure's own words and the log around it.

    Unless the test was waiting for the model, only a unit in error counts, since units pass
    through the other states in any run.
    """
    at_failure, whole = _Model(exception), _Model(output)
    errors = at_failure.having("error") or whole.having("error")
    # In a debug log with nothing after it, the last error is the charm's own.
    is_the_charms = bool(whole.failed_hooks) and exception[0] in _debug_log(output)
    if not errors and not was_waiting and not is_the_charms:
        return None
    if errors and not any(_PULL.search(each.message) for each in errors):
        hook = _unit_in_error(errors[0], whole, output)
        if "hook failed" in hook.summary or not whole.pulls:
            return hook
    inactive = ("blocked", "waiting", "maintenance")
    stuck = at_failure.having(*inactive) or whole.having(*inactive)
    is_blocked = any(state.status == "blocked" for state in stuck)
    if whole.pulls and (errors or not is_blocked):
        return _failed_pull(whole.pulls)
    hooks = [each for each in whole.failed_hooks.values() if not _has_recovered(each, whole)]
    if hooks:
        return _unit_in_error(hooks[0], whole, output)
    if whole.host_trouble and not is_blocked:
        line = whole.host_trouble[-1]
        return Cause.brief(Kind.DEPLOYMENT, f"a pod or machine is not running: {line}", [line])
    if not stuck:
        return None
    stuck = [_with_message(state, whole) for state in stuck]
    # A unit that waits for nothing in particular is the least likely to be the cause.
    stuck.sort(key=lambda state: (inactive.index(state.status), not state.message))
    summary = first_inactive([state.unit for state in stuck]).removesuffix(": ")
    lines = [state.line or first_inactive([state.unit]) for state in stuck[:5]]
    return Cause.brief(Kind.DEPLOYMENT, summary, [*exception[:1], *lines])


def _has_recovered(hook: _State, model: _Model) -> bool:
    state = model.states.get(hook.name)
    return bool(state and state.status in ("active", "blocked", "waiting"))


def _with_message(state: _State, model: _Model) -> _State:
    """Return the state with its message, which an exception leaves to the rest of the log."""
    others = (*model.having(state.status), *model.failed_hooks.values())
    for other in (state, *others):
        is_same = state.name in (other.name, other.unit.app) or other.name == "a unit"
        if is_same and other.message and other.status == state.status:
            return replace(other, name=state.name) if other.name == "a unit" else other
    return state


def _unit_in_error(state: _State, model: _Model, output: Sequence[str]) -> Cause:
    state = _with_message(state, model)
    log = _debug_log(output)
    names_units = "/" in state.name and _LOG_ENTRY.search(log)  # A pod's own log does not.
    traceback = last_traceback(log, state.unit if names_units else None)
    summary = error_of(state.unit, traceback).replace(": , after", ", after").removesuffix(": ")
    frames, status = traceback.splitlines(), error_of(state.unit, "")
    own = [index for index, line in enumerate(frames) if re.search(r'File ".*src/', line)]
    place = frames[own[-1] : own[-1] + 2] if own else frames[-3:-1]
    return Cause.brief(Kind.DEPLOYMENT, summary, [state.line or status, *place, *frames[-1:]])


def _debug_log(output: Sequence[str]) -> str:
    """Return the entries of `juju debug-log` in an output, with the tracebacks that they hold."""
    kept, is_inside = [], False
    for line in map(without_margin, output):
        entry = "unit-" in line and _LOG_ENTRY.search(line)
        if entry:
            kept.append(line[entry.start() :])
        elif is_inside or _UNCAUGHT in line:
            kept.append(line)
        goes_on = not line or line.startswith((" ", "Traceback (", "During handling", "The above"))
        # The exception itself is the first line below the frames that is not indented.
        is_inside = bool(entry or _UNCAUGHT in line) or (
            is_inside and (goes_on or kept[-2].startswith(" "))
        )
    return "\n".join(kept)


def _failed_pull(lines: Sequence[str]) -> Cause:
    """Return the cause of a failed pull, by the last line that gives the registry's answer."""
    lines = lines[-50:]
    lasting = [line for line in lines if _WHY_NOT_PULLED.search(line)]
    transient = [line for line in lines if is_transient(line)]
    line = (lasting or transient or list(filter(_IMAGE.search, lines)) or lines)[-1]
    image, why = _IMAGE.search(line), _WHY_NOT_PULLED.search(line)
    reason = why[0] if why else "the registry is busy or down" if transient else "ImagePullBackOff"
    summary = f"{f'the image {image[1]}' if image else 'an image'} cannot be pulled: {reason}"
    # Kubernetes tries again, so one failed attempt is not yet why the job failed.
    has_given_up = any("BackOff" in each or "Back-off" in each for each in lines)
    kind = Kind.OUTAGE if transient and not lasting and has_given_up else Kind.DEPLOYMENT
    return Cause.brief(kind, summary, [line, *lines[-2:]])
