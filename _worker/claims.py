"""Take a report off procrastinate's queue, and give it back or finish it.

procrastinate's own worker stops when the database restarts, and cannot change a job and a report in
one transaction. So its queries are run here. Each claim registers as a worker of its own, whose id
is the proof that the report is still that claim's.
"""

from dataclasses import dataclass, fields
from typing import Any

import psycopg
from procrastinate.sql import queries
from psycopg.sql import SQL, Identifier
from psycopg.types.json import Jsonb

from parrot._base.errors import ParrotError
from parrot._worker.database import Connection
from parrot._worker.reports import Report, Status

MAX_ATTEMPTS = 3
_COSTS = ("llm_calls", "tokens", "seconds")
_NO_OUTPUT: dict[str, Any] = {"output": None, "result": None, "is_undelivered": False}


class ClaimLost(ParrotError):
    def __init__(self) -> None:
        super().__init__("its claim has lapsed, so it is left to another worker")


class Duplicate(Exception):
    """Another report has this one's commit."""

    def __init__(self, original: int) -> None:
        self.original = original


@dataclass(frozen=True)
class Claim:
    """One worker's hold on one report, which lasts as long as its heartbeat."""

    id: int
    report: Report
    attempt: int
    log: str
    """The log of the earlier attempts."""
    job: int
    worker: int
    """The id under which the claim is registered with procrastinate."""


@dataclass(frozen=True)
class Ending:
    """How an attempt at a report ended."""

    status: Status
    summary: str
    failure: str = ""
    """A description that is the same for like failures in other repositories."""
    pr_url: str | None = None
    may_retry: bool = False
    """True if the failure may be transient, so that another attempt is worth making."""
    is_undelivered: bool | None = None
    """True if the stored output still awaits delivery. None leaves the column as it was."""


def take(connection: Connection) -> Claim | None:
    """Claim the report that has waited longest of those that are due, if there is one."""
    mark = """
        UPDATE failure_reports
        SET status = 'claimed', worker_id = %s, attempts = attempts + 1, retry_at = NULL,
            updated_at = now()
        WHERE id = %s AND same_as IS NULL AND (status = 'open' OR retry_at <= now())
        RETURNING id, attempts, log, repo_url, ref, commit_sha, pr, charm_path, note"""
    (registered,) = connection.execute(queries["register_worker"])
    worker = registered["worker_id"]
    while True:
        (job,) = connection.execute(queries["fetch_job"], {"queues": None, "worker_id": worker})
        if job["id"] is None:
            connection.execute(queries["unregister_worker"], {"worker_id": worker})
            return None
        row = connection.execute(mark, [worker, job["args"]["report"]]).fetchone()
        if row:
            report = Report(*(row[each.name] for each in fields(Report)))
            return Claim(row["id"], report, row["attempts"], row["log"], job["id"], worker)
        _delete_job(connection, job["id"])  # its report was deleted, or retried before its time


def renew(connection: Connection, claim: Claim, log: str) -> None:
    """Record a heartbeat, and store the log so far."""
    _update(connection, claim, log=log)
    connection.execute(queries["update_heartbeat"], {"worker_id": claim.worker})


def record_head(connection: Connection, claim: Claim, head: str) -> bytes | None:
    """Record which commit is being healed, and return any output for it that awaits delivery."""
    row = _held(connection, claim, "head_sha", "repository", "output", "is_undelivered")
    if row["head_sha"] == head:
        return row["output"] if row["is_undelivered"] else None
    try:
        with connection.transaction():
            _update(connection, claim, head_sha=head, **_NO_OUTPUT)
    except psycopg.errors.UniqueViolation:
        (original,) = connection.execute(
            "SELECT id FROM failure_reports "
            "WHERE repository = %s AND charm_path = %s AND head_sha = %s",
            [row["repository"], claim.report.charm_path, head],
        )
        raise Duplicate(original["id"]) from None
    return None


def finish_as_duplicate(connection: Connection, claim: Claim, original: int, log: str) -> None:
    """End a claim on a duplicate, which from now on shows what its original does."""
    (shown,) = connection.execute(
        "SELECT status, failure, summary, pr_url, result FROM failure_reports "
        "WHERE id = %s FOR SHARE",
        [original],
    )
    shown["result"] = shown["result"] and Jsonb(shown["result"])
    _release(connection, claim, same_as=original, head_sha=None, log=log, **(_NO_OUTPUT | shown))


def release_commit(connection: Connection, claim: Claim) -> None:
    """Let the commit of a report that has checked nothing be queued again."""
    _update(connection, claim, commit_sha=None, head_sha=None)


def store_output(
    connection: Connection, claim: Claim, output: bytes, result: dict[str, Any]
) -> None:
    """Store what healing made, and renew the claim for its delivery. Costs add up."""
    row = _held(connection, claim, "output", *_COSTS)
    if row["output"] != output:  # else this call is a repeat, after a lost connection
        costs = {name: row[name] + result[name] for name in _COSTS}
        _update(
            connection, claim, output=output, result=Jsonb(result), is_undelivered=True, **costs
        )
    connection.execute(queries["update_heartbeat"], {"worker_id": claim.worker})


def finish(connection: Connection, claim: Claim, ending: Ending, log: str, wait: float) -> None:
    """End a claim. Unless `wait` is 0, the report is due again after that many seconds."""
    columns: dict[str, Any] = {"failure": ending.failure, "pr_url": ending.pr_url, "log": log}
    if wait:
        (due,) = connection.execute("SELECT now() + make_interval(secs => %s) AS at", [wait])
        columns["retry_at"] = due["at"]
    if ending.is_undelivered is not None:
        columns["is_undelivered"] = ending.is_undelivered
    _release(connection, claim, status=ending.status, summary=ending.summary, **columns)


def hand_back(connection: Connection, claim: Claim, log: str) -> None:
    """Open the report again, without counting this attempt."""
    _release(connection, claim, status=Status.OPEN, attempts=claim.attempt - 1, log=log)


def free_stalled(connection: Connection, lease: float) -> list[int]:
    """Take their reports from the workers whose heartbeat has stopped, and return the ids."""
    (server,) = connection.execute(
        "SELECT now() - pg_postmaster_start_time() < make_interval(secs => %s) AS is_fresh", [lease]
    )
    if server["is_fresh"]:  # no heartbeat could get through while it was down
        return []
    free = """
        UPDATE failure_reports
        SET status = CASE WHEN attempts < %(most)s THEN 'open' ELSE 'infra_failed' END,
            summary = %(why)s, log = log || %(why)s || E'\\n', worker_id = NULL, updated_at = now()
        WHERE id = %(id)s AND worker_id = %(worker)s"""
    asked = {"queue": None, "task_name": None, "seconds_since_heartbeat": lease}
    freed = []
    for job in connection.execute(queries["select_stalled_jobs_by_heartbeat"], asked).fetchall():
        number, worker = job["args"]["report"], job["worker_id"]
        why = "its worker stopped answering"
        values = {"most": MAX_ATTEMPTS, "why": why, "id": number, "worker": worker}
        if connection.execute(free, values).rowcount:
            freed.append(number)
        # Another worker may be doing the same.
        if connection.execute(
            "SELECT FROM procrastinate_jobs WHERE id = %s FOR UPDATE", [job["id"]]
        ).rowcount:
            _delete_job(connection, job["id"])
        connection.execute(queries["unregister_worker"], {"worker_id": worker})
    return freed


def is_idle(connection: Connection) -> bool:
    """Return True if no report is claimed or due."""
    query = "SELECT FROM procrastinate_jobs WHERE coalesce(scheduled_at <= now(), true) LIMIT 1"
    return not connection.execute(query).rowcount


def _held(connection: Connection, claim: Claim, *columns: str) -> dict[str, Any]:
    """Return these columns of the report, or raise ClaimLost."""
    names = SQL(", ").join(map(Identifier, columns))
    query = SQL("SELECT {} FROM failure_reports WHERE id = %s AND worker_id = %s").format(names)
    row = connection.execute(query, [claim.id, claim.worker]).fetchone()
    if not row:
        raise ClaimLost
    return row


def _update(connection: Connection, claim: Claim, **columns: Any) -> None:
    """Set these columns of the report, or raise ClaimLost."""
    settings = (SQL("{} = %s").format(Identifier(name)) for name in columns)
    query = SQL(
        "UPDATE failure_reports SET {}, updated_at = now() WHERE id = %s AND worker_id = %s"
    ).format(SQL(", ").join(settings))
    if not connection.execute(query, [*columns.values(), claim.id, claim.worker]).rowcount:
        raise ClaimLost


def _release(connection: Connection, claim: Claim, **columns: Any) -> None:
    """End a claim and delete its job. If the report is to wait again, a trigger adds a new one."""
    _update(connection, claim, worker_id=None, **columns)
    _delete_job(connection, claim.job)
    connection.execute(queries["unregister_worker"], {"worker_id": claim.worker})


def _delete_job(connection: Connection, job: int) -> None:
    ending = {"job_id": job, "status": "succeeded", "delete_job": True}
    connection.execute(queries["finish_job"], ending)
