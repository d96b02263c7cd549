"""The click types and options that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from parrot._base.charm import Charm
from parrot._base.options import Collection

type Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
COLLECTION = click.Choice([each.value for each in Collection])


def combined(*options: Decorator) -> Decorator:
    """Return one decorator that adds all these options, in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def single_option(name: str, default: str | None = None, **settings: Any) -> Decorator:
    """Return an option that refuses a second value, where click would silently keep the last."""
    defaults = {} if default is None else {"default": [default]}
    return click.option(name, multiple=True, callback=_only_value, **defaults, **settings)


def _only_value(_context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(set(values)) > 1:
        if option.name == "charm_path":
            for path in values:
                Charm.at(path)  # a wrong path is the more useful thing to hear about
        given = " and ".join(map(str, values))
        raise click.UsageError(f"{option.opts[0]} is given as {given}; run parrot once for each")
    return values[0] if values else None


charm_path_option = single_option(
    "--charm-path", ".", type=PATH, help="The charm's folder. [default: .]"
)
env_option = single_option("--env", "", help="The check's name, where it is not the collection's.")
command_option = single_option("--command", metavar="CMD", help="The check, as a shell line.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
signing_options = combined(
    click.option("--sign-commits", is_flag=True, help="Sign the commits of the fix PR."),
    click.option("--sign-off", is_flag=True, help="Give them a Signed-off-by line."),
)
