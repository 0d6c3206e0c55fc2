"""`vlog hook`."""

import fcntl
import os
import sys
from typing import Any

import click

from vlog.cli.options import not_empty
from vlog.cli.sending import Sender, with_sender
from vlog.errors import InputError, LimitError, VlogError
from vlog.ingest.hooks import spool_hook_event
from vlog.ingest.mcp.messages import MAX_MESSAGE_BYTES

_SHIPPING_SECONDS = 20


class _NeverBlocking(click.Command):
    """To an agent, exit status 2 means "block this call". So bad usage and input exit with 4 here."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        try:
            return super().make_context(*arguments, **options)
        except click.ClickException as error:
            raise VlogError(error.format_message()) from None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            raise VlogError(str(error)) from None


def _take_turn(sender: Sender) -> bool:
    """One process ships and one waits, however long the log is away. That one will see this event too."""
    waiting, working = (
        os.open(sender.folder / name, os.O_CREAT | os.O_WRONLY, 0o600) for name in ("hook-next", "hook")
    )
    try:
        fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    fcntl.flock(working, fcntl.LOCK_EX)
    os.close(waiting)
    return True


def _ship(sender: Sender) -> None:
    problem = None
    try:
        with sender.shipping() as (_, shipper):
            shipper.flush(_SHIPPING_SECONDS)
    except VlogError as error:
        problem = str(error)
    with sender.open_spool() as spool:
        spool.set_note("problem", problem)


def _ship_in_background(sender: Sender) -> None:
    """In a process that holds none of the agent's pipes, which the agent would wait for."""
    if os.fork():
        return
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        if _take_turn(sender):
            _ship(sender)
    finally:
        os._exit(0)


@click.command(cls=_NeverBlocking)
@click.option("--agent", metavar="NAME", callback=not_empty, help="Default: claude-code or codex.")
@with_sender
def hook(sender: Sender, agent: str | None) -> None:
    """Record a Claude Code or Codex hook event from standard input. It prints nothing, and waits for no log."""
    data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    if len(data) > MAX_MESSAGE_BYTES:
        raise LimitError("the hook event is larger than 64 MiB, and was NOT recorded")
    try:
        with sender.open_spool() as spool:
            problem = spool.note("problem")
            spool_hook_event(spool, data, agent)
    finally:
        _ship_in_background(sender)
    if problem:  # Agents show what a hook says only if it fails.
        raise VlogError(f"the event is spooled, but earlier ones could not be shipped: {problem}")
