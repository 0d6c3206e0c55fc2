"""Pieces that many commands declare."""

from collections.abc import Callable
from pathlib import Path

import click

Command = Callable[..., None]
existing_file = click.Path(exists=True, dir_okay=False, readable=False, path_type=Path)
file_or_stdin = click.Path(exists=True, dir_okay=False, readable=False, allow_dash=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")


def not_empty(context: click.Context, option: click.Parameter, value: object) -> object:
    """An unset shell variable must not quietly choose another log, or hide nothing."""
    if any(text == "" for text in (value if isinstance(value, tuple) else [value])):
        raise click.BadParameter("it is empty")
    return value
