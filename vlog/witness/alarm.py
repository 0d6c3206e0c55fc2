"""What happens when a followed log fails: the evidence is kept, and someone is told."""

import json
import logging
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from vlog.errors import VlogError
from vlog.net.endpoint import Endpoint
from vlog.system.files import make_private_folder, write_durably
from vlog.verify.evidence import Evidence, MisbehaviourError, encode_evidence

logger = logging.getLogger(__name__)


def kept_evidence(folder: Path) -> list[Path]:
    return sorted((folder / "evidence").glob("*.json"))


def keep_evidence(folder: Path, evidence: Evidence) -> Path:
    """One file for each checkpoint that is contradicted, so that a forked log that goes on cannot fill the disk."""
    first = evidence.checkpoints()[0]
    name = sha256(first.note.text.encode()).hexdigest()[:16]
    path = folder / "evidence" / f"{evidence.members()['kind']}-{name}.json"
    if not path.exists():
        make_private_folder(path.parent)
        write_durably(path, encode_evidence(evidence))
    return path


class Alarm:
    def __init__(self, folder: Path, webhook: str | None) -> None:
        self._folder = folder
        self._webhook = webhook
        self._told: dict[str, tuple[type, str | None]] = {}
        if webhook:
            Endpoint(webhook).close()  # A bad URL should show now, not on the day of a fork.

    def clear(self, url: str) -> None:
        self._told.pop(url, None)

    def sound(self, url: str, error: VlogError) -> dict[str, Any]:
        """Returns the report. The webhook gets it once, until the kind of failure changes."""
        path = None
        if isinstance(error, MisbehaviourError):
            path = str(keep_evidence(self._folder, error.evidence))
        report = {"ok": False, "url": url, "status": error.exit_status, "problem": str(error)}
        report["evidence"] = path
        if self._webhook and self._told.get(url) != (type(error), path):
            try:
                self._call(self._webhook, {**report, "text": f"vlog: {url}: {error}"})
                self._told[url] = (type(error), path)
            except VlogError as failure:
                logger.error("The webhook was not delivered: %s", failure)
        return report

    def _call(self, webhook: str, report: dict[str, Any]) -> None:
        with closing(Endpoint(webhook, timeout=10)) as endpoint:
            endpoint.notify(json.dumps(report).encode())
