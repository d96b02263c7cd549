"""The click command line. Each command imports what it needs when it runs."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from parrot import __version__
from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.settings import Collection, Deliver, Options, Signing
from parrot._cli import queue_options
from parrot._cli.failed_commit import require_the_failed_commit

_PATH = click.Path(path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COLLECTION = click.Choice([each.value for each in Collection])


def _only_one(_context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """click would keep the last value, and the check of the others would be dropped in silence."""
    if len(set(values)) > 1:
        if option.name == "charm_path":
            for path in values:
                Charm.at(path)  # a wrong path is the more useful thing to hear about
        given = " and ".join(map(str, values))
        raise click.UsageError(f"{option.opts[0]} is given as {given}; run parrot once for each")
    return values[0] if values else None


def _after_dashes(_context: click.Context, _option: click.Parameter, words: Sequence[str]) -> Any:
    """click would also take a stray word, such as a second suite, for one of them."""
    if words and sys.argv[-len(words) - 1] != "--":
        raise click.UsageError(f"unexpected argument {words[0]}; those for pytest go after --")
    return words


def _single(name: str, default: str | None = None, **settings: Any) -> Callable[..., Any]:
    defaults = {} if default is None else {"default": [default]}
    return click.option(name, multiple=True, callback=_only_one, **defaults, **settings)


_charm_path = _single("--charm-path", ".", type=_PATH, help="The charm's folder. [default: .]")
_env = _single("--env", "", help="The tox env, where its name is not the collection's.")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_SIGNING = (
    click.option("--sign-commits", is_flag=True, help="Sign the commits of the fix PR."),
    click.option("--sign-off", is_flag=True, help="Give them a Signed-off-by line."),
)
_HEALING = (
    click.option(
        "--deliver",
        type=click.Choice([each.value for each in Deliver]),
        help="A fix PR, review suggestions, only fix.patch, or edits in the working tree. "
        "[default: pr under Actions, else local]",
    ),
    click.option("--dry-run", is_flag=True, help="The same as --deliver patch."),
    click.option("--output-dir", type=_PATH, help="For the report, the patch and the logs."),
    click.option(
        "--extra-index", type=_FOLDER, multiple=True, help="More source that an LLM may read."
    ),
    click.option("--fail-on-flaky", is_flag=True, help="Exit 1 if only a retry passes."),
    *_SIGNING,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="parrot %(version)s")
def cli() -> None:
    """Run a charm's tox check, and heal it if it fails.

    \b
    Examples:
      parrot demo
      parrot fix
      parrot lint --charm-path charms/my-charm
      parrot unit --charm-path charms/my-charm --dry-run --output-dir /tmp/parrot
      parrot itest --charm-path charms/my-charm --suite test_deploy.py
    """


def _with(options: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def _understood(
    deliver: str | None, dry_run: bool, sign_commits: bool, sign_off: bool, **rest: Any
) -> dict[str, Any]:
    if dry_run and deliver not in (None, "patch"):
        raise click.UsageError("--dry-run means --deliver patch; give only one of them")
    form = Deliver("patch" if dry_run else deliver or Deliver.default(os.environ))
    return {"deliver": form, "signing": Signing(sign_commits, sign_off), **rest}


def _check_command(name: str, collection: Collection, *, hidden: bool = False) -> None:
    def command(**given: Any) -> int:
        from parrot._pipeline.heal import heal

        asked = Options(collection, **_understood(**given))
        require_the_failed_commit([asked.charm_path], asked.deliver, os.environ)
        return heal(asked, os.environ)

    options: list[Callable[..., Any]] = [
        _charm_path,
        *_HEALING,
        click.option("--failed-log", type=_FILE, help="tox has already run, and printed this."),
    ]
    example = f"parrot {name} --charm-path charms/my-charm"
    if collection is Collection.ITEST:
        example += " --suite test_deploy.py"
        options += [
            _single("--suite", required=True, help="A test file under tests/integration."),
            click.option(
                "--destroy-model", is_flag=True, help="Destroy parrot's Juju model at the end."
            ),
            click.argument(
                "pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]", callback=_after_dashes
            ),
        ]
    else:
        options.append(_env)
    text = (
        f"Run `tox -e {collection.tox_env}`, and heal it if it fails.\n\n"
        "Exits 0 if it passes, 1 if it fails (also when there is a fix), and 2 on wrong set-up.\n\n"
        f"\b\nExample:\n  {example}"
    )
    cli.command(name, help=text, hidden=hidden)(_with(options)(command))


for _collection in Collection:
    _check_command(_collection.value, _collection)
_check_command("integration", Collection.ITEST, hidden=True)


@cli.command()
@click.option(
    "--charm-path", "charm_paths", type=_PATH, multiple=True, help="This charm. Repeatable."
)
@click.option("--all", "every_charm", is_flag=True, help="Every charm of the repository.")
@_with(_HEALING)
def fix(**given: Any) -> int:
    """Run every quick env of every changed charm, and heal them into one fix.

    Exits 0 if all pass, 1 if any fails (also when there is a fix), and 2 on wrong set-up.

    \b
    Examples, anywhere in the repository:
      parrot fix
      parrot fix --all --dry-run
    """
    if given["every_charm"] and given["charm_paths"]:
        raise click.UsageError("--all and --charm-path both choose the charms; give only one")
    from parrot._pipeline.pipeline import Request, fix

    request = Request(**_understood(**given))
    require_the_failed_commit(request.charm_paths or [Path()], request.deliver, os.environ)
    return fix(request, os.environ)


@cli.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER)
@click.option(
    "--charm-path",
    "charm_paths",
    type=_PATH,
    multiple=True,
    help="Refuse a result for any other charm. Repeatable.",
)
@click.option(
    "--deliver",
    type=click.Choice([Deliver.PR.value, Deliver.SUGGEST.value]),
    default=Deliver.PR.value,
    help="A fix PR, or review suggestions. [default: pr]",
)
@_with(_SIGNING)
def publish(
    folders: tuple[Path, ...],
    charm_paths: tuple[Path, ...],
    deliver: str,
    sign_commits: bool,
    sign_off: bool,
) -> int:
    """Deliver what `--deliver patch` runs wrote, as one, trusting none of it.

    \b
    Example, in a checkout of the repository:
      parrot publish "$RUNNER_TEMP"/results/*
    """
    from parrot._cli.publish import publish

    return publish(folders, charm_paths, Deliver(deliver), Signing(sign_commits, sign_off))


@cli.command()
@click.argument("collection", type=_COLLECTION, required=False)
@click.option("--all", "every_check", is_flag=True, help="Every check of the branch has passed.")
@_charm_path
@_single("--suite", "", help="For itest.")
@_env
def tidy(collection: str | None, every_check: bool, charm_path: Path, suite: str, env: str) -> int:
    """After a green run, or once a PR is closed, withdraw the fix that is no longer needed."""
    if every_check == bool(collection):
        raise click.UsageError("give the collection that has passed, or else --all")
    from parrot._cli.tidy_command import tidy_charm

    return tidy_charm(Collection(collection) if collection else None, charm_path, suite, env)


@cli.command()
@click.option(
    "--action",
    required=True,
    metavar="OWNER/REPO@REF",
    help="Your copy of parrot, best at a commit.",
)
def init(action: str) -> int:
    """Write the workflow that heals this repository's charms. Overwrites nothing.

    \b
    Example:
      parrot init --action your-org/parrot@0123456789abcdef0123456789abcdef01234567
    """
    from parrot._cli.init import init

    return init(action)


@cli.command()
@_charm_path
def check(charm_path: Path) -> int:
    """Say whether this machine and repository are ready. Changes nothing."""
    from parrot._cli.readiness import check

    return check(charm_path)


@cli.command()
def demo() -> int:
    """Break a copy of the example charm and heal it. Needs no token and no LLM."""
    from parrot._cli.demo import demo

    return demo()


@cli.group()
def rules() -> None:
    """Curate the shipped rules and those in PARROT_HOME.

    \b
    Examples:
      parrot rules test lint.log
      parrot rules search "the network timed out"
      parrot rules disable ruff_unsafe_fix --reason "too eager"
    """


def _curation() -> Any:

    return rules


@rules.command("list")
@_as_json
def list_rules(as_json: bool) -> int:
    """List the rules in the order in which they are tried."""
    return _curation().list_rules(as_json)


@rules.command()
@click.argument("name")
@_as_json
def show(name: str, as_json: bool) -> int:
    """Show one rule, with its origin and state."""
    return _curation().show(name, as_json)


@rules.command("check")
@_as_json
def check_rules(as_json: bool) -> int:
    """Check schema, examples, actions, prompts and conflicts. Exits 1 on a problem."""
    return _curation().check(as_json)


@rules.command()
@click.argument("log", type=_FILE, required=False)
@_single("--charm-path", type=_PATH, help="Show each matching rule's diff on this charm.")
@_single("--rule", help="Only this one: a name, or a rule file.")
@click.option("--collection", type=_COLLECTION, help="[default: the log's, or the first to fail]")
@_env
@_as_json
def test(
    log: Path | None,
    charm_path: Path | None,
    rule: str | None,
    collection: str | None,
    env: str,
    as_json: bool,
) -> int:
    """Say which rules match a saved log, or show what they do to a charm. Changes nothing.

    \b
    Examples:
      parrot rules test unit.log
      parrot rules test --charm-path charms/my-charm --rule draft.rule.yaml
    """
    if not (log or charm_path or rule):
        raise click.UsageError("give a saved log, or a charm with --charm-path")
    return _curation().test(log, charm_path, rule, collection, env, as_json)


@rules.command()
@click.argument("commit")
@_single("--charm-path", type=_PATH, help="[default: the charm that the commit changes]")
@click.option(
    "--collection",
    type=click.Choice(["lint", "static", "unit"]),
    help="[default: the first check that the commit turns green]",
)
@_env
@click.option("--output-dir", type=_PATH, help="For the logs, the transcript and rejected drafts.")
@_as_json
def learn(
    commit: str,
    charm_path: Path | None,
    collection: str | None,
    env: str,
    output_dir: Path | None,
    as_json: bool,
) -> int:
    """Ask an LLM for the rule behind a person's fix, and leave it uncommitted in PARROT_HOME.

    Exits 0 with a rule, 1 with none, and 2 on wrong set-up.
    """
    from parrot._cli.learn_from_commit import learn

    return learn(commit, charm_path, collection, env, output_dir, as_json)


@rules.command()
@click.argument("text")
@click.option(
    "--model-dir",
    type=_FOLDER,
    help="A local all-MiniLM-L6-v2 in ONNX form. [default: PARROT_EMBEDDER]",
)
@click.option("--limit", type=click.IntRange(1), default=5, show_default=True)
@_as_json
def search(text: str, model_dir: Path | None, limit: int, as_json: bool) -> int:
    """Find rules by meaning."""
    return _curation().search(text, model_dir, limit, as_json)


@rules.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--repo",
    "repositories",
    multiple=True,
    metavar="OWNER/NAME",
    help="Read what became of its fix PRs. Repeatable.",
)
@_as_json
def stats(paths: tuple[Path, ...], repositories: tuple[str, ...], as_json: bool) -> int:
    """Add up report.json files or the folders that hold them, or a repository's fix PRs."""
    if not paths and not repositories:
        raise click.UsageError("give the output folders of some runs, or --repo OWNER/NAME")
    from parrot._cli.rule_stats import stats

    return stats(paths, repositories, as_json)


@rules.command()
@click.argument("rule")
@_as_json
def promote(rule: str, as_json: bool) -> int:
    """Adopt a rule: a file from an output folder, or a name under rules/ephemeral/."""
    return _curation().promote(rule, as_json)


@rules.command()
@click.argument("name")
@click.option("--reason", default="", help="Kept with the rule.")
@_as_json
def disable(name: str, reason: str, as_json: bool) -> int:
    """Stop trying a rule."""
    return _curation().disable(name, reason, as_json)


@rules.command()
@click.argument("name")
@_as_json
def enable(name: str, as_json: bool) -> int:
    """Try a disabled rule again."""
    return _curation().enable(name, as_json)


cli.add_command(queue_options.queue)
cli.add_command(queue_options.worker)


def dispatch() -> int:
    try:
        return cli.main(prog_name="parrot", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "parrot"
        message = " ".join(error.format_message().split()).rstrip(".")
        raise SetupError(f"{message}; see `{command} --help`") from None
