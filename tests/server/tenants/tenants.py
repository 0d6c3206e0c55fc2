"""Several logs behind one server."""

import json

from tests.support.processes import call, eventually
from vlog.log.folder import create_log
from vlog.log.log import Log


def json_lines(text):
    """The whole lines of a `vlog serve --json`."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Tenants:
    def __init__(self, vlog):
        self.vlog, self.tokens, self._clients = vlog, {}, []

    def folder(self, name):
        return self.vlog.directory / "logs" / name

    def add(self, *names):
        """Each has a token named gw, whose creation is seq 1."""
        for name in names:
            create_log(self.folder(name))
            with Log(self.folder(name)) as log:
                self.tokens[name] = log.create_token("gw", ["append", "read", "admin"])

    def serve(self, *arguments):
        self.server = self.vlog.start("serve", "--json", "--listen", "127.0.0.1:0", *arguments)
        eventually(lambda: "Listening on" in self.server.err or self.server.status is not None)
        [self.server.url] = eventually(
            lambda: [line["message"].split()[-1] for line in self.lines() if "Listening" in line["message"]],
            5,
        )

    def lines(self, **fields):
        return [line for line in json_lines(self.server.err) if fields.items() <= line.items()]

    def http(self, name, token=None):
        """With the log's own token, unless another is given; "" is none."""
        client = self.server.http(self.tokens[name] if token is None else token)
        client.base_url = f"{self.server.url}/logs/{name}"
        self._clients.append(client)
        return client

    def works(self, name):
        http = self.http(name)
        [placed] = http.post("/v1/entries", json=call(agent_name=name)).raise_for_status().json()["entries"]
        assert http.get(f"/v1/entries/{placed['seq']}").json()["agent_name"] == name
        assert http.get("/healthz").json() == {"status": "ok", "size": placed["seq"]}

    def close(self):
        for client in self._clients:
            client.close()
