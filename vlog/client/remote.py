"""A log behind a server, with the methods that the command line also finds on a local one."""

import json
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote

from vlog.api.keys import KeyHistory, key_history_from_json
from vlog.api.query import Page, Query, Session, ViewPage
from vlog.api.receipt import Appended, Placement
from vlog.api.tokens import Token, check_token_name
from vlog.entry.disclosure import Disclosure, Leaf, parse_disclosure, parse_leaf
from vlog.entry.events import Hold, Removed, Selector
from vlog.entry.fields import entry_from_json
from vlog.errors import InputError, NotFoundError, UnavailableError
from vlog.log.read.silences import Silence
from vlog.log.read.trail import Finding, FindingFilter, Run, Task, Timeline
from vlog.net.endpoint import Endpoint
from vlog.net.tiles import fetch_checkpoint
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.encoding import decode_hash
from vlog.tlog.note import MAX_NOTE_BYTES, VerifierKey, parse_vkey
from vlog.tlog.proof import MAX_PROOF_BYTES
from vlog.tlog.tiles import Tile

_MAX_ANSWER_BYTES = 512 << 20
Shape = TypeVar("Shape")


def _tuple(shape: type[Shape], members: Mapping[str, Any]) -> Shape:
    """A named tuple from its JSON. A later server may send more members."""
    return shape(*(members[name] for name in shape._fields))  # type: ignore[attr-defined]


def _skipping(cursor: int | None, limit: int) -> dict[str, object]:
    """The leading 0 says that a short page will not be taken for the last."""
    return {"cursor": f"0{cursor or 0}", "limit": limit}


class RemoteLog:
    """Nothing here verifies a signature: that takes a key, which must come from the user."""

    def __init__(self, url: str, token: str | None = None, timeout: float = 120.0) -> None:
        self.endpoint = Endpoint(url, token, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.endpoint.close()

    @contextmanager
    def _json(
        self, method: str, path: str, params: Mapping[str, object] | None = None, body: bytes | None = None
    ) -> Iterator[Any]:
        """Yields the answer; trouble in taking it apart is put down to the server."""
        texts = {name: str(value) for name, value in (params or {}).items() if value is not None}
        data = self.endpoint.fetch(method, path, _MAX_ANSWER_BYTES, texts, body)
        try:
            yield json.loads(data)
        except (
            ValueError,
            OverflowError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            InputError,
        ):
            raise UnavailableError(
                f"{self.endpoint.url}/{path} did not answer as a vlog server does"
            ) from None

    def key(self) -> VerifierKey:
        with self._json("GET", "v1/key") as answer:
            return parse_vkey(answer["vkey"])

    def key_history(self) -> KeyHistory:
        with self._json("GET", "v1/key") as answer:
            return key_history_from_json(answer)

    def checkpoint(self) -> Checkpoint:
        return fetch_checkpoint(self.endpoint)

    def witnessed_checkpoint(self) -> Checkpoint:
        return fetch_checkpoint(self.endpoint, "checkpoint/witnessed")

    def append(self, body: bytes, with_proofs: bool = False, despite_marks: bool = False) -> Appended:
        how = {"proof": "true" if with_proofs else None, "despite_marks": "true" if despite_marks else None}
        with self._json("POST", "v1/entries", how, body) as answer:
            placements = [
                Placement(
                    int(item["seq"]),
                    item["hash"],
                    item["duplicate"],
                    item.get("source_check"),
                    item.get("removed", False),
                    item.get("proof", "").encode(),
                    item.get("by_mark", False),
                )
                for item in answer["entries"]
            ]
            return Appended(parse_checkpoint(answer["checkpoint"].encode()), placements)

    def page(self, query: Query, cursor: int | None, limit: int, newest_first: bool) -> Page:
        paging = {"cursor": cursor, "limit": limit, "order": "desc" if newest_first else "asc"}
        with self._json("GET", "v1/entries", {**query.parameters(), **paging}) as answer:
            return Page(list(map(entry_from_json, answer["entries"])), answer["next"] and int(answer["next"]))

    def sessions(self, query: Query, cursor: int | None, limit: int) -> list[Session]:
        with self._json(
            "GET", "v1/sessions", {**query.parameters(), "cursor": cursor, "limit": limit}
        ) as answer:
            return [_tuple(Session, item) for item in answer["sessions"]]

    def _view(
        self, path: str, name: str, shape: type[Shape], params: Mapping[str, object]
    ) -> ViewPage[Shape]:
        with self._json("GET", path, params) as answer:
            return ViewPage(
                [_tuple(shape, item) for item in answer[name]], answer["next"] and int(answer["next"])
            )

    def runs(self, query: Query, cursor: int | None, limit: int) -> ViewPage[Run]:
        return self._view("v1/runs", "runs", Run, {**query.parameters(), "cursor": cursor, "limit": limit})

    def timeline(self, run_id: str, kind: str | None, cursor: int, limit: int) -> Timeline:
        path = "v1/runs/" + quote(run_id, safe="").replace(".", "%2E")
        with self._json("GET", path, {"kind": kind, "cursor": cursor, "limit": limit}) as answer:
            steps = list(map(entry_from_json, answer["steps"]))
            return Timeline(_tuple(Run, answer["run"]), steps, answer["next"] and int(answer["next"]))

    def tasks(self, flow: str | None, cursor: int | None, limit: int) -> ViewPage[Task]:
        return self._view("v1/flows", "tasks", Task, {"flow": flow, **_skipping(cursor, limit)})

    def findings(self, wanted: FindingFilter, cursor: int | None, limit: int) -> ViewPage[Finding]:
        return self._view(
            "v1/findings", "findings", Finding, {**wanted._asdict(), **_skipping(cursor, limit)}
        )

    def silences(
        self, longer_ms: int, submitter: str | None, since: int | None, until: int | None
    ) -> list[Silence]:
        filters = Query(submitter=submitter, since=since, until=until).parameters()
        with self._json(
            "GET", "v1/silences", {**filters, "longer_than": f"{longer_ms / 1000:.3f}s"}
        ) as answer:
            return [_tuple(Silence, item) for item in answer["silences"]]

    def export(
        self, form: str, query: Query, hide: Collection[str], witnessed: bool
    ) -> Generator[bytes, None, None]:
        how = {"format": form, "hide": ",".join(sorted(hide)), "witnessed": str(witnessed).lower()}
        return self.endpoint.stream("v1/export", {**query.parameters(), **how})

    def records(self, first: int, last: int) -> list[tuple[Disclosure, Leaf | None]]:
        with self._json("GET", "v1/disclosures", {"first": first, "last": last}) as answer:
            texts = [
                (item["disclosure"].encode(), (item["leaf"] or "").encode()) for item in answer["records"]
            ]
        return [(parse_disclosure(shown), parse_leaf(leaf) if leaf else None) for shown, leaf in texts]

    def sealed_removals(self, cursor: int, limit: int) -> list[tuple[int, bytes]]:
        with (
            suppress(NotFoundError),  # Release 1 has no such route.
            self._json("GET", "v1/sealed-removals", {"cursor": cursor, "limit": limit}) as answer,
        ):
            return [(int(item["id"]), item["evidence"].encode()) for item in answer["removals"]]
        return []

    def prove(self, seq: int, hide: Collection[str] = (), witnessed: bool = False) -> bytes:
        params = {"hide": ",".join(sorted(hide)), "witnessed": str(witnessed).lower()}
        return self.endpoint.fetch("GET", f"v1/entries/{seq}/proof", MAX_PROOF_BYTES, params)

    def consistency_proof(self, old_size: int, new_size: int | None) -> tuple[int, list[bytes]]:
        with self._json("GET", "v1/proof/consistency", {"from": old_size, "to": new_size}) as answer:
            return answer["to"], [decode_hash(text, "a hash") for text in answer["hashes"]]

    def tile(self, tile: Tile) -> bytes:
        return self.endpoint.fetch("GET", tile.path(), MAX_NOTE_BYTES)

    def tokens(self) -> list[Token]:
        with self._json("GET", "v1/tokens") as answer:
            return [_tuple(Token, item) for item in answer["tokens"]]

    def create_token(self, name: str, scopes: Iterable[str]) -> str:
        body = json.dumps({"name": name, "scopes": list(scopes)}).encode()
        with self._json("POST", "v1/tokens", body=body) as answer:
            return str(answer["token"])

    def revoke_token(self, name: str) -> int:
        with self._json("DELETE", f"v1/tokens/{check_token_name(name)}") as answer:
            return int(answer["seq"])

    def settings(self) -> dict[str, str]:
        with self._json("GET", "v1/settings") as answer:
            return dict(answer["settings"])

    def set_setting(self, name: str, value: str) -> int:
        with self._json("PUT", f"v1/settings/{name}", body=json.dumps({"value": value}).encode()) as answer:
            return int(answer["seq"])

    def _remove(self, path: str, **order: object) -> Removed:
        with self._json("POST", path, body=json.dumps(order).encode()) as answer:
            return _tuple(Removed, answer)

    def erase(self, selector: Selector, parts: Collection[str], reason: str, dry_run: bool) -> Removed:
        return self._remove(
            "v1/erase", **selector._asdict(), parts=list(parts), reason=reason, dry_run=dry_run
        )

    def expire(self, older_than: str | None, through_seq: int | None, reason: str, dry_run: bool) -> Removed:
        return self._remove(
            "v1/expire", older_than=older_than, through_seq=through_seq, reason=reason, dry_run=dry_run
        )

    def holds(self) -> list[Hold]:
        with self._json("GET", "v1/holds") as answer:
            return [_tuple(Hold, item) for item in answer["holds"]]

    def add_hold(self, selector: Selector, reason: str) -> int:
        body = json.dumps({**selector._asdict(), "reason": reason}).encode()
        with self._json("POST", "v1/holds", body=body) as answer:
            return int(answer["id"])

    def release_hold(self, hold: int) -> int:
        with self._json("DELETE", f"v1/holds/{hold}") as answer:
            return int(answer["seq"])
