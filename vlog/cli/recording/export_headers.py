"""Prints the headers for Codex's telemetry: `python -m` this with a token file, and perhaps a user.

What `vlog setup` has installed names this module, so it cannot move.
"""

import json
import sys
from pathlib import Path
from urllib.parse import quote

from vlog.cli.shared.sending import read_token
from vlog.errors import VlogError
from vlog.ingest.whereabouts import login_name


def print_headers(token_file: str, user: str | None = None) -> None:
    try:
        token = read_token(Path(token_file).expanduser())
    except VlogError as error:
        sys.exit(f"vlog: {error}")
    person = quote(login_name() if user is None else user, errors="replace")
    print(json.dumps({"Authorization": f"Bearer {token}", "Vlog-User": person}))


if __name__ == "__main__":
    print_headers(*sys.argv[1:])
