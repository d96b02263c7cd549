"""`parrot rules stats`: count how the rules fare, in runs' reports and with reviewers."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from parrot._base.console import count, inert, say
from parrot._base.errors import ParrotError, SetupError
from parrot._cli.shared_options import json_option
from parrot._cli.tables import print_json, print_table
from parrot._delivery import outcomes
from parrot._delivery.forge import DeliveryError
from parrot._delivery.hosts import Host
from parrot._report import stats as reports


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--repo",
    "repositories",
    multiple=True,
    metavar="OWNER/NAME",
    help="Read what became of its fix PRs. Repeatable.",
)
@json_option
def stats(paths: Sequence[Path], repositories: Sequence[str], as_json: bool) -> None:
    """Add up report.json files or the folders that hold them, or a repository's fix PRs."""
    if not paths and not repositories:
        raise click.UsageError("give the output folders of some runs, or --repo OWNER/NAME")
    totals = _of_reports(paths) if paths else {}
    if repositories:
        totals["pull_requests"] = _of_pulls(repositories)
    if as_json:
        print_json(totals)
        return
    if paths:
        _print_reports(totals)
    if paths and repositories:
        print()
    if repositories:
        _print_pulls(totals["pull_requests"])


def _of_reports(paths: Sequence[Path]) -> dict[str, Any]:
    results = []
    for path in reports.report_files(paths):
        try:
            results.append(reports.read_report(path))
        except ParrotError as error:
            say(f"warning: skipped: {error}")
    if not results:
        raise SetupError("no report.json was found there; give the output folders of some runs")
    return reports.add_up(results)


def _print_reports(totals: dict[str, Any]) -> None:
    print_table(totals["rules"], ["rule", "heals", "misses"])
    ended = ", ".join(f"{number} {name}" for name, number in totals["outcomes"].items())
    print(f"{count(totals['runs'], 'run')}: {ended}")
    if totals["share_without_llm"] is not None:
        print(f"{totals['share_without_llm']:.0%} of heals needed no LLM")
    print(f"{count(totals['llm_calls'], 'LLM call')}, {count(totals['tokens'], 'token')}")


def _of_pulls(repositories: Sequence[str]) -> dict[str, Any]:
    pulls = []
    hosts = {each.repository.lower(): each for each in map(_host, repositories)}
    for host in hosts.values():
        try:
            pulls += outcomes.read_fix_pulls(host.connect())
        except DeliveryError as error:
            if error.status not in (403, 404):
                raise
            raise SetupError(
                f"{host.server} does not show the pull requests of {host.repository}; "
                "check its name, and that the token may read it"
            ) from None
    return outcomes.add_up(pulls)


def _host(given: str) -> Host:
    host = Host.from_environment(os.environ)
    name = given.removeprefix(f"{host.server}/").rstrip("/").removesuffix(".git")
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]*\w[\w.-]*", name):
        raise SetupError(
            f"--repo is {given!r}; give OWNER/NAME, and set GITHUB_SERVER_URL if it is not on "
            f"{host.server}"
        )
    return replace(host, repository=name)


def _print_pulls(totals: dict[str, Any]) -> None:
    print(count(totals["fix_prs"], "fix PR"))
    if not totals["fix_prs"]:
        return
    print_table(totals["rules"], ["rule", *outcomes.Fate])
    print()
    months = [each | {"no LLM": f"{each['share_without_llm']:.0%}"} for each in totals["months"]]
    print_table(months, ["month", "heals", "no LLM"])
    for row in totals["rules"]:
        if row["rule"] in totals["refused"]:
            name = inert(row["rule"])
            print(
                f"\nPeople keep refusing {name}: they closed {row['closed']} of its PRs and merged "
                f"{row['merged']}. Read those, and correct it or run `parrot rules disable {name}`."
            )
