"""`vlog hook`."""

import os
import sys
import time
from typing import IO, Any

import click

from vlog.cli.shared.options import filled_option
from vlog.cli.shared.sending import Sender, with_sender
from vlog.errors import InputError, VlogError
from vlog.ingest.hooks import read_hook_event, spool_hook_event
from vlog.ingest.proxy.messages import MAX_MESSAGE_BYTES
from vlog.system.files import open_marker, try_lock

_SHIPPING_SECONDS = 20
TURN_SECONDS = 25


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


def wait_for_turn(sender: Sender, working: IO[bytes]) -> bool:
    """One process ships and one waits, however long the log is away. That one will see this event too."""
    with open_marker(sender.folder / f"hook-next-{sender.address.key}") as waiting:
        if not try_lock(waiting):
            return False
        deadline = time.monotonic() + TURN_SECONDS  # After that the other is stuck, so this one tries too.
        while not try_lock(working) and time.monotonic() < deadline:
            time.sleep(0.02)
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


def _ship_in_turn(sender: Sender) -> None:
    try:
        with open_marker(sender.folder / f"hook-{sender.address.key}") as working:
            if wait_for_turn(sender, working):
                _ship(sender)
    except (VlogError, OSError):  # The spool cannot be used.
        deadline = time.monotonic() + _SHIPPING_SECONDS
        while not sender.report_losses() and time.monotonic() < deadline:
            time.sleep(1)


def _ship_in_background(sender: Sender) -> None:
    """In a process that holds none of the agent's pipes, which the agent would wait for."""
    if os.fork():
        return
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        _ship_in_turn(sender)
    finally:
        os._exit(0)


@click.command(cls=_NeverBlocking)
@filled_option("--agent", metavar="NAME", help="Default: claude-code or codex.")
@with_sender
def hook(sender: Sender, agent: str | None) -> None:
    """Record a Claude Code or Codex hook event from standard input. It prints nothing, and waits for no log."""
    data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    while sys.stdin.buffer.read(1 << 20):  # Or the agent's write would fail.
        pass
    event = read_hook_event(data, agent)
    try:
        problem = spool_hook_event(sender.open_spool, sender.losses, event)
    finally:
        _ship_in_background(sender)
    # Agents show what a hook says only if it fails.
    if event.fault:
        raise VlogError(f"{event.fault}; the start of its text is spooled")
    if problem:
        raise VlogError(f"the event is spooled, but earlier ones could not be shipped: {problem}")
