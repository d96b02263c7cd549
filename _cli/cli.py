"""The `parrot` command, which imports only the subcommand that is asked for."""

import importlib

import click

from parrot import __version__
from parrot._base.errors import SetupError

# Each subcommand's module, and its line in `parrot --help`. One with no line is not listed.
_COMMANDS = {
    "lint": ("heal_commands", "Run the lint check, and heal it if it fails."),
    "static": ("heal_commands", "Run the static check, and heal it if it fails."),
    "unit": ("heal_commands", "Run the unit check, and heal it if it fails."),
    "itest": ("heal_commands", "Run an integration suite, and heal it if it fails."),
    "integration": ("heal_commands", ""),
    "fix": ("heal_commands", "Heal every quick env of every changed charm."),
    "publish": ("forge_commands", "Deliver what `--deliver patch` runs wrote."),
    "tidy": ("forge_commands", "Withdraw a fix that is no longer needed."),
    "flaky": ("flaky", "List the repository's unreliable tests."),
    "init": ("init", "Write the workflow that heals this repository's charms."),
    "check": ("readiness", "Say whether this machine and repository are ready."),
    "demo": ("demo", "Break a copy of the example charm and heal it."),
    "rules": ("rule_commands", "Curate the shipped rules, the repository's and PARROT_HOME's."),
    "queue": ("queue_commands", "Add, read and retry failure reports."),
    "worker": ("worker_command", "Heal the reports in the queue, one at a time."),
}


class _LazyGroup(click.Group):
    """A group that lists placeholders, and swaps one for the real command when it is run."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name:
            module, _ = _COMMANDS[name]
            command = getattr(importlib.import_module(f"parrot._cli.{module}"), name)
        return name, command, rest


@click.group(
    cls=_LazyGroup,
    commands=[
        click.Command(name, short_help=summary, hidden=not summary)
        for name, (_, summary) in _COMMANDS.items()
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="parrot %(version)s")
def cli() -> None:
    """Run a charm's check, and heal it if it fails.

    \b
    Examples:
      parrot demo
      parrot fix
      parrot lint --charm-path charms/my-charm
      parrot unit --charm-path charms/my-charm --dry-run --output-dir /tmp/parrot
      parrot itest --charm-path charms/my-charm --suite test_deploy.py
    """


def dispatch() -> int:
    """Run the command in `sys.argv`, and return its exit code. Wrong usage raises SetupError."""
    try:
        return cli.main(prog_name="parrot", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "parrot"
        message = " ".join(error.format_message().split()).rstrip(".")
        raise SetupError(f"{message}; see `{command} --help`") from None
