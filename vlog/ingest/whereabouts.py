"""Who runs this process, and on which machine."""

from __future__ import annotations

import os
import pwd


def login_name() -> str:
    """The name of this process's account, or `uid:N` for one that has none, as in many containers.

    `USER` and `LOGNAME` are not asked: an agent may set them to anything, or leave them out.
    """
    uid = os.getuid()
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid:{uid}"


def host_name() -> str:
    """What this machine calls itself. Nothing is looked up on the network."""
    return os.uname().nodename
