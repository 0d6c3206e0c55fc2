"""The client side of C2SP tlog-tiles. Nothing that comes from here has been verified."""

from vlog.errors import InputError, UnavailableError
from vlog.net.endpoint import Endpoint
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.encoding import HASH_SIZE
from vlog.tlog.note import MAX_NOTE_BYTES
from vlog.tlog.tiles import WIDTH, Tile, parse_bundle, split_hashes

_MAX_BUNDLE_BYTES = WIDTH * (2 + 0xFFFF)


def fetch_checkpoint(endpoint: Endpoint, path: str = "checkpoint") -> Checkpoint:
    data = endpoint.fetch("GET", path, MAX_NOTE_BYTES)
    try:
        return parse_checkpoint(data)
    except InputError as error:
        raise UnavailableError(f"{endpoint.url} did not answer with a checkpoint: {error}") from None


def _fetch(endpoint: Endpoint, tile: Tile, limit: int) -> bytes:
    """A log may delete a partial tile once the full one exists."""
    status, _, body = endpoint.request("GET", tile.path(), limit)
    if status in (403, 404) and tile.width < WIDTH:
        status, _, body = endpoint.request("GET", tile._replace(width=WIDTH).path(), limit)
    if status != 200:
        problem = f"{endpoint.url}/{tile.path()} answered with HTTP status {status}"
        if 400 <= status < 500 and tile.width == WIDTH:  # Only full tiles may be pruned.
            problem += (
                ". If the log has pruned that tile, it cannot be followed: every entry is read, "
                "from zero or from the last good head"
            )
        raise UnavailableError(problem)
    return body


def fetch_hashes(endpoint: Endpoint, level: int, number: int, width: int) -> list[bytes]:
    return split_hashes(_fetch(endpoint, Tile(level, number, width), 2 * WIDTH * HASH_SIZE))[:width]


def fetch_leaves(endpoint: Endpoint, number: int, width: int) -> list[bytes]:
    try:
        return parse_bundle(_fetch(endpoint, Tile(None, number, width), _MAX_BUNDLE_BYTES))[:width]
    except InputError as error:
        raise UnavailableError(f"{endpoint.url} served a malformed entry bundle: {error}") from None
