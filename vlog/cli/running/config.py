"""`vlog config`, and `vlog pii`, which one of its settings needs."""

import click

from vlog.api.protocols import AnyLog
from vlog.api.settings import DEFAULTS, parse_setting, retention_warning
from vlog.cli.shared.options import json_option
from vlog.cli.shared.output import Table, emit, emit_rows, say, show
from vlog.cli.shared.target import Target
from vlog.cli.shared.target_options import with_folder, with_log, with_target
from vlog.redact.ner import DEFAULT_MODEL, download_model

_name = click.argument("name", type=click.Choice(list(DEFAULTS), case_sensitive=False))


@click.group()
def config() -> None:
    """Show and change a log's settings."""


@config.command("set")
@_name
@click.argument("value")
@json_option
@with_target
def set_(target: Target, name: str, value: str) -> None:
    """Change a setting, at once, also on a running server. The change is a log event."""
    value = parse_setting(name, value)
    if name == "retention" and (warning := retention_warning(value)):
        say(warning)
    with target.open() as log:
        seq = log.set_setting(name, value)
    emit({"name": name, "value": value, "seq": seq}, f"{name} is {value} from seq {seq}.")


@config.command()
@_name
@with_log
def get(log: AnyLog, name: str) -> None:
    """Print one setting."""
    value = log.settings()[name]
    emit({"name": name, "value": value}, value)


@config.command("list")
@with_log
def list_(log: AnyLog) -> None:
    """Print every setting."""
    settings = [{"name": name, "value": value} for name, value in log.settings().items()]
    emit_rows([settings], Table("SETTING", "VALUE"), lambda setting: list(setting.values()), document=dict)


@click.group()
def pii() -> None:
    """Set up the redaction of people's names."""


@pii.command()
@click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A name on Hugging Face, or a folder."
)
@with_folder
def download(target: Target, model: str) -> None:
    """Copy a model that finds names into the data folder. Nothing is fetched after that."""
    show(str(download_model(target.directory, model)))
    say("Turn it on with `vlog config set redact names`.")
