"""Appending what senders submit."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.entry.reading import decode_text, read_values
from vlog.entry.receipt import Appended
from vlog.entry.redaction import Redactor
from vlog.entry.schema import Redaction, make_drafts
from vlog.errors import TokenError
from vlog.log.base import LogBase
from vlog.log.commit import Salted, salt
from vlog.log.retries import SentHashes
from vlog.names import name_finder

Read = Callable[[], Iterable[object]]
"""Gives a request's entries as JSON values. It may be called twice."""


class Submission(NamedTuple):
    """One request's entries, made ready outside the write lock."""

    drafts: list[Salted]
    redact: str | None
    """The setting that the drafts were made under."""
    read: Read
    submitter: str
    token_digest: str | None


class Appending(LogBase):
    @cached_property
    def _sent_hashes(self) -> SentHashes:
        return {}

    def last_known_redact(self) -> str | None:
        """None if it has never been set."""
        tip = self.sequencer.last_tip
        return (tip.config if tip else self.config()).setting("redact")

    def _drafts(self, read: Read, submitter: str, redact: str | None) -> list[Salted]:
        redaction = None
        if redact is not None:
            names = name_finder(self.directory) if redact == "names" else None
            redaction = Redaction(Redactor(names), active=redact != "off")
        return salt(make_drafts(read(), submitter, redaction))

    def prepare(self, read: Read, submitter: str, token_digest: str | None) -> Submission:
        redact = self.last_known_redact()
        return Submission(self._drafts(read, submitter, redact), redact, read, submitter, token_digest)

    def append(self, body: bytes) -> Appended:
        """Append JSON entries from this machine, all or none."""
        [outcome] = self.submit([self.prepare(lambda: read_values(decode_text(body)), LOCAL_SUBMITTER, None)])
        if isinstance(outcome, TokenError):
            raise outcome
        return outcome

    def submit(self, submissions: Sequence[Submission]) -> list[Appended | TokenError]:
        """Append many requests in one commit. Tokens and settings count as they stand under the lock."""
        refused = {}
        with self.sequencer.commit() as commit:
            redact = commit.config.setting("redact")
            drafts = []
            for number, sent in enumerate(submissions):
                try:
                    if sent.token_digest is not None:
                        commit.config.authorize(sent.token_digest, "append")
                except TokenError as error:
                    refused[number] = error
                    continue
                drafts += (
                    sent.drafts if sent.redact == redact else self._drafts(sent.read, sent.submitter, redact)
                )
            placements = iter(commit.place(drafts, self._sent_hashes))
        return [
            refused.get(number) or Appended(commit.checkpoint, list(islice(placements, len(sent.drafts))))
            for number, sent in enumerate(submissions)
        ]
