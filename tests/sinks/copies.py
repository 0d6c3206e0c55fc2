"""Places to publish to. `place` is for --to, and `url` is where anyone reads the copy."""

import json
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import httpx2

from tests.support.processes import eventually
from tests.support.programs import require

USER, PASSWORD = "dummy-user", "dummy-password"


@contextmanager
def minio(folder):
    program = shutil.which("minio", path=Path(sys.prefix).with_name(".venv-minio") / "bin") or shutil.which(
        "minio"
    )
    require(program, "minio")
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [program, "server", "--address", address, folder / "data"]
    with (
        (folder / "output").open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):

        def ready():
            assert process.poll() is None, (folder / "output").read_text()
            with suppress(httpx2.TransportError):
                return get(f"http://{address}/minio/health/cluster").is_success
            return False

        try:
            eventually(ready, 60)
            yield f"http://{address}"
        finally:
            process.kill()


def get(url):
    return httpx2.get(url, verify=False, trust_env=False, timeout=60)


@contextmanager
def conflicting(endpoint, conflicts):
    """Yields the URL of a relay that answers a PUT with AWS's 409 if `conflicts(path)`. MinIO never sends one."""

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.command == "PUT" and conflicts(self.path):
                answer = httpx2.Response(
                    409, content=b"<Error><Code>ConditionalRequestConflict</Code></Error>"
                )
            else:
                request = httpx2.Request(
                    self.command, endpoint + self.path, headers=self.headers.items(), content=body
                )
                answer = upstream.send(request)
            self.send_response(answer.status_code)
            self.send_header("ETag", answer.headers.get("ETag", ""))
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_PUT = relay  # noqa: N815

        def log_message(self, *_):
            pass

    with (
        httpx2.Client(verify=False, trust_env=False, timeout=60) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _Copy:
    def get(self, path):
        return get(f"{self.url}/{path}")

    def size(self):
        answer = self.get("checkpoint")
        return int(answer.text.split("\n")[1]) if answer.is_success else None


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Folder(_Copy):
    def __init__(self, folder):
        self.folder, self.place = folder, str(folder)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def paths(self):
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()}

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Bucket(_Copy):
    def __init__(self, endpoint):
        self.name = f"b{secrets.token_hex(8)}"
        self.place, self.url = f"s3://{self.name}/some/log/", f"{endpoint}/{self.name}/some/log"
        self._client = boto3.client("s3", endpoint_url=endpoint)
        self._client.create_bucket(Bucket=self.name)
        anyone_reads = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:GetObject",
            "Resource": f"arn:aws:s3:::{self.name}/*",
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone_reads]})
        self._client.put_bucket_policy(Bucket=self.name, Policy=policy)

    def paths(self):
        listed = self._client.list_objects_v2(Bucket=self.name).get("Contents", ())
        return {item["Key"].removeprefix("some/log/") for item in listed}

    def close(self):
        self._client.close()
