"""Getting the log's checkpoints cosigned, off the path of any append.

A quorum must sign one and the same checkpoint, so work goes in rounds: a checkpoint is offered to every witness
that is free, and the next is taken up once the quorum is met or nobody is left to answer.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat

from vlog.errors import InputError, UnavailableError
from vlog.log.log import Log
from vlog.log.state.ask_witnesses import WitnessAnswer
from vlog.log.state.witnessed import save_witnessed
from vlog.net.witness import InconsistentError, WitnessClient
from vlog.system.retrying import backoff, retry
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.note import Signature
from vlog.tlog.policy import Policy
from vlog.tlog.witnessing import AddCheckpoint

_TICK_SECONDS = 0.25
_TIMEOUT_SECONDS = 5.0
_MAX_BACKOFF_SECONDS = 30.0
_CONFLICTS = 3


@dataclass
class _Round:
    checkpoint: Checkpoint
    signatures: dict[str, Signature] = field(default_factory=dict)
    saved: dict[str, Signature] | None = None


@dataclass
class _AskedWitness:
    name: str
    client: WitnessClient
    size: int = 0
    """What it is thought to hold. A 409 corrects it."""
    working_on: _Round | None = None
    pauses: Iterator[float] | None = None
    """None unless it is failing."""
    retry_at: float = 0.0
    renew_at: float = 0.0


class Cosigner:
    """Follows the log's remembered policy for the length of a `with` block."""

    def __init__(self, log: Log, renew_seconds: float = 60.0) -> None:
        self._log = log
        self._logger = logging.LoggerAdapter(logging.getLogger(__name__), {"log": log.folder.name})
        self._renew_seconds = renew_seconds
        self._policy: Policy | None = None
        self._witnesses: list[_AskedWitness] = []
        self._round: _Round | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cosigner", daemon=True)
        self._using_log = threading.Lock()

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        """Afterwards the log may be closed. Requests that are under way are left to time out."""
        self._stop.set()
        self._thread.join()
        with self._using_log:
            pass

    def _run(self) -> None:
        def complain(error: Exception) -> None:
            self._logger.error("Heads are not being cosigned: %s", error)

        with suppress(Exception):  # The thread outlives any error, so one gets here only on stopping.
            while not self._stop.is_set():
                retry(self._step, Exception, repeat(_TICK_SECONDS), complain, self._stop.wait)
                self._stop.wait(_TICK_SECONDS)

    def _step(self) -> None:
        policy = self._log.policy()
        if policy != self._policy:
            self._adopt(policy)
        if policy is None:
            return
        current = self._round
        if current is None or self._finish(current, policy):
            checkpoint = self._log.checkpoint()
            if current is None or checkpoint != current.checkpoint:
                current = self._round = _Round(checkpoint)
        now = time.monotonic()
        for witness in self._witnesses:
            wanted = witness.name not in current.signatures or now >= witness.renew_at
            if wanted and witness.working_on is None and now >= witness.retry_at:
                witness.working_on = current
                threading.Thread(target=self._ask, args=(witness, current), daemon=True).start()

    def _adopt(self, policy: Policy | None) -> None:
        self._policy, self._round, self._witnesses = policy, None, []
        for name, (key, url) in policy.witnesses.items() if policy else ():
            try:
                if url:
                    self._witnesses.append(_AskedWitness(name, WitnessClient(key, url, _TIMEOUT_SECONDS)))
            except InputError as error:
                self._logger.error("Witness %s did not cosign, and will not be asked: %s", name, error)

    def _finish(self, current: _Round, policy: Policy) -> bool:
        """Save the round if it has a quorum. Returns whether it is over."""
        waiting = any(witness.working_on is current for witness in self._witnesses)
        signatures = dict(current.signatures)
        if not policy.is_quorum(signatures):
            return not waiting
        if signatures != current.saved:
            note = current.checkpoint.note
            cosigned = note._replace(signatures=(*note.signatures, *signatures.values()))
            save_witnessed(self._log.folder, policy, current.checkpoint._replace(note=cosigned))
            current.saved = signatures
        return True

    def _ask(self, witness: _AskedWitness, current: _Round) -> None:
        try:
            current.signatures[witness.name] = self._cosign(witness, current.checkpoint)
            if witness.pauses:
                self._logger.info("Witness %s is cosigning again", witness.name)
            witness.pauses, witness.renew_at = None, time.monotonic() + self._renew_seconds
        except Exception as error:
            if not witness.pauses and not self._stop.is_set():
                self._logger.warning("Witness %s did not cosign: %s", witness.name, error)
            witness.pauses = witness.pauses or backoff(2 * _TICK_SECONDS, _MAX_BACKOFF_SECONDS)
            witness.retry_at = time.monotonic() + next(witness.pauses)
        finally:
            witness.working_on = None

    def _cosign(self, witness: _AskedWitness, checkpoint: Checkpoint) -> Signature:
        try:
            for _ in range(_CONFLICTS):
                if witness.size > checkpoint.size:
                    break
                answer = witness.client.add_checkpoint(
                    AddCheckpoint(witness.size, self._proof(witness, checkpoint), checkpoint)
                )
                if isinstance(answer, Signature):
                    witness.size = checkpoint.size
                    return answer
                witness.size = answer
            raise UnavailableError(f"it says that it holds a head of size {witness.size:,}")
        except UnavailableError as refusal:  # It may know a checkpoint that this log has lost.
            heard = WitnessAnswer(witness.client.key, witness.size)
            if isinstance(refusal, InconsistentError) and witness.size:
                heard.refused = checkpoint
            witness.size = 0
            with suppress(UnavailableError):
                heard.latest = witness.client.latest(checkpoint.origin)
            with self._using_log:
                if not self._stop.is_set():
                    self._log.history.hear(heard)
            raise

    def _proof(self, witness: _AskedWitness, checkpoint: Checkpoint) -> list[bytes]:
        with self._using_log:
            if self._stop.is_set():
                raise UnavailableError("the log is closing")
            return self._log.consistency_proof(witness.size, checkpoint.size)[1]
