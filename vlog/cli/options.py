"""Pieces that many commands declare."""

from collections.abc import Callable
from pathlib import Path

import click

from vlog.entry.times import parse_duration
from vlog.errors import InputError

Command = Callable[..., None]
existing_file = click.Path(exists=True, dir_okay=False, readable=False, path_type=Path)
file_or_stdin = click.Path(exists=True, dir_okay=False, readable=False, allow_dash=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")


def not_empty(context: click.Context, option: click.Parameter, value: object) -> object:
    """An unset shell variable must not quietly choose another log, or hide nothing."""
    if any(text == "" for text in (value if isinstance(value, tuple) else [value])):
        raise click.BadParameter("it is empty")
    return value


def state_folder(text: str) -> Callable[[Command], Command]:
    """A --dir that is not a log's data folder, and so has no default."""

    def to_path(context: click.Context, option: click.Parameter, value: str) -> Path:
        return Path(str(not_empty(context, option, value))).expanduser()

    folder = click.Path(file_okay=False, readable=False)
    return click.option("--dir", "folder", required=True, type=folder, callback=to_path, help=text)


class _Duration(click.ParamType[int]):
    """In milliseconds."""

    name = "time"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_duration(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


DURATION = _Duration()
