"""Workflow runs, as the stand-in for GitHub's API serves them, and logs as a runner writes them."""

import itertools
from dataclasses import dataclass, field

WORKSPACE = "/home/runner/work/charms/charms"
_STAMP = "2026-01-01T10:00:05.1234567Z"


def job_log(command, output):
    lines = [
        "##[group]Run actions/checkout@v6",
        "##[endgroup]",
        f"Working directory is '{WORKSPACE}'",
        f"##[group]Run {command.splitlines()[0]}",
        *(f"\x1b[36;1m{line}\x1b[0m" for line in command.splitlines()),
        "shell: /usr/bin/bash -e {0}",
        "##[endgroup]",
        *output.splitlines(),
        "##[error]Process completed with exit code 1.",
        "Post job cleanup.",
    ]
    return ("\ufeff" + "".join(f"{_STAMP} {line}\n" for line in lines)).encode()


def tox_output(env, command, output, folder="charms/ports"):
    place = f"{WORKSPACE}/{folder}".removesuffix("/.")
    return (
        f"{env}: commands[0]> {command}\n{output.rstrip()}\n"
        f"{env}: exit 1 (0.52 seconds) {place}> {command} pid=2210\n"
        f"  {env}: FAIL code 1 (0.61=setup[0.09]+cmd[0.52] seconds)\n"
        "  evaluation failed :( (0.70 seconds)\n"
    )


@dataclass
class Job:
    name: str
    conclusion: str = "success"
    log: bytes | None = None
    step: str = ""
    annotations: tuple = ()
    ended: str = "2026-01-01T10:00:09Z"
    started: str = "2026-01-01T10:00:09Z"
    id: int = field(default_factory=itertools.count(9001).__next__)

    def as_data(self, attempt):
        steps = [{"name": "Set up job", "status": "completed", "conclusion": "success"}]
        if self.step:
            times = {"started_at": "2026-01-01T10:00:05Z", "completed_at": "2026-01-01T10:00:06Z"}
            steps.append(
                {"name": self.step, "status": "completed", "conclusion": self.conclusion} | times
            )
        own = {"id": self.id, "name": self.name, "conclusion": self.conclusion, "steps": steps}
        return own | {
            "run_attempt": attempt,
            "started_at": self.started,
            "completed_at": self.ended,
        }


def failed(name, command, output, step="Run it"):
    return Job(name, "failure", job_log(command, output), step)


class Actions:
    def __init__(self):
        self.runs, self.attempts = {}, {}
        """By a run's id: its newest state, and the jobs of each of its attempts."""
        self.permission = "write"

    def add(self, jobs, **fields):
        """Add a run that has ended, or with the id of one, another attempt. Return its event."""
        number = fields.get("id") or 501 + len(self.runs)
        self.attempts.setdefault(number, []).append(jobs)
        has_failed = any(job.conclusion != "success" for job in jobs)
        name = fields.get("name") or self.runs.get(number, {}).get("name", "CI")
        self.runs[number] = {
            "id": number,
            "name": name,
            "path": f".github/workflows/{name.lower()}.yaml",
            "run_attempt": len(self.attempts[number]),
            "status": "completed",
            "conclusion": "failure" if has_failed else "success",
        } | fields
        return dict(self.runs[number])

    @property
    def reruns(self):
        return [number for number, run in self.runs.items() if run["status"] == "queued"]

    def job(self, number):
        jobs = (job for run in self.attempts.values() for attempt in run for job in attempt)
        return next(job for job in jobs if job.id == int(number))

    def jobs(self, number, attempt=None):
        attempts = self.attempts[int(number)]
        attempt = int(attempt or len(attempts))
        return [job.as_data(attempt) for job in attempts[attempt - 1]]
