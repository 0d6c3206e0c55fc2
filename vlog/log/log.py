"""An open log. The command line and the server both work through this class."""

import logging
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from vlog.entry.disclosure import Disclosure, Leaf
from vlog.entry.fields import LOCAL_SUBMITTER, Entry
from vlog.entry.query import Page, Query, Session
from vlog.entry.reading import decode_text, read_values
from vlog.entry.receipt import Appended
from vlog.entry.schema import Draft, make_drafts
from vlog.entry.tokens import Token, check_token_name, parse_scopes, token_digest
from vlog.errors import EvidenceError, InputError, NotFoundError, TokenError, UnavailableError, VlogError
from vlog.log import reads
from vlog.log.commit import Commit
from vlog.log.events import TOKEN_CREATE, TOKEN_REVOKE, Config
from vlog.log.guard import Guard
from vlog.log.keys import LogKey, read_seed
from vlog.log.sequencer import Sequencer
from vlog.log.stored import stored_tree
from vlog.store.interface import Store
from vlog.store.search import find_sessions
from vlog.store.sql import Snapshot
from vlog.store.sqlite import SQLiteStore
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.note import VerifierKey, parse_vkey
from vlog.tlog.tiles import Tile
from vlog.tlog.tree import Tree

DATABASE_FILE = "log.db"
KEY_FILE = "key"
logger = logging.getLogger(__name__)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Submission(NamedTuple):
    """One request's entries."""

    drafts: list[Draft]
    token_digest: str | None = None


def _open_store(folder: Path) -> Store:
    if (folder / DATABASE_FILE).exists():
        return SQLiteStore(folder / DATABASE_FILE)
    if (folder / KEY_FILE).exists():
        raise UnavailableError(
            f"{folder} has a signing key but no {DATABASE_FILE}. Put the database back: "
            "a new, empty log under this key would be a second history"
        )
    raise UnavailableError(f"there is no log in {folder}; `vlog init` creates one")


class Log:
    def __init__(self, folder: Path, clock: Callable[[], int] = now_ms) -> None:
        self.folder = folder
        self.store = _open_store(folder)
        try:
            with self.store.read() as snapshot:
                stored_vkey = snapshot.head().vkey
            try:
                vkey = parse_vkey(stored_vkey)
            except InputError:
                raise EvidenceError("the key named in the database's head is malformed") from None
            key = LogKey(vkey.name, read_seed(folder / KEY_FILE)) if (folder / KEY_FILE).exists() else None
        except BaseException:
            self.store.close()
            raise
        self.sequencer = Sequencer(self.store, Guard(folder), key, key.vkey if key else vkey, clock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.sequencer.close()
        except (VlogError, OSError) as error:  # Every entry is safe; the next writer stores a signature.
            logger.warning("The last signature was not stored in the database: %s", error)
        finally:
            self.store.close()

    def key(self) -> VerifierKey:
        return self.sequencer.keys[-1]

    def checkpoint(self) -> Checkpoint:
        return self.sequencer.checkpoint()

    def append(self, body: bytes) -> Appended:
        """Append JSON entries from this machine, all or none."""
        [outcome] = self.submit([Submission(make_drafts(read_values(decode_text(body)), LOCAL_SUBMITTER))])
        if isinstance(outcome, TokenError):
            raise outcome
        return outcome

    def submit(self, submissions: Sequence[Submission]) -> list[Appended | TokenError]:
        """Append many requests in one commit. Tokens are judged under the lock, so revocation is at once."""
        refused = {}
        with self.sequencer.commit() as commit:
            drafts = []
            for number, (sent, digest) in enumerate(submissions):
                try:
                    if digest is not None:
                        commit.config.authorize(digest, "append")
                    drafts += sent
                except TokenError as error:
                    refused[number] = error
            placements = iter(commit.place(drafts))
        return [
            refused.get(number) or Appended(commit.checkpoint, list(islice(placements, len(sent))))
            for number, (sent, _) in enumerate(submissions)
        ]

    def page(self, query: Query, cursor: int | None, limit: int, newest_first: bool) -> Page:
        """Matching entries beyond `cursor`, as stored: listing checks nothing against the tree."""
        with self.store.read() as snapshot:
            return reads.read_page(snapshot, query, cursor, limit, newest_first)

    def entry(self, seq: int) -> Entry:
        with self.store.read() as snapshot:
            return reads.read_entry(snapshot, seq)

    def sessions(self, query: Query, cursor: int | None, limit: int) -> list[Session]:
        with self.store.read() as snapshot:
            return find_sessions(snapshot, query, snapshot.head().size, cursor, limit)

    def records(self, first: int, last: int) -> list[tuple[Disclosure, Leaf | None]]:
        with self.store.read() as snapshot:
            return reads.read_records(snapshot, first, last)

    @contextmanager
    def signed_tree(
        self, checkpoint: Checkpoint | None = None
    ) -> Iterator[tuple[Snapshot, Tree, Checkpoint]]:
        checkpoint = checkpoint or self.checkpoint()
        with self.store.read() as snapshot:
            yield snapshot, stored_tree(snapshot, checkpoint.size, checkpoint.root), checkpoint

    def prove(self, seq: int, hide: Collection[str] = ()) -> bytes:
        return self.prove_all([seq], hide)[0]

    def prove_all(
        self, seqs: Iterable[int], hide: Collection[str] = (), checkpoint: Checkpoint | None = None
    ) -> list[bytes]:
        with self.signed_tree(checkpoint) as view:
            return [reads.prove_entry(*view, seq, hide) for seq in seqs]

    def inclusion_proof(self, seq: int, size: int | None) -> tuple[int, list[bytes]]:
        with self.signed_tree() as (_, tree, _):
            size = reads.published_size(tree, size)
            if not 1 <= seq <= size:
                raise NotFoundError(f"a tree of size {size} has no seq {seq}")
            return size, tree.prove_inclusion(seq - 1, size)

    def consistency_proof(self, old_size: int, new_size: int | None) -> tuple[int, list[bytes]]:
        with self.signed_tree() as (_, tree, _):
            new_size = reads.published_size(tree, new_size)
            if old_size > new_size:
                raise InputError(f"from ({old_size}) is larger than to ({new_size})")
            return new_size, tree.prove_consistency(old_size, new_size)

    def tile(self, tile: Tile) -> bytes:
        with self.signed_tree() as (snapshot, tree, _):
            return reads.read_tile(snapshot, tree, tile)

    def config(self) -> Config:
        return self.sequencer.current_tip().config

    @contextmanager
    def administer(self, admin: str | None) -> Iterator[tuple[Commit, str]]:
        """A commit, and the name of whoever orders it: an admin token given by its digest, or `local`."""
        with self.sequencer.commit() as commit:
            yield commit, LOCAL_SUBMITTER if admin is None else commit.config.authorize(admin, "admin").name

    def tokens(self) -> list[Token]:
        return list(self.config().tokens.values())

    def create_token(self, name: str, scopes: Iterable[str], admin: str | None = None) -> str:
        name, scopes = check_token_name(name), parse_scopes(scopes)
        secret = "vlog_" + secrets.token_urlsafe(32)
        with self.administer(admin) as (commit, by):
            if commit.config.live_digest(name):
                raise InputError(f"there is already a token named {name}; revoke it first")
            commit.log_event(TOKEN_CREATE, by=by, name=name, scopes=scopes, sha256=token_digest(secret))
        return secret

    def revoke_token(self, name: str, admin: str | None = None) -> int:
        """Returns the seq of the log event."""
        with self.administer(admin) as (commit, by):
            digest = commit.config.live_digest(check_token_name(name))
            if digest is None:
                raise NotFoundError(f"there is no live token named {name}")
            return commit.log_event(TOKEN_REVOKE, by=by, name=name, sha256=digest).seq
