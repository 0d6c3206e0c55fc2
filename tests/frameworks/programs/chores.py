"""What each program's agent works with. A tool that really runs says so in the file `happened`."""

from pathlib import Path

prompt, user, session = "Tidy up.", "alice@example.com", "chat-7"


def _note(name):
    with Path("happened").open("a") as file:
        print(name, file=file)


def read_file(path: str) -> str:
    """Read a file."""
    _note("read_file")
    return "buy milk"


def delete_file(path: str) -> str:
    """Delete a file."""
    _note("delete_file")
    raise PermissionError(f"{path} is in use")


def wipe_disk(path: str) -> str:
    """Wipe a disk."""
    _note("wipe_disk")
    return "wiped"
