"""The machine with a real server for each append under a token. A crash is a SIGKILL to one of its processes."""

import json
import os
import signal
import threading
import time
from functools import partial
from random import Random

from tests.machine.machine import LogMachine
from tests.machine.world import CrashError, Crashes
from tests.support.processes import Process
from vlog.client.remote import RemoteLog
from vlog.errors import UnavailableError
from vlog.log.write.appending import Appending
from vlog.tlog.checkpoint import parse_checkpoint


class _Kills(Crashes):
    """In the server. It prints each head that it signs."""

    def __init__(self, day, point, kills_front):
        super().__init__()
        self.front = os.getpid() if kills_front else None
        clock, submit = time.time_ns, Appending.submit

        def submitting(*arguments):
            with self.crashing(point):
                return submit(*arguments)

        time.time_ns = lambda: clock() + day * 86_400 * 10**9
        Appending.submit = submitting
        for patched in self.patches():
            patched.start()

    def crash(self, point):
        print(json.dumps({"crash": point}), flush=True)
        os.kill(self.front or os.getpid(), signal.SIGKILL)
        threading.Event().wait()

    def note_signed(self, checkpoint):
        print(json.dumps({"signed": checkpoint.encode().decode()}), flush=True)


class ServedMachine(LogMachine):
    def append_under(self, token, values, crash, real):
        world, (point, kills_front) = self.world, crash or (None, False)
        if self.tampered or self.is_rolled_back:  # A server may not start on it.
            return super().append_under(token, values, crash, real)
        where = [
            "--dir",
            str(world.root / "data"),
            *(["--database", world.database] if world.database else []),
        ]
        plant = partial(_Kills, world.day, point, kills_front)
        server = Process(["serve", "--listen", "127.0.0.1:0", *where], {}, world.root, b"", plant)
        try:
            with RemoteLog(server.listening().url, token.secret) as remote:
                answer = remote.append(json.dumps(values).encode())
            assert not crash, "an append was answered after its crash"
            server.stop() if len(values) % 2 else server.kill_either(Random(answer.checkpoint.size))
            return answer
        except UnavailableError:
            assert server.wait() == (-signal.SIGKILL if kills_front else 4), server.err
            assert server.json[-1] == {"crash": point}
            raise CrashError(point) from None
        finally:
            server.stop(signal.SIGKILL)
            world.signed += [
                parse_checkpoint(line["signed"].encode()) for line in server.json if "signed" in line
            ]
