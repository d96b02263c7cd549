"""`parrot publish` and `parrot tidy`, which write to the forge and run none of a charm's code."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from parrot._base.errors import SetupError
from parrot._base.options import Collection, Deliver, Signing, under_actions
from parrot._cli.shared_options import (
    COLLECTION,
    FOLDER,
    PATH,
    charm_path_option,
    command_option,
    env_option,
    signing_options,
    single_option,
)
from parrot._cli.tidying import tidy_up
from parrot._delivery.target import read_target
from parrot._pipeline.request import OneCheck
from parrot._publish import publish as publishing
from parrot._report.workflow import set_outputs
from parrot._workspace.checkout import find_checkout


@click.command()
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@click.option(
    "--charm-path",
    "charm_paths",
    type=PATH,
    multiple=True,
    help="Refuse a result for any other charm. Repeatable.",
)
@click.option(
    "--deliver",
    type=click.Choice([Deliver.PR.value, Deliver.SUGGEST.value]),
    default=Deliver.PR.value,
    help="A fix PR, or review suggestions. [default: pr]",
)
@signing_options
def publish(
    folders: Sequence[Path],
    charm_paths: Sequence[Path],
    deliver: str,
    sign_commits: bool,
    sign_off: bool,
) -> int:
    """Deliver what `--deliver patch` runs wrote, as one, trusting none of it.

    \b
    Example, in a checkout of the repository:
      parrot publish "$RUNNER_TEMP"/results/*
    """
    signing = Signing(sign_commits, sign_off)
    return publish_for_the_event(folders, charm_paths, Deliver(deliver), signing)


def publish_for_the_event(
    folders: Sequence[Path], charm_paths: Sequence[Path], form: Deliver, signing: Signing
) -> int:
    """Publish to the branch or PR of the workflow's event. Returns 1 if a folder was refused."""
    checkout = find_checkout(Path.cwd())
    if not checkout or not under_actions(os.environ):
        raise SetupError(
            "publish works from a workflow's event; run it under Actions, in a checkout"
        )
    charms = [os.path.relpath(path.resolve(), checkout.root) for path in charm_paths]
    target = read_target(os.environ)
    published = publishing.publish(
        folders, target, checkout, form, signing, charm_paths=charms, environ=os.environ
    )
    if published.outcome:
        set_outputs(published.outcome, published.pr_url)
    return 1 if published.refusals else 0


@click.command()
@click.argument("collection", type=COLLECTION, required=False)
@click.option("--all", "every_check", is_flag=True, help="Every check of the branch has passed.")
@charm_path_option
@single_option("--suite", "", help="For itest.")
@env_option
@command_option
def tidy(collection: str | None, every_check: bool, **of_the_check: Any) -> None:
    """After a green run, or once a PR is closed, withdraw the fix that is no longer needed."""
    if every_check == bool(collection):
        raise click.UsageError("give the collection that has passed, or else --all")
    tidy_up(OneCheck(Collection(collection), **of_the_check) if collection else None)
