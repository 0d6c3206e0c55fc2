from contextlib import closing

import pytest

from tests.fuzz.api import fuzz_api
from tests.server.api import OPERATIONS, Server


@pytest.mark.heavy
def test_generated_requests_get_documented_answers(vlog):
    with closing(Server(vlog)) as server:
        assert fuzz_api(server, 1, "--phases=examples,fuzzing", "--max-examples=4") > 3 * len(OPERATIONS)
        # It got past the checks of input, even where those are strict.
        events = server.http.get("/v1/entries", params={"kind": "log_event"}).json()["entries"]
        assert {event["tool_name"] for event in events} >= {
            "vlog.remove",
            "vlog.hold.add",
            "vlog.setting.set",
        }
