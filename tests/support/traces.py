"""Looking for text that must be in no file."""

import os
import re
import subprocess

from tests.support.stores import in_postgres, stores
from vlog.store.schema import TABLES


def traces(directory, pattern):
    """Each match of a regular expression in any file under a data folder, after the file's name.

    In another process, since closing a database's file here would drop this process's locks on it.
    Of PostgreSQL only the live rows are searched: erasure promises no more there.
    """
    rows = set()
    if in_postgres(folder := directory / "logs" / "default"):
        with stores.superuser(folder) as database:
            for table in TABLES:
                text = str(database.execute(f"SELECT * FROM {table}").fetchall())
                rows |= {f"{table}:{match[0]}" for match in re.finditer(pattern, text)}
    else:
        assert list(directory.glob("logs/*/log.db"))
    command = ["grep", "-raoE", pattern, directory]
    found = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    # A running server renames its drafts, so a file may vanish.
    assert all("No such file" in line for line in found.stderr.splitlines()), found.stderr
    return rows | set(found.stdout.splitlines())
