"""Finding the logs that have replaced a sealed one, and what they have logged for it."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from vlog.entry.fields import LOG_EVENT, parse_details
from vlog.errors import UnavailableError, VlogError
from vlog.log.checked.events import SEALED_EVENTS, SUCCESSOR, Config
from vlog.system.files import file_version
from vlog.system.layout import SEALED_KEY_FILE

if TYPE_CHECKING:
    from vlog.log.state.state import LogState


class OpenLog(Protocol):
    state: "LogState"

    def close(self) -> None: ...


Opened = TypeVar("Opened", bound=OpenLog)


def first_name(name: str) -> str:
    """The name that a log had before it was sealed and put aside."""
    return re.sub(r"\.old-[0-9]+$", "", name)


def is_sealed(folder: Path) -> bool:
    """For a folder without a key. Its sealed key may have been lost, or destroyed."""
    return (folder / SEALED_KEY_FILE).exists() or first_name(folder.name) != folder.name


def _replaced(log: "LogState") -> tuple[int, set[str]]:
    """When a log began, and the origins that its first entry says that it replaces. Unverified."""
    with log.store.read() as snapshot:
        row = snapshot.row(1)
    if not (row and row.entry.kind == LOG_EVENT and row.entry.tool_name == SUCCESSOR):
        return 0, set()
    details = parse_details(row.entry.details or "")
    return row.entry.logged_at_ms, set(map(str, [details.get("origin"), *details.get("earlier", ())]))


class Successors(Generic[Opened]):
    """The logs beside a sealed one that have replaced it, in order. The last one signs."""

    def __init__(self, folder: Path, origin: str, open_log: Callable[[Path], Opened]) -> None:
        self._folder, self._origin, self._open = folder, origin, open_log
        self._found: tuple[object, list[Opened]] = (None, [])
        self._turn = threading.Lock()

    def logs(self) -> list[Opened]:
        with self._turn:
            if self._found[0] != (version := file_version(self._folder.parent)):
                self.close()
                self._found = (version, self._find())
            return self._found[1]

    def _find(self) -> list[Opened]:
        """One that is named like this log and cannot be opened may have revoked a token, so that is raised."""
        stem = first_name(self._folder.name)
        others = [path for path in self._folder.parent.glob("[!.]*/") if path != self._folder]
        related = [path for path in others if path.name.startswith(stem)]
        for folders in (related, others):
            if found := self._follow(folders, self._folder.with_name(stem)):
                return found
        return []

    def _follow(self, folders: Sequence[Path], vital: Path) -> list[Opened]:
        begun = []
        for folder in folders:
            with (
                suppress(*() if folder == vital else (VlogError, OSError)),
                closing(self._open(folder)) as log,
            ):
                begun.append((*_replaced(log.state), log.state.history.origin, folder))
        origins, found = {self._origin}, []
        for _, replaced, origin, folder in sorted(begun, key=lambda item: item[0]):
            if replaced & origins:
                origins.add(origin)
                found.append(self._open(folder))
        return found

    def close(self) -> None:
        for log in self._found[1]:
            log.close()
        self._found = (None, [])

    def overlay(self, config: Config) -> Config:
        """The sealed log's configuration with what its successors logged for it.

        Its own retention has ended: holds may have been lost with its last entries.
        """
        config, own_erasures = config.copy(), len(config.erasures)
        config.settings.pop("retention", None)
        for log in self.logs():
            for event in log.state.config().for_predecessors:
                if parse_details(event.details or "")["origin"] == self._origin:
                    with suppress(KeyError):  # A restore has taken the token or hold that it names.
                        config.apply(event._replace(tool_name=SEALED_EVENTS[event.tool_name or ""]))
        config.erasures_by_successors = config.erasures[own_erasures:]
        return config

    def signing(self) -> Opened:
        if not (logs := self.logs()):
            raise UnavailableError(
                "this log is sealed, and only its successor can log a change to it; "
                "put the successor's folder beside it"
            )
        return logs[-1]

    def handovers(self) -> list[str]:
        """The notes that lead from the sealed log's key to the one that signs now."""
        configs = [log.state.config() for log in self.logs()]
        return [note for config in configs for note in (config.seal, *config.successions) if note]
