"""Appending what senders submit."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.entry.reading import decode_text, read_values
from vlog.entry.receipt import Appended
from vlog.entry.schema import Draft, make_drafts
from vlog.errors import (
    TokenError,
)
from vlog.log.base import LogBase


class Submission(NamedTuple):
    """One request's entries."""

    drafts: list[Draft]
    token_digest: str | None = None


class Appending(LogBase):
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
