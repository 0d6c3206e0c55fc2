"""One server with a thousand logs, under the usual limit of open files. It reads /proc, so it needs Linux."""

import json
import resource
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from benchmarks.common import VLOG, Row, made_up_entries, peak_megabytes, with_children
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.system.layout import log_folder

_LOGS = 1000
_ENTRIES = 100
_CONNECTIONS = 16
_FILE_LIMIT = 1024
_MEMORY_LIMIT_MB = 300


def _add_log(folder: Path, name: str) -> str:
    create_log(log_folder(folder, name))
    with Log(log_folder(folder, name)) as log:
        return log.create_token("bench", ["append", "read"])


def _use_all(url: str, tokens: dict[str, str]) -> None:
    batch = json.dumps(list(made_up_entries(_ENTRIES)))
    with httpx2.Client(timeout=120, trust_env=False) as http, ThreadPoolExecutor(_CONNECTIONS) as pool:

        def ask(name: str, path: str, body: str | None) -> None:
            headers = {"Authorization": f"Bearer {tokens[name]}"}
            method = "POST" if body else "GET"
            http.request(
                method, f"{url}/logs/{name}/{path}", content=body, headers=headers
            ).raise_for_status()

        for step in (("v1/entries", batch), ("v1/entries", None), (f"v1/entries/{_ENTRIES}/proof", None)):
            for answer in [pool.submit(ask, name, *step) for name in tokens]:
                answer.result()


def run(folder: Path) -> Iterator[Row]:
    tokens = {name: _add_log(folder, name) for name in ("default", *(f"t{n}" for n in range(1, _LOGS)))}
    command = [*VLOG, "serve", "--dir", folder, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Listening on"))
        pids, done, files = with_children(server.pid), threading.Event(), [0]

        def count_files() -> None:
            while not done.wait(0.02):
                files.extend(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids)

        counter = threading.Thread(target=count_files)
        counter.start()
        try:
            for pid in pids:
                resource.prlimit(pid, resource.RLIMIT_NOFILE, (_FILE_LIMIT, _FILE_LIMIT))
            _use_all(url, tokens)
            peak = peak_megabytes(server.pid)
        finally:
            done.set()
            counter.join()
            stopping = time.monotonic()
            server.terminate()
            server.communicate()
    work = f"{_LOGS:,} logs, each appended to and read"
    yield f"{work}: peak memory of both processes", f"{peak:,.0f} MB", f"limit {_MEMORY_LIMIT_MB} MB"
    yield f"{work}: most open files seen in one", f"{max(files):,}", f"limit {_FILE_LIMIT:,}"
    yield f"{work}: time to stop", f"{time.monotonic() - stopping:.1f} s", ""
