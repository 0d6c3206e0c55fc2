"""Asking the witnesses what they hold, which is all that can expose a rollback of the whole folder."""

import logging
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from vlog.errors import EvidenceError, RollbackError, VlogError
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.cosignature import cosigned_at
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import Policy

_PATIENCE_SECONDS = 2.0
logger = logging.getLogger(__name__)


def heads_at_witnesses(policies: Iterable[Policy], origin: str) -> list[Checkpoint]:
    """What those that answer in time last cosigned, unverified. They are asked all at once."""
    witnesses = {(key, url) for policy in policies for key, url in policy.witnesses.values() if url}
    if not witnesses:
        return []
    from vlog.net.witness import WitnessClient  # A log without witnesses need not load an HTTP client.

    answers: queue.SimpleQueue[Checkpoint | VlogError | None] = queue.SimpleQueue()

    def ask(key: VerifierKey, url: str) -> None:
        try:
            with closing(WitnessClient(key, url, _PATIENCE_SECONDS)) as client:
                answers.put(client.latest(origin))
        except VlogError as error:
            answers.put(error)

    for witness in witnesses:
        threading.Thread(target=ask, args=witness, daemon=True).start()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    found = []
    with suppress(queue.Empty):
        for _ in witnesses:
            found.append(answers.get(timeout=max(0, deadline - time.monotonic())))
    if all(isinstance(answer, VlogError) for answer in found):
        logger.warning("No witness could be reached, so a rollback of the whole folder would go unnoticed")
    return [answer for answer in found if isinstance(answer, Checkpoint)]


def check_no_later_key(policy: Policy, foreign: Sequence[Checkpoint], size: int) -> None:
    """`foreign` are heads of this origin under keys that the log lacks, as after a restore to before a rotation.

    One witness could make such a head up, so it takes a quorum.
    """
    ahead = set()
    for head in foreign:
        for name, witness in policy.witnesses.items():
            with suppress(EvidenceError):
                if head.size > size and cosigned_at(head, witness.key) is not None:
                    ahead.add(name)
    if ahead and policy.quorum != "none" and policy.is_quorum(ahead):
        raise RollbackError(
            "a quorum of witnesses holds a larger head of this origin under a later key. The folder was rolled "
            "back past a key rotation, so the log refuses to sign. Put the newest one back, or run `vlog successor`"
        )
