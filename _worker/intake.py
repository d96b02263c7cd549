"""Turn what a person asks for into reports: one repository, a file of them, or the red PRs."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._delivery.target import target_of_pull
from parrot._worker.clone import NoSuchRef, Origin, open_pull
from parrot._worker.fleet import Address, Fleet
from parrot._worker.reports import LONGEST_NOTE, Report

_LARGEST_FILE = 2**20


def address_of(given: str) -> Address:
    """Parse a repository's URL, or the path of a folder, which may be relative."""
    return Address.parse(str(Path(given).resolve()) if os.path.isdir(given) else given)  # noqa: PTH112


def ref_of(given: str) -> str:
    if not given.isprintable():
        raise SetupError(f"{given!r} is not the name of a branch, tag or commit")
    return given


def note_of(given: str, redact: Redactor) -> str:
    note = redact(given.strip()).encode(errors="replace").decode()
    if len(note) > LONGEST_NOTE:
        raise SetupError(f"the note has {len(note):,} characters; the limit is {LONGEST_NOTE:,}")
    return note


def in_the_file(path: Path, like: Report) -> list[Report]:
    """Return a copy of `like` for each line, which has a repository and perhaps a ref.

    One wrong line refuses the whole file.
    """
    with path.open("rb") as stream:
        data = stream.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise SetupError(f"{path} is larger than 1 MiB; split it")
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeError:
        raise SetupError(f"{path} is not UTF-8 text; save it as that") from None
    reports = []
    for number, line in enumerate(lines, 1):
        try:
            words = shlex.split(line.replace("\xa0", " "), comments=True)
            if len(words) > 2:
                raise ValueError("a line has a repository, and then at most a ref")
            if words:
                url, ref = [*words, like.ref][:2]
                reports.append(replace(like, repo_url=address_of(url).url, ref=ref))
        except (ValueError, SetupError) as error:
            raise SetupError(f"{path}, line {number}: {error}") from None
    if not reports:
        raise SetupError(f"{path} names no repository; give one on each line")
    return reports


def with_its_commit(report: Report, fleet: Fleet) -> Report:
    """Return the report with its commit, or as it is if only a worker can look that up."""
    address = Address.parse(report.repo_url)
    ref_of(report.ref)
    if fleet.allowed:
        fleet.require_allowed(address)
    if report.pr and (fleet.forge.token or not address.host):
        host = fleet.require_forge(address)
        target = target_of_pull(host, open_pull(host, report.pr))
        if target.is_fix_branch:
            raise SetupError(f"pull request {report.pr} is parrot's own, which it does not heal")
        if report.ref.removeprefix("refs/heads/") not in ("", target.branch, target.head):
            raise SetupError(f"pull request {report.pr} is from {target.branch}, not {report.ref}")
        return replace(report, ref=target.branch, commit_sha=target.head)
    if not fleet.allows(address):
        say(f"warning: a worker clones {address.url} only if its PARROT_ALLOWED_REPOS covers it")
    if report.pr or not fleet.allows(address):
        return report
    try:
        with tempfile.TemporaryDirectory(prefix="parrot-") as folder:
            ref, sha = Origin(address, fleet.host_of(address), Path(folder)).look_up(report.ref)
    except NoSuchRef:
        raise
    except ParrotError as error:
        redact = Redactor.from_environment(fleet.environ)
        say(redact(f"warning: {address.url} cannot be read from here: {error}"))
        return report
    return replace(report, ref=ref, commit_sha=sha)


def red_pulls(report: Report, fleet: Fleet) -> Iterator[Report]:
    """Yield a report for each of the repository's own open PRs that has a failed check."""
    address = Address.parse(report.repo_url)
    if fleet.allowed:
        fleet.require_allowed(address)
    host = fleet.require_forge(address)
    forge = host.connect()
    for pull in forge.pages("pulls", state="open"):
        target = target_of_pull(host, pull)
        if target.is_fix_branch or not forge.is_red(target.head):
            continue
        if target.fork:  # anyone can open one, and the worker would run its code
            say(f"pull request {target.pr} is from a fork; to heal it, give --pr {target.pr}")
        else:
            yield replace(report, ref=target.branch, commit_sha=target.head, pr=target.pr)
