"""Changing the signing key. It is on disk before an event names it, and until one retires it."""

import os

from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.errors import InputError
from vlog.keys.seeds import SEED_SIZE, LogKey
from vlog.log.checked.events import KEY_RETIRE, KEY_ROTATE
from vlog.log.log import Log
from vlog.tlog.note import VerifierKey
from vlog.tlog.succession import sign_succession


def rotate_key(log: Log, seed: bytes | None) -> VerifierKey:
    """From this commit on, heads carry the signatures of both keys."""
    ring = log.history.ring
    with log.sequencer.commit() as commit:
        if len(commit.signing_vkeys()) > 1:
            raise InputError("two keys are signing already; finish that rotation with `vlog key retire`")
        old = ring.load()[commit.signing_vkeys()[0]]
        new = LogKey(old.vkey.name, seed or os.urandom(SEED_SIZE))
        if new.vkey == old.vkey or str(new.vkey) in commit.config.keys:
            raise InputError("this log has used that key before")
        ring.replace([old, new])
        succession = sign_succession(old, new).note.encode().decode()
        mask = new.unmask(old.unmask(commit.config.pseudonym_mask)).hex()
        commit.log_event(
            KEY_ROTATE,
            by=LOCAL_SUBMITTER,
            old=str(old.vkey),
            new=str(new.vkey),
            succession=succession,
            mask=mask,
        )
    log.sequencer.sign_head(closing=True)
    return new.vkey


def retire_key(log: Log) -> str:
    """Stop signing with the older key, and destroy the log's copy of it. Returns its vkey."""
    ring = log.history.ring
    with log.sequencer.commit() as commit:
        # A key that is on disk but not signing is what a crash in either command leaves behind.
        spare = sorted(ring.load().keys() - {commit.signing_vkeys()[-1]})
        if not spare:
            raise InputError("the log has only one key; `vlog key rotate` adds its successor")
        if spare[0] in commit.signing_vkeys():
            commit.log_event(KEY_RETIRE, by=LOCAL_SUBMITTER, vkey=spare[0])
    with log.sequencer.commit(closing=True) as commit:
        ring.replace([ring.load()[vkey] for vkey in commit.signing_vkeys()])
    return spare[0]
