"""Failure reports, as people add, read and retry them."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from psycopg.sql import SQL

from parrot._base.errors import ParrotError, SetupError
from parrot._worker.database import Connection

type Row = dict[str, Any]
LONGEST_NOTE = 4000
_LISTED = SQL(
    "id, status, repo_url, ref, commit_sha, pr, charm_path, note, head_sha, same_as, attempts, "
    "retry_at, failure, summary, pr_url, llm_calls, tokens, seconds, created_at, updated_at"
)


class Status(StrEnum):
    OPEN = "open"
    CLAIMED = "claimed"
    RESOLVED = "resolved"
    ALREADY_FIXED = "already_fixed"
    AGENT_FAILED = "agent_failed"
    INFRA_FAILED = "infra_failed"


@dataclass(frozen=True)
class Report:
    """The columns that say what is to be healed."""

    repo_url: str
    ref: str = ""
    commit_sha: str | None = None
    pr: int | None = None
    charm_path: str = ""
    note: str = ""

    @property
    def where(self) -> str:
        return f"pull request {self.pr}" if self.pr else self.ref

    def __str__(self) -> str:
        return " ".join(filter(None, (self.repo_url, self.where, self.charm_path)))


def add(connection: Connection, report: Report) -> tuple[Row, bool]:
    """The row for that commit, and whether it is new."""
    values = asdict(report)
    earlier = SQL("""
        SELECT id FROM failure_reports
        WHERE repository = parrot_repository(%(repo_url)s) AND charm_path = %(charm_path)s AND (
            %(commit_sha)s IN (commit_sha, head_sha)
            OR %(commit_sha)s::text IS NULL AND status = 'open' AND ref = %(ref)s
                AND pr IS NOT DISTINCT FROM %(pr)s
        ) ORDER BY id LIMIT 1""")
    insert = """
        INSERT INTO failure_reports (repo_url, ref, commit_sha, pr, charm_path, note)
        VALUES (%(repo_url)s, %(ref)s, %(commit_sha)s, %(pr)s, %(charm_path)s, %(note)s)
        ON CONFLICT DO NOTHING RETURNING id"""
    while True:  # which goes round once more if someone else has just added it
        for query in (earlier, insert):
            if row := connection.execute(query, values).fetchone():
                return _listed(connection, row["id"]), query is insert


def _listed(connection: Connection, number: int) -> Row:
    query = SQL("SELECT {} FROM failure_reports WHERE id = %s").format(_LISTED)
    if not (row := connection.execute(query, [number]).fetchone()):
        raise SetupError(f"there is no report {number}; `parrot queue list` shows them")
    return row


def details(connection: Connection, number: int) -> Row:
    query = "SELECT result, log FROM failure_reports WHERE id = %s"
    return _listed(connection, number) | (connection.execute(query, [number]).fetchone() or {})


def stored_output(connection: Connection, number: int) -> bytes | None:
    query = "SELECT output FROM failure_reports WHERE id = %s"
    (row,) = connection.execute(query, [original_of(connection, number)])
    return row["output"]


def original_of(connection: Connection, number: int) -> int:
    while original := _listed(connection, number)["same_as"]:
        number = original
    return number


def listing(connection: Connection, status: str | None) -> list[Row]:
    """Like failures stand together, the most widespread first. The rest are newest first."""
    query = SQL("""
        WITH chosen AS (
            SELECT {}, repository FROM failure_reports WHERE status = coalesce(%s, status)
        ), groups AS (
            SELECT failure, count(DISTINCT repository) AS repositories FROM chosen
            WHERE failure <> '' GROUP BY failure
        )
        SELECT {}, coalesce(repositories, 0) AS repositories_alike
        FROM chosen LEFT JOIN groups USING (failure)
        ORDER BY repositories_alike DESC, failure, id DESC""").format(_LISTED, _LISTED)
    return connection.execute(query, [status]).fetchall()


def retry(connection: Connection, numbers: list[int], note: str | None) -> list[Row]:
    """Open them again, all or none. A note replaces the old one."""
    reopen = """
        UPDATE failure_reports
        SET status = 'open', attempts = 0, retry_at = NULL, updated_at = now(),
            note = coalesce(%(note)s, note),
            is_undelivered = is_undelivered AND status <> 'agent_failed' AND %(note)s::text IS NULL
        WHERE id = %(id)s AND status <> 'claimed'"""
    originals = list(dict.fromkeys(original_of(connection, number) for number in numbers))
    for number in originals:
        if not connection.execute(reopen, {"id": number, "note": note}).rowcount:
            raise ParrotError(f"a worker has report {number}; retry it when that has finished")
    return [_listed(connection, number) for number in originals]


def redirect(
    connection: Connection, number: int, ref: str, pr: int | None, note: str | None
) -> Row:
    """Open one again for another branch or PR. What is stored was made for the old one."""
    (row,) = retry(connection, [number], note)
    query = "UPDATE failure_reports SET ref = %s, pr = %s, is_undelivered = false WHERE id = %s"
    connection.execute(query, [ref, pr, row["id"]])
    return _listed(connection, row["id"])


def counts(connection: Connection) -> dict[str, int]:
    query = "SELECT status, count(*) FROM failure_reports GROUP BY status"
    found = {row["status"]: row["count"] for row in connection.execute(query)}
    return {status.value: found[status] for status in Status if status in found}
