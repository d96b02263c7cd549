"""The command line of `parrot queue` and `parrot worker`."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import click

from parrot._base.errors import SetupError
from parrot._base.settings import Deliver, Signing

_STATUS = click.Choice(
    ["open", "claimed", "resolved", "already_fixed", "agent_failed", "infra_failed"]
)
_NUMBER = click.IntRange(1, 2**31 - 1)
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def commands() -> Any:
    """Their module, which needs the extra."""
    if not all(map(importlib.util.find_spec, ("procrastinate", "psycopg"))):
        raise SetupError(
            "the queue needs the extra `worker`; in its clone, run `uv tool install '.[worker]'`"
        )

    return queue_commands


@click.group()
def queue() -> None:
    """Failure reports for `parrot worker`, in the database at PARROT_DATABASE_URL.

    \b
    Examples:
      parrot queue add https://github.com/your-org/my-charm --ref main
      parrot queue add --file repositories.txt --red-prs
      parrot queue show 12 --patch | git apply
      parrot queue retry --status agent_failed
    """


@queue.result_callback()
def _flushed(code: int) -> int:
    sys.stdout.flush()  # here, click ends quietly if the reader has gone
    return code


@queue.command()
@click.argument("url", required=False)
@click.option("--ref", default="", help="A branch, tag or commit. [default: the default branch]")
@click.option("--pr", type=_NUMBER, help="Heal this pull request.")
@click.option("--charm-path", "--charm", default="", help="Only this charm, from the root.")
@click.option("--note", default="", help="For the agent.")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Repositories, one a line, each with or without a ref.",
)
@click.option("--red-prs", is_flag=True, help="Each open pull request whose checks have failed.")
@_as_json
def add(**given: Any) -> int:
    """Queue a repository, unless its commit is queued already."""
    if bool(given["url"]) == bool(given["file"]):
        raise click.UsageError("give a repository's URL, or else --file")
    if given["pr"] and (given["file"] or given["red_prs"]):
        raise click.UsageError("--pr is for one pull request of one repository")
    if given["ref"] and given["red_prs"]:
        raise click.UsageError("--red-prs finds the refs itself; leave out --ref")
    return commands().add(**given)


@queue.command("list")
@click.option("--status", type=_STATUS, help="Only these.")
@_as_json
def list_reports(status: str | None, as_json: bool) -> int:
    """List the reports, with like failures together."""
    return commands().list_reports(status, as_json)


@queue.command()
@click.argument("number", metavar="ID", type=_NUMBER)
@click.option("--patch", is_flag=True, help="Print only its patch.")
@click.option("--output-dir", type=click.Path(path_type=Path), help="Write its stored files there.")
@_as_json
def show(number: int, patch: bool, output_dir: Path | None, as_json: bool) -> int:
    """Show one report, with its result, cost and log."""
    if patch and as_json:
        raise click.UsageError("--patch prints only the patch; leave out --json")
    return commands().show(number, patch, output_dir, as_json)


@queue.command()
@click.argument("numbers", metavar="[ID]...", nargs=-1, type=_NUMBER)
@click.option("--status", type=_STATUS, help="Every report that has it.")
@click.option("--note", help="For the agent, in place of the old one.")
@click.option("--ref", default="", help="Heal this branch, in place of the report's own.")
@click.option("--pr", type=_NUMBER, help="Heal this pull request, in place of the report's own.")
@_as_json
def retry(**given: Any) -> int:
    """Open reports again."""
    if bool(given["numbers"]) == bool(given["status"]):
        raise click.UsageError("give the ids of some reports, or else --status")
    if (given["ref"] or given["pr"]) and len(given["numbers"]) != 1:
        raise click.UsageError("--ref and --pr are for one report; give its id")
    return commands().retry(**given)


@click.command()
@click.option("--once", is_flag=True, help="Stop when no report is due or claimed.")
@click.option(
    "--deliver",
    type=click.Choice([Deliver.PATCH.value, Deliver.PR.value]),
    default=Deliver.PATCH.value,
    help="Only a stored patch, or a fix PR too. [default: patch]",
)
@click.option("--user", help="Whom a worker that is root heals as. [default: nobody]")
@click.option("--pass-env", multiple=True, metavar="NAME", help="One more variable for healing.")
@click.option("--sign-commits", is_flag=True, help="Sign the commits of the fix PR.")
@click.option("--sign-off", is_flag=True, help="Give them a Signed-off-by line.")
def worker(
    once: bool,
    deliver: str,
    user: str | None,
    pass_env: tuple[str, ...],
    sign_commits: bool,
    sign_off: bool,
) -> int:
    """Heal the reports in the queue, one at a time."""
    signing = Signing(sign_commits, sign_off)
    return commands().work(once, Deliver(deliver), user, pass_env, signing)
