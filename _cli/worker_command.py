"""`parrot worker`: check that this machine can heal, and then serve the queue."""

import os
from collections.abc import Sequence

import click

from parrot._base.console import say
from parrot._base.errors import SetupError
from parrot._base.options import Deliver, Signing
from parrot._cli.shared_options import signing_options
from parrot._runner import parrot
from parrot._worker import reports
from parrot._worker.attempt import Attempts, work_folder
from parrot._worker.database import Database, open_queue
from parrot._worker.fleet import Fleet
from parrot._worker.healing_process import HealingProcess
from parrot._worker.worker import Worker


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
@signing_options
def worker(
    once: bool,
    deliver: str,
    user: str | None,
    pass_env: Sequence[str],
    sign_commits: bool,
    sign_off: bool,
) -> None:
    """Heal the reports in the queue, one at a time."""
    fleet, form = Fleet.read(os.environ), Deliver(deliver)
    if form is Deliver.PR and not fleet.forge.token:
        raise SetupError("--deliver pr needs a token; set GITHUB_TOKEN or GITEA_TOKEN")
    with open_queue(os.environ) as database, Database(os.environ) as for_the_heartbeat:
        healing = HealingProcess.of(fleet, user, pass_env, database.password)
        _require_ready(healing)
        say(f"ready for reports, with --deliver {form}")
        attempts = Attempts(database, fleet, healing, form, Signing(sign_commits, sign_off))
        Worker(database, for_the_heartbeat, fleet, attempts.make).run(once=once)
        say(f"no report is due; {database.do(reports.tally)}")


def _require_ready(healing: HealingProcess) -> None:
    """Raise an error if nothing could be healed, and warn of what would make healing worse."""
    settings = parrot.settings(healing.variables)
    with work_folder() as folder:
        healing.require_ready(folder / "healer")
    if not healing.user:
        say("warning: charms' code runs as this user, and can read what this user can")
    reason = settings.why_not(settings.llm)
    if reason:  # GITHUB_TOKEN is the forge's, and never reaches healing
        reason = reason.replace("set GITHUB_TOKEN", "set COPILOT_GITHUB_TOKEN")
        say(f"LLM rules will be skipped: {reason}")
