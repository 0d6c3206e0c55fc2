"""Looking for text that must be in no file."""

import os
import subprocess


def traces(directory, pattern):
    """Each match of a regular expression in any file under a data folder, after the file's name.

    In another process, since closing a database's file here would drop this process's locks on it.
    """
    assert list(directory.glob("logs/*/log.db"))
    command = ["grep", "-raoE", pattern, directory]
    found = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    # A running server renames its drafts, so a file may vanish.
    assert all("No such file" in line for line in found.stderr.splitlines()), found.stderr
    return set(found.stdout.splitlines())
