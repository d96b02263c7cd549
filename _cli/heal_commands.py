"""`parrot lint`, `static`, `unit`, `itest` and `fix`: run checks, and heal those that fail."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from parrot._base.options import Collection, Deliver, Signing
from parrot._cli.failed_commit import require_the_failed_commit
from parrot._cli.shared_options import (
    FILE,
    FOLDER,
    PATH,
    Decorator,
    charm_path_option,
    combined,
    command_option,
    env_option,
    signing_options,
    single_option,
)
from parrot._pipeline import green_path
from parrot._pipeline.request import Charms, OneCheck, Request

_healing_options = combined(
    click.option(
        "--deliver",
        type=click.Choice([each.value for each in Deliver]),
        help="A fix PR, review suggestions, only fix.patch, or edits in the working tree. "
        "[default: pr under Actions, else local]",
    ),
    click.option("--dry-run", is_flag=True, help="The same as --deliver patch."),
    click.option("--output-dir", type=PATH, help="For the report, the patch and the logs."),
    click.option(
        "--extra-index", type=FOLDER, multiple=True, help="More source that an LLM may read."
    ),
    click.option("--fail-on-flaky", is_flag=True, help="Exit 1 if only a retry passes."),
    signing_options,
)


def _run(
    checks: OneCheck | Charms,
    deliver: str | None,
    dry_run: bool,
    output_dir: Path | None,
    extra_index: tuple[Path, ...],
    fail_on_flaky: bool,
    sign_commits: bool,
    sign_off: bool,
) -> int:
    """Run and heal the checks. The other arguments are the values of `_healing_options`."""
    if dry_run and deliver not in (None, "patch"):
        raise click.UsageError("--dry-run means --deliver patch; give only one of them")
    form = Deliver("patch" if dry_run else deliver or Deliver.default(os.environ))
    signing = Signing(sign_commits, sign_off)
    request = Request(checks, form, output_dir, extra_index, fail_on_flaky, signing)
    require_the_failed_commit(request.charm_paths, form, os.environ)
    return green_path.run(request, os.environ)


def _after_dashes(_context: click.Context, _option: click.Parameter, words: Sequence[str]) -> Any:
    """Refuse a stray word, such as a second suite, which click would pass on to pytest."""
    if words and sys.argv[-len(words) - 1] != "--":
        raise click.UsageError(f"unexpected argument {words[0]}; those for pytest go after --")
    return words


def _check_command(collection: Collection, own_options: Decorator, example: str = "") -> Any:
    """Return the command that runs and heals one check of this collection."""
    otherwise = "" if collection is Collection.ITEST else ", or that recipe, or --command"

    @click.command(
        collection.value,
        help=f"Run `tox -e {collection.tox_env}`{otherwise}, and heal it if it fails.\n\n"
        "Exits 0 if it passes, 1 if it fails (also when there is a fix), and 2 on wrong set-up.\n\n"
        f"\b\nExample:\n  parrot {collection} --charm-path charms/my-charm {example}",
    )
    @charm_path_option
    @_healing_options
    @click.option("--failed-log", type=FILE, help="The check has run, and printed this.")
    @own_options
    def command(**given: Any) -> int:
        of_the_check = {name: given.pop(name) for name in OneCheck._fields if name in given}
        return _run(OneCheck(collection, **of_the_check), **given)

    return command


_itest_options = combined(
    single_option("--suite", required=True, help="A test file under tests/integration."),
    click.option("--destroy-model", is_flag=True, help="Destroy parrot's Juju model at the end."),
    click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]", callback=_after_dashes),
)
_which_check = combined(env_option, command_option)
lint = _check_command(Collection.LINT, _which_check)
static = _check_command(Collection.STATIC, _which_check)
unit = _check_command(Collection.UNIT, _which_check)
itest = integration = _check_command(Collection.ITEST, _itest_options, "--suite test_deploy.py")


@click.command()
@click.option(
    "--charm-path", "charm_paths", type=PATH, multiple=True, help="This charm. Repeatable."
)
@click.option("--all", "every_charm", is_flag=True, help="Every charm of the repository.")
@single_option("--run", metavar="URL", help="Explain this failed CI run, and heal its checks.")
@_healing_options
def fix(charm_paths: tuple[Path, ...], every_charm: bool, run: str | None, **given: Any) -> int:
    """Run every quick check of every changed charm, and heal them into one fix.

    With --run, or under workflow_run, run only those that failed in that CI run.

    Exits 0 if all pass, 1 if any fails (also when there is a fix), and 2 on wrong set-up.

    \b
    Examples, anywhere in the repository:
      parrot fix
      parrot fix --all --dry-run
      parrot fix --run https://github.com/OWNER/REPO/actions/runs/ID
    """
    if run == "":
        raise click.UsageError("--run is empty; give the address of a failed run")
    if every_charm and charm_paths:
        raise click.UsageError("--all and --charm-path both choose the charms; give only one")
    return _run(Charms(charm_paths, every_charm, run or ""), **given)
