"""`vlog hook`."""

from typing import Any

import click

from vlog.cli.recording.hooking import forget_variables, never_blocking, record_event
from vlog.cli.recording.sender_options import with_sender
from vlog.cli.shared.options import filled_option
from vlog.cli.shared.sending import Sender
from vlog.errors import VlogError


class _NeverBlocking(click.Command):
    """Bad usage, too, must not block the agent's call."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        try:
            return super().make_context(*arguments, **options)
        except click.ClickException as error:
            raise VlogError(error.format_message()) from None

    def invoke(self, ctx: click.Context) -> None:
        with never_blocking():
            super().invoke(ctx)


def _no_env(context: click.Context, option: click.Parameter, given: bool) -> None:
    """Eager, so that it runs before any other option reads its variable."""
    if given:
        forget_variables()


@click.command(cls=_NeverBlocking)
@filled_option(
    "--agent",
    metavar="NAME",
    help="claude-code, codex, cursor, or a name of your own. Default: told from the event.",
)
@click.option(
    "--user", metavar="NAME", help="For whom; empty for nobody. Default: VLOG_USER, or the login name."
)
@click.option(
    "--no-env",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_no_env,
    help="Ignore every VLOG_ variable.",
)
@with_sender
def hook(sender: Sender, agent: str | None, user: str | None) -> None:
    """Record a coding agent's hook event from standard input. It waits for no log, and blocks no call."""
    record_event(sender, agent, user)
