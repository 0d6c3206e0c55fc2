"""Several nodes of one log, each with a folder of its own, and senders that retry until they are answered."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import httpx2

from tests.support.cluster import PASSWORD
from tests.support.processes import call, eventually
from vlog.log.audit.stored import audit_folder, own_keys
from vlog.log.log import Log
from vlog.tlog.checkpoint import parse_checkpoint


class Fleet:
    def __init__(self, vlog, url, size):
        self.url = url
        self.acknowledged, self.heads = {}, set()
        vlog("init", "--database", url)
        self.token = vlog("token", "create", "gw", "--scope", "append,read", "--database", url).out.strip()
        self.commands = [vlog.at(f"node{number}") for number in range(size)]
        for command in self.commands:
            shutil.copytree(vlog.directory, command.directory)
        self.nodes = [self.serve(number) for number in range(size)]

    def serve(self, number):
        named = f"{self.url}{'&' if '?' in self.url else '?'}application_name=node{number}"
        return self.commands[number].serve("--database", named)

    def run(self, number, *arguments, **options):
        return self.commands[number](*arguments, "--database", self.url, **options)

    def get(self, number, path):
        with self.nodes[number].http(self.token) as http:
            return http.get(path)

    def post(self, number, *ids, timeout=60):
        with self.nodes[number].http(self.token) as http:
            answer = http.post("/v1/entries", json=[call(id=key) for key in ids], timeout=timeout)
        assert answer.status_code in (200, 503), answer.text
        if answer.is_success:
            self.heads.add(answer.json()["checkpoint"].encode())
            for key, placed in zip(ids, answer.json()["entries"], strict=True):
                assert self.acknowledged.setdefault(key, placed["seq"]) == placed["seq"]
        return answer

    def _send(self, sender, stop):
        node = sender
        for batch in count():
            if stop.is_set():
                return
            while not self._try(node, [f"{sender}-{batch}-{number}" for number in range(3)]):
                if stop.wait(0.05):
                    return
                node = (node + 1) % len(self.nodes)
            time.sleep(0.01)

    def _try(self, node, ids):
        with suppress(httpx2.TransportError):
            return self.post(node, *ids, timeout=2).is_success
        return False

    @contextmanager
    def under_load(self):
        stop = threading.Event()
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            senders = [pool.submit(self._send, sender, stop) for sender in range(len(self.nodes))]
            try:
                self.makes_progress()
                yield
                self.makes_progress()
            finally:
                stop.set()
                for sender in senders:
                    sender.result()

    def makes_progress(self):
        goal = len(self.acknowledged) + 60
        eventually(lambda: len(self.acknowledged) >= goal)

    def check(self):
        """Each acknowledged entry is there once, at its seq, and every head ever signed is of this history."""
        kept = {(command.folder / "checkpoint").read_bytes() for command in self.commands}
        with Log(self.commands[0].folder, database=self.url) as log:
            found = []
            heads = list(map(parse_checkpoint, self.heads | kept))
            audit_folder(log, own_keys(log), lambda *_: None, heads, lambda seen: found.append(seen.entry))
        ids = [entry.id for entry in found if entry.id]
        assert len(ids) == len(set(ids))
        assert self.acknowledged.items() <= {(entry.id, entry.seq) for entry in found}
        for process in self.commands[0].started:
            assert "Traceback" not in process.err
            assert PASSWORD not in process.err + process.out
