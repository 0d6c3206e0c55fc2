"""Pieces that many commands declare."""

from collections.abc import Callable
from pathlib import Path

import click

Command = Callable[..., None]
existing_file = click.Path(exists=True, dir_okay=False, readable=False, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
