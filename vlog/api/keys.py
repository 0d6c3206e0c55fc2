"""The keys that a log has had."""

from typing import Any, NamedTuple

from vlog.tlog.succession import Succession, open_succession


class KeyRecord(NamedTuple):
    vkey: str
    since_seq: int = 0
    retired_seq: int | None = None


class KeyHistory(NamedTuple):
    keys: list[KeyRecord]
    successions: list[Succession]
    predecessors: list[str] = []  # noqa: RUF012
    """The origins of the logs that this one has replaced."""

    def to_json(self) -> dict[str, Any]:
        notes = [succession.note.encode().decode() for succession in self.successions]
        keys = [record._asdict() for record in self.keys]
        return {"keys": keys, "successions": notes, "predecessors": self.predecessors}


def key_history_from_json(document: dict[str, Any]) -> KeyHistory:
    return KeyHistory(
        [KeyRecord._make(item[name] for name in KeyRecord._fields) for item in document["keys"]],
        [open_succession(text.encode()) for text in document["successions"]],
        list(map(str, document.get("predecessors", ()))),  # Release 1 sends none.
    )
