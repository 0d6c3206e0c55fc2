"""The processes of a server."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading
from contextlib import suppress

# A thread gives up the GIL at each statement, and by default would wait 5 ms each time to get it back.
_SWITCH_SECONDS = 0.0002
_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15


def tune_for_serving() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):  # The usual soft limit would stop it at a thousand connections.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()


def become_child(name: str) -> None:
    """Leave Ctrl-C to the parent, and end as soon as the thread that started this process does.

    Linux ends it even if it is paused, and shows `name` in `ps`.
    """

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        prctl(_PR_SET_NAME, name.encode())
