"""Which process ran this one, and whether it has ended. Only Linux tells; elsewhere neither is known."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SHELLS = ("sh", "ash", "dash", "bash", "zsh", "ksh", "fish")
_AGENTS = ("claude", "codex")
_GENERATIONS = 4


class _Stat(NamedTuple):
    pid: str
    name: str
    state: str
    parent: str
    started: str


def _stat(pid: str) -> _Stat:
    head, _, tail = Path(f"/proc/{pid}/stat").read_bytes().decode(errors="replace").rpartition(")")
    fields = tail.split()
    return _Stat(pid, head.partition("(")[2], fields[0], fields[1], fields[19])


def _scope() -> tuple[str, str]:
    """The boot and the namespace in which a pid has its meaning."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return boot, str(Path("/proc/self/ns/pid").readlink())


def _is_wrapper(process: _Stat) -> bool:
    """A shell, or a program such as `timeout` or `uv`, which passes on the output of the one that ran it."""
    with suppress(OSError):
        if Path(f"/proc/{process.pid}/fd/1").samefile("/proc/self/fd/1"):
            return True
    return process.name in _SHELLS


def calling_process() -> str | None:
    """A name for the program that waits for this one, which no other process will ever have."""
    line: list[_Stat] = []
    with suppress(OSError):
        process = _stat("self")
        while len(line) < _GENERATIONS:
            line.append(process := _stat(process.parent))
    with suppress(OSError):
        agents = [process for process in line if process.name in _AGENTS]
        if caller := next(iter(agents or (process for process in line if not _is_wrapper(process))), None):
            return " ".join((*_scope(), caller.pid, caller.started))
    return None


def has_ended(process: str) -> bool:
    """False if that cannot be told, as from another container."""
    boot, namespace, pid, started = process.split()
    try:
        own_boot, own_namespace = _scope()
    except OSError:
        return False
    if boot != own_boot or namespace != own_namespace:
        return boot != own_boot
    try:
        found = _stat(pid)
    except OSError as error:
        return isinstance(error, FileNotFoundError | ProcessLookupError)
    return found.started != started or found.state in "ZX"
