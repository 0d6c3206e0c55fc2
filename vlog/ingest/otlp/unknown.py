"""Counting the records that no convention takes, by a name that is fit for a journal and for metrics."""

import logging
import re
from collections import Counter
from collections.abc import Mapping

MOST_NAMES = 100
_OTHERS = "(others)"
_WORD = re.compile(r"([A-Za-z][A-Za-z0-9_./-]{0,63})(?: |\Z)")
logger = logging.getLogger(__name__)


def _label(name: str) -> str:
    """The first word, unless it looks like a value. What follows it is often a path, a query or a person."""
    if (word := _WORD.match(name)) and sum(map(str.isdigit, word[1])) < 3:
        return word[1]
    return _OTHERS if name else "(unnamed)"


class UnknownRecords:
    def __init__(self, log: str) -> None:
        self._log = log
        self.counts: Counter[str] = Counter()

    def add(self, names: Mapping[str, int], submitter: str) -> None:
        """Each name is logged at its first record, its tenth, its hundredth and so on."""
        before = self.counts.copy()
        for name, count in names.items():
            label = _label(name)
            self.counts[label if label in self.counts or len(self.counts) < MOST_NAMES else _OTHERS] += count
        for label, count in self.counts.items():
            if label not in before or len(str(count)) > len(str(before[label])):
                said = "Not recorded, since no OTLP convention takes them: %d named %s, the latest from %s"
                logger.warning(said, count, label, submitter, extra={"log": self._log})
