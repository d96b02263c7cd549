"""Print what a command has found, as JSON or as a table."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from parrot._base.console import inert

_UNBROKEN = ("name", "rule", "id", "status")


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def print_table(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], width: int = 120
) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column.upper(), overflow="fold", no_wrap=column in _UNBROKEN)
    for row in rows:
        table.add_row(*(Text(inert(_cell(row[column]))) for column in columns))
    Console(width=None if sys.stdout.isatty() else width).print(table)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items())
    return str(value)
