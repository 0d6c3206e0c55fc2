"""A sealed log cannot sign, so its successor logs what is removed from it, revoked in it and held in it."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlog.entry.events import SEALED_REMOVE
from vlog.entry.fields import LOCAL_SUBMITTER, LOG_EVENT, Entry, compact_json, parse_details
from vlog.errors import UnavailableError, VlogError
from vlog.log.checked.events import HOLD_ADD, SEALED_EVENTS, SUCCESSOR, Config
from vlog.log.checked.rows import prove_entry, stored_tree
from vlog.log.write.commit import Commit
from vlog.store.location import SEALED_KEY_FILE
from vlog.store.schema import require_format
from vlog.store.snapshot import Transaction
from vlog.system.files import file_version
from vlog.tlog.tree import Tree
from vlog.verify.sealing import SealedRemoval

if TYPE_CHECKING:
    from vlog.log.state.state import LogBase

_SEALED_NAMES = {name: sealed for sealed, name in SEALED_EVENTS.items()}
_FIRST_HOLD = 10**12  # Past any seq: the sealed log's lost entries may turn up, with holds of their own.


def first_name(name: str) -> str:
    """The name that a log had before it was sealed and put aside."""
    return re.sub(r"\.old-[0-9]+$", "", name)


def is_sealed(folder: Path) -> bool:
    """For a folder without a key. Its sealed key may have been lost, or destroyed."""
    return (folder / SEALED_KEY_FILE).exists() or first_name(folder.name) != folder.name


def _replaced(log: "LogBase") -> tuple[int, set[str]]:
    """When a log began, and the origins that its first entry says that it replaces. Unverified."""
    with log.store.read() as snapshot:
        row = snapshot.row(1)
    if not (row and row.entry.kind == LOG_EVENT and row.entry.tool_name == SUCCESSOR):
        return 0, set()
    details = parse_details(row.entry.details or "")
    return row.entry.logged_at_ms, set(map(str, [details.get("origin"), *details.get("earlier", ())]))


class Successors:
    """The logs beside a sealed one that have replaced it, in order. The last one signs."""

    def __init__(self, folder: Path, origin: str, open_log: Callable[[Path], "LogBase"]) -> None:
        self._folder, self._origin, self._open = folder, origin, open_log
        self._found: tuple[object, list[LogBase]] = (None, [])
        self._turn = threading.Lock()

    def logs(self) -> list["LogBase"]:
        with self._turn:
            if self._found[0] != (version := file_version(self._folder.parent)):
                self.close()
                self._found = (version, self._find())
            return self._found[1]

    def _find(self) -> list["LogBase"]:
        """One that is named like this log and cannot be opened may have revoked a token, so that is raised."""
        stem = first_name(self._folder.name)
        others = [path for path in self._folder.parent.glob("[!.]*/") if path != self._folder]
        related = [path for path in others if path.name.startswith(stem)]
        for folders in (related, others):
            if found := self._follow(folders, self._folder.with_name(stem)):
                return found
        return []

    def _follow(self, folders: Sequence[Path], vital: Path) -> list["LogBase"]:
        begun = []
        for folder in folders:
            with suppress(*() if folder == vital else (VlogError, OSError)), self._open(folder) as log:
                begun.append((*_replaced(log), log.history.origin, folder))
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
            for event in log.config().for_predecessors:
                if parse_details(event.details or "")["origin"] == self._origin:
                    with suppress(KeyError):  # A restore has taken the token or hold that it names.
                        config.apply(event._replace(tool_name=SEALED_EVENTS[event.tool_name or ""]))
        config.erasures_by_successors = config.erasures[own_erasures:]
        return config

    def signing(self) -> "LogBase":
        if not (logs := self.logs()):
            raise UnavailableError(
                "this log is sealed, and only its successor can log a change to it; "
                "put the successor's folder beside it"
            )
        return logs[-1]

    def _handovers(self) -> list[str]:
        configs = [log.config() for log in self.logs()]
        return [note for config in configs for note in (config.seal, *config.successions) if note]

    @contextmanager
    def administer(self, sealed: "LogBase", admin: str | None) -> Iterator[tuple["SealedCommit", str]]:
        """The successor commits first. After a crash in between, the same command finishes the work."""
        successor = self.signing()
        successor.sequencer.inquire()
        with sealed.store.write() as transaction:
            with successor.sequencer.commit() as inner:
                by = LOCAL_SUBMITTER if admin is None else inner.authorize(admin, "admin").name
                yield (commit := SealedCommit(transaction, inner, self._origin, sealed.config())), by
            if commit.removal:
                number, ranges, seq = commit.removal
                with successor.signed_tree(inner.checkpoint) as view:
                    proof = prove_entry(*view, seq, ()).decode()
                transaction.add_sealed_removal(
                    number, ranges, SealedRemoval(self._handovers(), proof).encode()
                )


class SealedCommit:
    """Stands in for a commit: rows change in the sealed log's store, and events go into its successor."""

    def __init__(self, transaction: Transaction, inner: Commit, origin: str, config: Config) -> None:
        self.transaction = transaction
        self.config = config
        self.removal: tuple[int, str, int] | None = None
        self._inner = inner
        self._origin = origin

    def tree(self) -> Tree:
        head = self.transaction.head()
        return stored_tree(self.transaction, head.size, head.root)

    def log_event(self, name: str, /, **details: Any) -> Entry:
        if name not in _SEALED_NAMES:
            raise UnavailableError(
                "this log is sealed: it takes erasures, expiries, holds, revocations and settings, and no more"
            )
        if name == HOLD_ADD:
            details["id"] = max(self.config.last_hold, _FIRST_HOLD) + 1
        return self._inner.log_event(_SEALED_NAMES[name], origin=self._origin, **details)

    def next_removal(self) -> int:
        require_format(self.transaction.format(), 2, "removing from a sealed log")
        return -(self.transaction.count_sealed_removals() + 1)

    def log_removal(self, removed: Sequence[Entry], **details: Any) -> int:
        """Call it once a commit."""
        seq = self._inner.log_removal(removed, SEALED_REMOVE, origin=self._origin, **details)
        self.removal = (-self.next_removal(), compact_json(details["ranges"]), seq)
        return seq
