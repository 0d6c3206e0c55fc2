"""The parties to witnessing: real witnesses, and logs and servers that do whatever a test tells them."""

import shutil
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.tlog.reference import ML_DSA_WITNESS, Key, b64, head_text, mth, subproof

ORIGIN = "example.com/log"
KEY = Key(ORIGIN)
ML_DSA_KEY = Key(ORIGIN, ML_DSA_WITNESS)


def leaves(count, fork_at=None):
    """Well-formed leaves. From index `fork_at` on they are another history's."""
    return tuple(
        leaf(index + 1, 1000 + index, fork_at is not None and index >= fork_at) for index in range(count)
    )


def leaf(seq, time, content=False):
    return f"vlog/1 {seq} {time} {sha256(bytes([content])).hexdigest()}\n".encode()


def signed(tree, key=KEY, root=None):
    text = head_text(head := (key.name, len(tree), root or mth(tree)))
    return f"{text}\n{key.cosign(head, 0) if key.kind == ML_DSA_WITNESS else key.sign(text)}"


def submission(old, tree, note=None, proof=None):
    if proof is None:
        proof = subproof(old, tree) if 0 < old <= len(tree) else []
    return f"old {old}\n" + "".join(f"{b64(node)}\n" for node in proof) + "\n" + (note or signed(tree))


def size_of(note):
    return int(note.split("\n")[1])


def replace_folder(folder, copy):
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)


class Site:
    """A loopback server. `pages` maps a path to a body, a (status, body), or a function that gives one."""

    def __init__(self):
        self.pages, self.posted, self.closing = {}, [], threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = site.pages.get(self.path[1:], site.pages.get("*", (404, b"")))
                page = page() if callable(page) else page
                status, body = page if isinstance(page, tuple) else (200, page)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode() if isinstance(body, str) else body)

            def do_POST(self):
                site.posted.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client may have left.
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def hang(self):
        self.closing.wait()
        return 503, b""

    def publish(self, tree, key=KEY):
        """Serve this tree and no other, as tlog-tiles lays it out."""
        pages = {"checkpoint": signed(tree, key)}
        levels = {
            "entries": [len(item).to_bytes(2) + item for item in tree],
            "0": [mth((item,)) for item in tree],
            "1": [mth(tree[start : start + 256]) for start in range(0, len(tree) - 255, 256)],
        }
        for level, items in levels.items():
            for start in range(0, len(items), 256):
                tile = items[start : start + 256]
                partial = f".p/{len(tile)}" if len(tile) < 256 else ""
                pages[f"tile/{level}/{start // 256:03}{partial}"] = b"".join(tile)
        self.pages = pages


class Witness:
    def __init__(self, vlog, name, *log_vkeys, algorithm="ed25519"):
        self.vlog, self.name, self.folder = vlog, name, vlog.cwd / name
        self.vkey = self("init", "--name", name, "--algorithm", algorithm).out.strip()
        self.url = "http://127.0.0.1:0"
        for vkey in log_vkeys:
            self("add-log", vkey)

    def __call__(self, command, *arguments, status=0):
        return self.vlog("witness", command, "--dir", self.folder, *arguments, status=status)

    def serve(self, *arguments):
        """On the same port as before, if it has run before."""
        listen = self.url.partition("//")[2]
        self.process = self.vlog.start(
            "witness", "serve", "--dir", self.folder, "--listen", listen, *arguments
        )
        self.url = self.process.listening().url
        return self

    def add(self, body):
        with self.process.http() as http:
            return http.post("/add-checkpoint", content=body)

    def latest(self, origin=ORIGIN):
        with self.process.http() as http:
            return http.get(f"/{sha256(origin.encode()).hexdigest()}/checkpoint")

    def size(self, origin=ORIGIN):
        answer = self.latest(origin)
        return size_of(answer.text) if answer.is_success else None

    def line(self):
        return f"witness {self.name} {self.vkey} {self.url}"


def write_policy(path, log_vkey, lines, threshold="all"):
    names = " ".join(line.split()[1] for line in lines)
    path.write_text("\n".join([f"log {log_vkey}", *lines, f"group g {threshold} {names}", "quorum g", ""]))
    return path
