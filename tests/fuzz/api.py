"""schemathesis against specs/openapi.yaml, on a server of the caller's."""

import os
import re
import subprocess
import sys

from tests.server.api import SPECS
from tests.support.processes import call

_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# Left to itself it would revoke its own token or set a rate limit, and then test only refusals.
_CONFIG = """
max-redirects = 0
[checks.not_a_server_error]
expected-statuses = ["2xx", "3xx", "4xx", "503"]
[[operations]]
include-name = "DELETE /v1/tokens/{name}"
parameters = {"path.name" = "spare"}
[[operations]]
include-name = "PUT /v1/settings/{name}"
parameters = {"path.name" = "redact"}
"""


def fuzz_api(server, seed, *options):
    """No 500, and no answer that departs from the document. Returns the number of requests."""
    server.new_token("spare", "read")
    task = {"flow_id": "f", "task_id": "t", "output": [{"file": "a.py", "line": 1}]}
    kinds = ("tool_call", "run_start", "model_call", "flow_task", "run_end")
    server.append([call(kind=kind, run_id="0", session_id="0", details=task) for kind in kinds])
    (config := server.vlog.cwd / "schemathesis.toml").write_text(_CONFIG)
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "--no-color", "--config-file", config),
            *("run", SPECS / "openapi.yaml", "--url", server.process.url, "--checks", _CHECKS),
            *("--header", f"Authorization: Bearer {server.token}", f"--seed={seed}"),
            *("--generation-database=none", "--suppress-health-check=all", *options),
        ],
        cwd=server.vlog.cwd,
        env={**os.environ, "no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr + server.process.err
    assert "Traceback" not in server.process.err, server.process.err
    server.append([call()])
    return int(re.search(r"(\d+) generated", done.stdout)[1])
