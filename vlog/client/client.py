"""The Python client, for gateways."""

import asyncio
import json
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self, Unpack

from vlog.client.heads import Heads
from vlog.client.helpers import RunHelpers
from vlog.client.remote import RemoteLog
from vlog.client.shipper import Shipper
from vlog.client.spool import DEFAULT_LIMIT, Spool, default_spool
from vlog.client.types import Fields, Receipt
from vlog.entry.fields import Entry
from vlog.entry.proof import check_proof, trust_from
from vlog.entry.reading import read_values
from vlog.entry.schema import make_draft
from vlog.errors import EvidenceError, InputError, UnavailableError, VlogError

_RETRY_SECONDS = (0.2, 1.0)
_CLOSING_SECONDS = 5.0
_REDACTED = ("[REDACTED:", "[redacted by PII filter]")
_ALWAYS_AS_SENT = (
    *("kind", "timestamp_ms", "agent_name", "tool_name", "outcome", "agent_permissions", "session_id"),
    *("run_id", "trace_id", "duration_us", "ifc_label", "obo_sub", "act_chain"),
)
logger = logging.getLogger(__name__)


def _check_same(sent: Entry, proved: Entry, duplicate: bool) -> None:
    """The log may have redacted content and, of a duplicate, erased parts. The rest must be as sent."""
    for name in (
        *_ALWAYS_AS_SENT,
        *(["id"] if sent.source_seq is None else []),
        "tool_args",
        "tool_result",
        "details",
    ):
        ours, theirs = getattr(sent, name), getattr(proved, name)
        redacted = name in ("tool_args", "tool_result", "details") and any(
            mark in (theirs or "") for mark in _REDACTED
        )
        if (
            ours != theirs
            and not redacted
            and not (duplicate and theirs is None)
            and (ours, name) != (None, "timestamp_ms")
        ):
            raise EvidenceError(f"the log's receipt is for an entry with another {name}")


class Client(RunHelpers[None]):
    """Safe across threads. Create it after any fork.

    `vkey` is the log's key, or during a rotation its keys. `spool` is a private folder; the default is one
    for this URL and token. `redact` removes personal data before it reaches the spool or the log.
    `on_error` is called from the shipping thread, with each failure that is also logged.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        vkey: str | Sequence[str],
        spool: str | os.PathLike[str] | None = None,
        max_spool_bytes: int = DEFAULT_LIMIT,
        redact: bool = False,
        timeout: float = 30.0,
        on_error: Callable[[VlogError], object] | None = None,
    ) -> None:
        super().__init__(self.record)
        self._policy = trust_from([vkey] if isinstance(vkey, str) else vkey, None)
        self._log = RemoteLog(url, token, timeout)
        self._spool = Spool(
            default_spool(url, token) if spool is None else Path(spool), max_spool_bytes, redact
        )
        self._spool.set_note("destination", self._log.endpoint.url)
        self._heads = Heads(self._spool, self._policy.log_keys)
        self._shipper = Shipper(self._spool, lambda: nullcontext(self._log), self._heads, on_error)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _checked(self, entry: Mapping[str, Any]) -> tuple[bytes, Entry]:
        """The entry as it is sent, and as the log will read it."""
        if self._closed:
            raise InputError("the client is closed")
        line = self._spool.encode(entry)
        return line, make_draft(next(read_values(line.decode())), "", 1).entry

    def record(self, entry: Mapping[str, Any] | None = None, /, **fields: Unpack[Fields]) -> None:
        """Put an entry in the spool, durably, without waiting for the log.

        Raises InputError if it is malformed and SpoolFullError if there is no room; it is then not recorded.
        """
        self._spool.put(self._checked({**(entry or {}), **fields})[0])
        self._shipper.wake()

    def append(self, entry: Mapping[str, Any] | None = None, /, **fields: Unpack[Fields]) -> Receipt:
        """Append an entry now, bypassing the spool, and check the log's proof of it.

        After UnavailableError it may have been stored: to try again safely, give it an `id`.
        """
        given = {**(entry or {}), **fields}
        line, sent = self._checked(given)
        if (
            given.get("id") is not None and given.get("timestamp_ms") is None
        ):  # The caller's retry must match.
            line = json.dumps({**json.loads(line), "timestamp_ms": None}).encode()
            sent = sent._replace(timestamp_ms=None)
        for pause in _RETRY_SECONDS:
            try:
                return self._append(line, sent)
            except UnavailableError:
                time.sleep(pause)
        return self._append(line, sent)

    def _append(self, line: bytes, sent: Entry) -> Receipt:
        before = self._heads.newest()
        appended = self._log.append(line, with_proofs=True)
        self._heads.check(self._log, appended, 1, before)
        [placed] = appended.placements
        try:
            disclosure, head, _ = check_proof(placed.proof, self._policy)
        except InputError as error:
            raise EvidenceError(f"the log's receipt has no well-formed proof: {error}") from None
        if (disclosure.entry.seq, head.root) != (placed.seq, appended.checkpoint.root):
            raise EvidenceError("the log's proof is not for the seq and head of its receipt")
        if not placed.removed:
            _check_same(sent, disclosure.entry, placed.duplicate)
        return Receipt(
            seq=placed.seq, hash=disclosure.entry.hash, duplicate=placed.duplicate, proof=placed.proof
        )

    def flush(self, timeout: float = 30.0) -> None:
        """Wait until the log has all that was recorded so far. Raises the reason if it has not."""
        self._shipper.flush(timeout)

    def close(self, timeout: float = _CLOSING_SECONDS) -> None:
        """Try to flush. What is left stays in the spool, and is shipped by the next client that opens it."""
        if self._closed:
            return
        self._closed = True
        try:
            self._shipper.flush(timeout)
        except VlogError as error:
            logger.warning("%s. The spool is %s", error, self._spool.folder)
        self._shipper.close()
        self._log.endpoint.close()
        self._spool.close()


class AsyncClient(RunHelpers[Awaitable[None]]):
    """Client for asyncio. The work is done in threads, so neither disk nor network holds up the loop."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        vkey: str | Sequence[str],
        spool: str | os.PathLike[str] | None = None,
        max_spool_bytes: int = DEFAULT_LIMIT,
        redact: bool = False,
        timeout: float = 30.0,
        on_error: Callable[[VlogError], object] | None = None,
    ) -> None:
        super().__init__(self.record)
        self._client = Client(
            url,
            token,
            vkey=vkey,
            spool=spool,
            max_spool_bytes=max_spool_bytes,
            redact=redact,
            timeout=timeout,
            on_error=on_error,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def record(self, entry: Mapping[str, Any] | None = None, /, **fields: Unpack[Fields]) -> None:
        # Shielded: a task that is cancelled must not take its record with it.
        await asyncio.shield(asyncio.to_thread(self._client.record, entry, **fields))

    async def append(self, entry: Mapping[str, Any] | None = None, /, **fields: Unpack[Fields]) -> Receipt:
        return await asyncio.to_thread(self._client.append, entry, **fields)

    async def flush(self, timeout: float = 30.0) -> None:
        await asyncio.to_thread(self._client.flush, timeout)

    async def close(self, timeout: float = _CLOSING_SECONDS) -> None:
        await asyncio.to_thread(self._client.close, timeout)
