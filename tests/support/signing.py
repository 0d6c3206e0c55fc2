"""Signing any tree, as a dishonest log could."""

from vlog.log.checked.events import Config
from vlog.log.checked.tip import VerifiedTip
from vlog.log.write.signing import sign_tip
from vlog.store.snapshot import Head


def sign_checkpoint(size, root, signers):
    return sign_tip(VerifiedTip(Head("", size, root, 0, b""), (), None, 0, Config()), signers)
