"""`vlog token`."""

import click

from vlog.api.tokens import parse_scopes
from vlog.cli.shared.options import json_option
from vlog.cli.shared.output import Table, say, show, show_json
from vlog.cli.shared.target import Target, with_target
from vlog.text.times import format_time


@click.group()
def token() -> None:
    """Create, list and revoke the server's tokens."""


@token.command()
@click.argument("name")
@click.option("--scope", multiple=True, required=True, metavar="SCOPES", help="Any of append, read, admin.")
@json_option
@with_target
def create(target: Target, name: str, scope: tuple[str, ...], as_json: bool) -> None:
    """Create a token and print it. It is shown only now."""
    scopes = parse_scopes(scope)
    with target.open() as log:
        secret = log.create_token(name, scopes)
        show_json({"name": name, "scopes": scopes, "token": secret}) if as_json else show(secret)


@token.command("list")
@json_option
@with_target
def list_(target: Target, as_json: bool) -> None:
    """List the tokens, revoked ones included."""
    with target.open() as log:
        tokens = log.tokens()
    if as_json:
        for found in tokens:
            show_json(found._asdict())
    elif not tokens:
        say("No tokens.")
    else:
        Table("NAME", "SCOPES", "CREATED", "STATE").show(
            (name, ",".join(scopes), format_time(created), f"revoked at seq {revoked}" if revoked else "live")
            for name, scopes, _, created, revoked in tokens
        )


@token.command()
@click.argument("name")
@json_option
@with_target
def revoke(target: Target, name: str, as_json: bool) -> None:
    """Revoke a token, at once, also on a running server."""
    with target.open() as log:
        seq = log.revoke_token(name)
    show_json({"name": name, "seq": seq}) if as_json else show(f"Revoked {name} at seq {seq}.")
