"""From what healing found to a report's status, and the line that says why."""

import re

from parrot._base.console import count
from parrot._base.text import one_line
from parrot._checks.confinement import DENIED
from parrot._report.result import Fault, Obstacle, Outcome, Result
from parrot._worker.claims import Ending
from parrot._worker.job_output import Output
from parrot._worker.reports import Status

_ERROR = re.compile(
    r"(?im)^\W*(?:error\b(?!: ignored the following)|no solution|failed to).*"
    r"|No such file or directory: .*"
)
_EXIT = re.compile(r"(?m)^[\w.-]+: exit \d+ .*?> (.*?)(?: pid=\d+)?$")


def judged(output: Output) -> Ending:
    summary, red = output.summary, output.red
    if crash := next(filter(None, (summary.crash, *(each.crash for each in red))), None):
        may_pass = not summary.llm_calls
        return Ending(
            Status.INFRA_FAILED, crash, "parrot crashed", may_pass=may_pass, is_undelivered=False
        )
    if not red:
        passed = f"{count(len(output.results), 'quick env')} passed"
        text = passed if output.results else "it changes no charm"
        return Ending(Status.ALREADY_FIXED, text, is_undelivered=False)
    healed = [each for each in red if each.outcome is Outcome.HEALED]
    text = f"healed {len(healed)} of {count(len(red), 'failing check')}"
    if flags := sum(len(each.flags) for each in healed):
        text += f", with {count(flags, 'warning')} for the reviewer"
    bases = [each.base_branch for each in red if each.fault is Fault.BASE]
    on_the_base = f"; the fault is on {bases[0]}" if bases else ""
    if len(healed) == len(red):
        return Ending(Status.RESOLVED, text + on_the_base, output.failure, is_undelivered=True)
    stuck = next((each for each in red if each.obstacle), None)
    why = _why_not(stuck or red[0]) + on_the_base
    return Ending(
        Status.INFRA_FAILED if stuck else Status.AGENT_FAILED,
        f"{text}; {why}" if healed else why,
        output.failure,
        may_pass=bool(stuck) and not summary.llm_calls,  # an LLM's work is paid for once
        is_undelivered=bool(healed),
    )


def _why_not(result: Result) -> str:
    if result.obstacle is Obstacle.SET_UP:
        log = result.log[-4000:]  # as long as it is unless it was forged
        causes = [note for note in result.notes if "fetch-libs" in note or DENIED in note]
        said = [
            *causes,
            *_ERROR.findall(log),
            *_EXIT.findall(log),
            *result.notes,
            "see its log",
        ]
        return f"{result.name} could not be set up: {one_line(said[0])}"
    if result.obstacle is Obstacle.LLM:
        llms = [each.model for each in result.attempts if each.model]
        causes = [note for note in result.notes if any(llm in note for llm in llms)]
        return one_line(": ".join([f"the LLM failed on {result.name}", *causes[-1:]]), 500)
    found = (*result.remaining, *result.diagnostics, *result.observations, "it is still red")
    endings = [
        f" ({one_line(each.detail, 150)})" for each in result.attempts if each.model and each.detail
    ]
    return f"{result.name}: {one_line(str(result.left_alone or found[0]))}{''.join(endings[-1:])}"
