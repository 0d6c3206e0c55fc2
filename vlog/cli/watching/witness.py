"""`vlog witness`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from vlog.cli.shared.daemon import with_listener
from vlog.cli.shared.options import json_option, state_folder
from vlog.cli.shared.output import Table, emit, emit_rows, say
from vlog.cli.watching.monitor import with_following
from vlog.net.endpoint import Endpoint
from vlog.system.clock import now_ms
from vlog.system.listener import Listener, serve_until_stopped
from vlog.text.times import format_time
from vlog.tlog.encoding import encode_base64
from vlog.tlog.policy import parse_log_vkey
from vlog.witness.alarm import kept_evidence
from vlog.witness.key import ALGORITHMS
from vlog.witness.polling import Poller
from vlog.witness.routes import make_app
from vlog.witness.witness import KnownLog, Witness, create_witness

_folder = state_folder("The witness's own folder.")


def _open(folder: Path) -> closing[Witness]:
    return closing(Witness(folder, now_ms))


def _show_key(folder: Path, url: str | None) -> None:
    with _open(folder) as opened:
        vkey = opened.vkey
    line = " ".join(filter(None, ["witness", vkey.name, str(vkey), url]))
    emit({"name": vkey.name, "vkey": str(vkey), "policy": line}, str(vkey))


@click.group()
def witness() -> None:
    """Cosign other people's logs, as long as they only grow."""


@witness.command()
@_folder
@click.option("--name", required=True, help="The witness's public name, such as example.com/witness.")
@click.option("--algorithm", type=click.Choice(ALGORITHMS, case_sensitive=False), default=ALGORITHMS[0])
@json_option
def init(folder: Path, name: str, algorithm: str) -> None:
    """Create a witness, and print its verifier key."""
    create_witness(folder, name, algorithm)
    _show_key(folder, None)


@witness.command()
@_folder
@click.option("--url", help="Where others reach the witness, for the policy line.")
@json_option
def key(folder: Path, url: str | None) -> None:
    """Print the witness's verifier key; with --json, also its line for a policy file."""
    if url is not None:
        Endpoint(url).close()
    _show_key(folder, url)


@witness.command("add-log")
@_folder
@click.argument("vkey")
@click.option("--url", help="Also poll the log here.")
def add_log(folder: Path, vkey: str, url: str | None) -> None:
    """Trust a log's key, or the successor of one. A running witness takes it up at once."""
    log_key = parse_log_vkey(vkey)
    with _open(folder) as opened:
        opened.add_log(log_key, url)
    say(f"Trusting {log_key.label}.")


@witness.command("remove-log")
@_folder
@click.argument("log", metavar="VKEY|ORIGIN")
def remove_log(folder: Path, log: str) -> None:
    """Stop trusting one key, or all of an origin. The last checkpoint is remembered for good."""
    with _open(folder) as opened:
        say(*(f"No longer trusting {vkey}" for vkey in opened.remove_log(log.strip())))


def _row(known: KnownLog) -> Sequence[object]:
    origin, keys, url, problem, checkpoint, time = known
    state = problem or ("ok" if keys else "removed")
    size, cosigned = checkpoint and checkpoint.size, format_time(time) if time else "never"
    return origin, len(keys), size, cosigned, url, state


def _document(known: KnownLog) -> dict[str, object]:
    origin, keys, url, problem, checkpoint, time = known
    held = {
        "size": checkpoint and checkpoint.size,
        "root": checkpoint and encode_base64(checkpoint.root),
        "cosigned_at_ms": time,
    }
    return {"origin": origin, "vkeys": list(map(str, keys)), "url": url, **held, "problem": problem}


@witness.command()
@_folder
@json_option
def status(folder: Path) -> None:
    """List the logs and what was last cosigned. Exits with 1 while the folder holds evidence."""
    with _open(folder) as opened:
        logs = opened.logs()
    table = Table("ORIGIN", "KEYS", "SIZE", "COSIGNED", "URL", "STATE", right=["KEYS", "SIZE"])
    emit_rows([logs], table, _row, "No logs yet; `vlog witness add-log` adds one.", _document)
    if evidence := kept_evidence(folder):
        say(*(f"Evidence of misbehaviour, for `vlog verify`: {path}" for path in evidence))
        sys.exit(1)


@witness.command()
@_folder
@with_following
@with_listener("127.0.0.1:7380")
def serve(folder: Path, listener: Listener, interval: int, max_stale: int, webhook: str | None) -> None:
    """Serve add-checkpoint and the monitoring route, and poll each log that has a URL."""
    with _open(folder) as opened, Poller(opened, interval, max_stale, webhook):
        serve_until_stopped(make_app(opened), listener, lambda: say(f"Listening on {listener.url}"))
