"""What `vlog hook` does. An agent waits for it twice in each tool call, so it loads as little as it can."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from vlog.cli.shared.sending import Sender, choose_token_file, spool_folder
from vlog.cli.shared.target import choose_target
from vlog.errors import InputError, VlogError
from vlog.ingest.hooks import read_hook_event, spool_hook_event
from vlog.ingest.proxy.messages import MAX_MESSAGE_BYTES
from vlog.ingest.whereabouts import login_name
from vlog.system.files import open_marker, try_lock

_SHIPPING_SECONDS = 20
TURN_SECONDS = 25
_OF_TARGET = ("--dir", "--log", "--url", "--token", "--database")
_WITH_VARIABLES = (*_OF_TARGET, "--spool", "--vkey", "--token-file")


@contextmanager
def never_blocking() -> Iterator[None]:
    """To an agent, exit status 2 means "block this call". So bad input exits with 4 here."""
    try:
        yield
    except InputError as error:
        raise VlogError(str(error)) from None


@never_blocking()
def read_plain_options(arguments: list[str]) -> tuple[Sender, str | None, str | None] | None:
    """The sender, agent and user, as click would give them. It takes longer to load than the rest takes to run.

    None unless each flag is a usual one, given once, with a sound value after it.
    """
    typed, words = {}, iter(arguments)
    for flag in words:
        if flag in typed or flag not in (*_WITH_VARIABLES, "--agent", "--user", "--redact"):
            return None
        typed[flag] = flag if flag == "--redact" else next(words, "")
    user = typed.pop("--user", None)
    given = {
        flag: os.environ.get(f"VLOG_{flag[2:].upper().replace('-', '_')}") or None for flag in _WITH_VARIABLES
    } | typed
    folders = (Path(name) for flag in ("--dir", "--spool") if (name := given[flag]))
    if not all(typed.values()) or arguments[-1:] == ["--user"] or any(map(os.path.isfile, folders)):
        return None
    directory, log_name, url, token, database = (given[flag] for flag in _OF_TARGET)
    target = choose_target(directory, log_name, url, token, database, typed)
    vkeys = [typed["--vkey"]] if "--vkey" in typed else (given["--vkey"] or "").split()
    token_file = choose_token_file(target, given["--token-file"], typed)
    folder = spool_folder(target, given["--spool"], token_file)
    sender = Sender(target, folder, tuple(vkeys), redact="--redact" in typed, token_file=token_file)
    return sender, typed.get("--agent"), user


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


@never_blocking()
def record_event(sender: Sender, agent: str | None, user: str | None) -> None:
    data = sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)
    while sys.stdin.buffer.read(1 << 20):  # Or the agent's write would fail.
        pass
    event = read_hook_event(data, agent)
    event.entry["obo_sub"] = (os.environ.get("VLOG_USER", login_name()) if user is None else user) or None
    try:
        problem = spool_hook_event(sender.open_spool, sender.losses, event)
    finally:
        _ship_in_background(sender)
    # Agents show what a hook says only if it fails.
    if event.fault:
        raise VlogError(f"{event.fault}; the start of its text is spooled")
    if problem:
        raise VlogError(f"the event is spooled, but earlier ones could not be shipped: {problem}")
