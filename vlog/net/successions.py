"""Asking a log's server which keys have taken over from one that the user trusts."""

import json

from vlog.errors import InputError, UnavailableError
from vlog.net.endpoint import Endpoint
from vlog.tlog.note import ED25519, MAX_NOTE_BYTES, VerifierKey
from vlog.tlog.succession import open_succession, successors


def fetch_successors(endpoint: Endpoint, key: VerifierKey) -> list[VerifierKey]:
    """Each was named by the one before, starting from `key`. A log that is not a vlog server has none."""
    if key.algorithm != ED25519:  # No other type can sign a succession.
        return []
    status, _, body = endpoint.request("GET", "v1/key", MAX_NOTE_BYTES)
    if status in (403, 404):  # An object store answers 403 for what it lacks.
        return []
    try:
        notes = [open_succession(text.encode()) for text in json.loads(body)["successions"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError):
        raise UnavailableError(f"{endpoint.url}/v1/key did not answer as a vlog server does") from None
    return successors(key, notes)
