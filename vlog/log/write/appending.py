"""Appending what senders submit."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from vlog.api.receipt import Appended
from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.errors import TokenError, UnavailableError
from vlog.log.state.state import LogBase
from vlog.log.write.commit import Salted, salt
from vlog.log.write.source_chains import SentLinks
from vlog.prepare.schema import Redaction, make_drafts
from vlog.redact.ner import name_finder
from vlog.redact.redactor import Redactor
from vlog.text.reading import decode_text, read_values

Read = Callable[[], Iterable[object]]
"""Gives a request's entries as JSON values. It is called again if the setting `redact` changes meanwhile."""
TRIES = 3


class Submission(NamedTuple):
    """One request's entries, made ready outside the write lock."""

    drafts: list[Salted]
    redact: str | None
    """The setting that the drafts were made under."""
    token_digest: str | None
    despite_marks: bool


class StaleError(UnavailableError):
    """The redaction setting changed after the entries were made ready. None was stored."""

    def __init__(self, message: str = "the setting `redact` keeps changing; send the entries again") -> None:
        super().__init__(message)


class Appending(LogBase):
    @cached_property
    def _sent_links(self) -> SentLinks:
        return {}

    def last_known_redact(self) -> str | None:
        """None if it has never been set."""
        return (self.history.tips.last_config() or self.config()).setting("redact")

    def prepare(
        self, read: Read, submitter: str, token_digest: str | None, despite_marks: bool = False
    ) -> Submission:
        redact, redaction = self.last_known_redact(), None
        if redact is not None:
            names = name_finder(self.directory) if redact == "names" else None
            redaction = Redaction(Redactor(names), active=redact != "off")
        return Submission(
            salt(make_drafts(read(), submitter, redaction)), redact, token_digest, despite_marks
        )

    def append(self, body: bytes, *, despite_marks: bool = False) -> Appended:
        """Append JSON entries from this machine, all or none."""
        for _ in range(TRIES):
            sent = self.prepare(lambda: read_values(decode_text(body)), LOCAL_SUBMITTER, None, despite_marks)
            [outcome] = self.submit([sent])
            if isinstance(outcome, Appended):
                return outcome
        raise StaleError

    def submit(self, submissions: Sequence[Submission]) -> list[Appended | TokenError | StaleError]:
        """Append many requests in one commit. Tokens and settings count as they stand under the lock."""
        refused: dict[int, TokenError | StaleError] = {}
        with self.sequencer.commit() as commit:
            drafts: list[Salted] = []
            despite_marks: set[int] = set()
            for number, sent in enumerate(submissions):
                try:
                    if sent.token_digest is not None:
                        commit.authorize(sent.token_digest, "append")
                    if sent.redact != commit.config.setting("redact"):
                        raise StaleError
                except (TokenError, StaleError) as error:
                    refused[number] = error
                    continue
                if sent.despite_marks:
                    despite_marks.update(range(len(drafts), len(drafts) + len(sent.drafts)))
                drafts += sent.drafts
            placements = iter(commit.place(drafts, self._sent_links, despite_marks))
        if commit.chains:
            commit.chains.remember()
        return [
            refused.get(number) or Appended(commit.checkpoint, list(islice(placements, len(sent.drafts))))
            for number, sent in enumerate(submissions)
        ]
