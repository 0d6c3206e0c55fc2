"""The client side of C2SP tlog-witness."""

from vlog.errors import EvidenceError, InputError, UnavailableError
from vlog.net.endpoint import Endpoint
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.cosignature import cosigned_at
from vlog.tlog.encoding import decode_decimal, decode_signed_text
from vlog.tlog.note import MAX_NOTE_BYTES, Signature, VerifierKey, parse_signatures
from vlog.tlog.witnessing import AddCheckpoint, origin_hash

_REFUSALS = {
    403: "does not trust this log's key",
    404: "does not know this log's origin",
    422: "holds a head that this one does not extend",
}


class InconsistentError(UnavailableError):
    """The witness says that the checkpoint does not extend the one that it holds."""


class WitnessClient:
    """Whatever goes wrong, a lie included, is an UnavailableError: it says nothing about the log."""

    def __init__(self, key: VerifierKey, url: str, timeout: float) -> None:
        self.key = key
        self._endpoint = Endpoint(url, timeout=timeout)

    def close(self) -> None:
        self._endpoint.close()

    def add_checkpoint(self, request: AddCheckpoint) -> Signature | int:
        """A cosignature that has been verified or, if the old size was wrong, the size that it holds."""
        status, _, body = self._endpoint.request(
            "POST", "add-checkpoint", MAX_NOTE_BYTES, body=request.encode()
        )
        if status not in (200, 409):
            error = InconsistentError if status == 422 else UnavailableError
            raise error(f"{self.key.name} {_REFUSALS.get(status, 'refused')} (HTTP {status})")
        try:
            lines = decode_signed_text(body, "its answer")[:-1]
            if status == 409:
                return decode_decimal(lines, "its size")
            note = request.checkpoint.note._replace(signatures=parse_signatures(lines.split("\n")))
            if cosigned_at(request.checkpoint._replace(note=note), self.key) is None:
                raise InputError("its answer has no cosignature by its key")
        except (InputError, EvidenceError) as fault:
            raise UnavailableError(f"{self.key.name} answered wrongly: {fault}") from None
        return note.signatures_by(self.key)[0]

    def latest(self, origin: str) -> Checkpoint | None:
        """The checkpoint that it last cosigned for this log. No signature on it has been verified."""
        status, _, body = self._endpoint.request("GET", f"{origin_hash(origin)}/checkpoint", MAX_NOTE_BYTES)
        if status == 404:
            return None
        if status != 200:
            raise UnavailableError(f"{self.key.name} refused (HTTP {status})")
        try:
            return parse_checkpoint(body)
        except InputError as error:
            raise UnavailableError(f"{self.key.name} answered wrongly: {error}") from None
