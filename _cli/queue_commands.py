"""What `parrot queue` and `parrot worker` do, and how they print it."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from parrot._base.console import count, inert, say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import Deliver, Signing
from parrot._base.text import one_line
from parrot._cli.tables import print_json, print_table
from parrot._report.output import OutputFolder
from parrot._worker import intake, reports
from parrot._worker.database import VERSION, Database, set_up, stored_version
from parrot._worker.fleet import Fleet
from parrot._worker.reports import Report, Row

_MOST_ROWS = 200


@contextmanager
def _queue() -> Iterator[Database]:
    with Database(os.environ) as database:
        database.do(set_up)
        yield database


def _redactor(database: Database) -> Redactor:
    return Redactor.from_environment({**os.environ, "DATABASE_PASSWORD": database.password})


def add(
    url: str | None,
    ref: str,
    pr: int | None,
    charm_path: str,
    note: str,
    file: Path | None,
    red_prs: bool,
    as_json: bool,
) -> int:
    """In a sweep, a repository that fails holds back no other, but the exit code is then 1."""
    fleet, rows, failed = Fleet.read(os.environ), [], False
    with _queue() as database:
        redact = _redactor(database)
        like = Report(
            intake.address_of(url).url if url else "",
            ref,
            pr=pr,
            charm_path=intake.charm_folder(charm_path),
            note=intake.note_of(note, redact),
        )
        for asked in intake.in_the_file(file, like) if file else [like]:
            try:
                if red_prs:
                    found = list(intake.red_pulls(asked, fleet))
                else:
                    found = [intake.with_its_commit(asked, fleet)]
            except ParrotError as error:
                if not file:
                    raise
                say(redact(f"{asked} was not queued: {error}"))
                failed = True
                continue
            if not found:
                say(f"{asked.repo_url} has no red pull request to queue")
            for report in found:
                row, is_new = database.do(reports.add, report)
                rows.append(row | {"is_new": is_new})
                if not as_json:
                    print(inert(_added(row, report, is_new)), flush=True)
    if as_json:
        print_json(list(map(_plain, rows)))
    return int(failed)


def _added(row: Row, report: Report, is_new: bool) -> str:
    if is_new:
        return f"queued report {row['id']}: {report}"
    queued = Report(row["repo_url"], row["ref"], pr=row["pr"], charm_path=row["charm_path"])
    text = f"already queued as report {row['id']}, which is {row['status']}: {queued}"
    if report.where != queued.where and not (report.commit_sha or "").startswith(report.where):
        flag = f"--pr {report.pr}" if report.pr else f"--ref {shlex.quote(report.ref)}"
        text += f"; to heal {report.where} too, later run `parrot queue retry {row['id']} {flag}`"
    if report.note not in ("", row["note"]):
        text += f"; to give it this note, use `parrot queue retry {row['id']} --note`"
    return text


def list_reports(status: str | None, as_json: bool) -> int:
    with _queue() as database:
        rows = database.do(reports.listing, status)
    if as_json:
        print_json(list(map(_plain, rows)))
    elif not rows:
        say("there are no such reports" if status else "the queue is empty")
    else:
        _print_rows(rows)
        _print_groups(rows)
    return 0


def _print_rows(rows: Sequence[Row]) -> None:
    shown = [
        row
        | {
            "repository": row["repo_url"].rpartition("://")[2],
            "ref": " ".join(
                filter(None, (f"PR {row['pr']}" if row["pr"] else row["ref"], row["charm_path"]))
            ),
            "result": " ".join(filter(None, (row["pr_url"], one_line(row["summary"], 80)))),
        }
        for row in rows[:_MOST_ROWS]
    ]
    print_table(shown, ["id", "status", "repository", "ref", "failure", "result"], width=200)
    if len(rows) > _MOST_ROWS:
        print(f"and {len(rows) - _MOST_ROWS:,} more; use --status or --json")


def _print_groups(rows: Sequence[Row]) -> None:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row["repositories_alike"] > 1:
            groups.setdefault(row["failure"], []).append(row)
    table = [
        {
            "like failures": failure,
            "repositories": alike[0]["repositories_alike"],
            "reports": one_line(" ".join(str(row["id"]) for row in reversed(alike)), 80),
        }
        for failure, alike in groups.items()
    ]
    if table:
        print()
        print_table(table, list(table[0]), width=200)


def show(number: int, patch: bool, output_dir: Path | None, as_json: bool) -> int:
    from parrot._worker.job_output import Output

    with _queue() as database:
        row = database.do(reports.details, number)
        data = database.do(reports.stored_output, number)
    output = Output.unpack(data) if data else Output({})
    if output_dir:
        if not output.files:
            raise ParrotError(f"report {number} is {row['status']}, and has no stored files")
        folder = OutputFolder(output_dir, os.environ)
        for name, content in output.files.items():
            folder.write(name, content)
        say(f"wrote {count(len(output.files), 'file')} to {folder.path}")
    whole = output.files.get("fix.patch", b"")
    if patch and not whole:
        others = any(name.endswith("fix.patch") for name in output.files)
        hint = "; --output-dir gives those that only help, or are for its base" if others else ""
        raise ParrotError(f"report {number} is {row['status']}, and has no patch{hint}")
    if patch:
        sys.stdout.buffer.write(
            inert(whole.decode(errors="replace")).encode() if sys.stdout.isatty() else whole
        )
    elif as_json:
        print_json(_plain(row) | {"patch": whole.decode(errors="replace")})
    else:
        _print_report(_plain(row), has_a_patch=bool(whole))
    return 0


def _print_report(row: Row, *, has_a_patch: bool) -> None:
    result, log = row.pop("result"), row.pop("log")
    row["seconds"] = round(row["seconds"])
    if has_a_patch:
        row["patch"] = f"parrot queue show {row['id']} --patch"
    for name, value in row.items():
        if value not in (None, ""):
            print(f"{name:<11} {inert(one_line(str(value), reports.LONGEST_NOTE))}")
    if checks := result and result["checks"]:
        print()
        shown = [each | {"rules": ", ".join(each["rules"])} for each in checks]
        print_table(shown, ["charm", "env", "outcome", "rules"])
        for flag in (flag for each in checks for flag in each["flags"]):
            print(inert(f"look at: {flag}"))
        for words in (words for each in checks for words in each["observations"]):
            print(inert(f"the LLM said: {words}"))
    if log:
        print(f"\n{inert(log).rstrip()}")


def retry(
    numbers: Sequence[int],
    status: str | None,
    note: str | None,
    ref: str,
    pr: int | None,
    as_json: bool,
) -> int:
    with _queue() as database:
        note = None if note is None else intake.note_of(note, _redactor(database))
        chosen = numbers or [row["id"] for row in database.do(reports.listing, status)]
        if ref or pr:
            rows = [database.do(reports.redirect, chosen[0], intake.ref_of(ref), pr, note)]
        else:
            rows = database.do(reports.retry, list(chosen), note)
    for number in sorted(set(numbers) - {row["id"] for row in rows}):
        say(f"report {number} shares another's result, so that one is retried")
    if as_json:
        print_json(list(map(_plain, rows)))
    elif rows:
        _print_rows(rows)
    else:
        say("there are no such reports")
    return 0


def _plain(row: Row) -> Row:
    times = {name: value for name, value in row.items() if isinstance(value, datetime)}
    return row | {
        name: t.astimezone(UTC).isoformat(timespec="seconds") for name, t in times.items()
    }


def work(
    once: bool, deliver: Deliver, user: str | None, passed: Sequence[str], signing: Signing
) -> int:
    from parrot._runner import parrot
    from parrot._worker.attempt import Attempts
    from parrot._worker.folders import work_folder
    from parrot._worker.jobs import Healer
    from parrot._worker.worker import Worker

    fleet = Fleet.read(os.environ)
    if deliver is Deliver.PR and not fleet.forge.token:
        raise SetupError("--deliver pr needs a token; set GITHUB_TOKEN or GITEA_TOKEN")
    with _queue() as database, Database(os.environ) as pulse:
        healer = Healer.of(fleet, user, passed, database.password)
        settings = parrot.settings(healer.variables)
        with work_folder() as folder:
            healer.require_ready(folder / "healer")
        if not healer.user:
            say("warning: charms' code runs as this user, and can read what this user can")
        if reason := settings.why_not(settings.llm):
            reason = reason.replace("set GITHUB_TOKEN", "set COPILOT_GITHUB_TOKEN")
            say(f"LLM rules will be skipped: {reason}")
        say(f"ready for reports, with --deliver {deliver}")
        attempts = Attempts(database, fleet, healer, deliver, signing)
        Worker(database, pulse, fleet, _redactor(database), attempts.make).run(once=once)
        say(f"no report is due; {_state(database)}")
    return 0


def readiness() -> str:
    """For `parrot check`, which changes nothing."""
    with Database(os.environ) as database:
        if not (version := database.do(stored_version)):
            return "the database answers; the first `parrot queue` or `parrot worker` sets it up"
        upgrade = "" if version == VERSION else f", which the next command upgrades to {VERSION}"
        return f"the database has schema version {version}{upgrade}; {_state(database)}"


def forge_readiness() -> tuple[str, list[str]]:
    """What a worker could do on the forge, and any warnings."""
    fleet, warnings = Fleet.read(os.environ), []
    if not fleet.allowed:
        warnings.append("PARROT_ALLOWED_REPOS is not set, so a worker clones only folders")
    if not fleet.forge.token:
        warnings.append("there is no GITHUB_TOKEN or GITEA_TOKEN, which --deliver pr needs")
    elif not fleet.forge.connect().user:
        warnings.append(f"{fleet.forge.server} knows the token as no user's; it may be wrong")
    return f"{fleet.forge.server} takes the token; allowed: {' '.join(fleet.allowed)}", warnings


def _state(database: Database) -> str:
    found = database.do(reports.counts)
    return ", ".join(f"{number:,} {status}" for status, number in found.items()) or "it is empty"
