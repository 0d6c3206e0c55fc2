"""`vlog pii`."""

import click

from vlog.cli.shared.output import say, show
from vlog.cli.shared.target import Target, with_folder
from vlog.redact.ner import DEFAULT_MODEL, download_model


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
