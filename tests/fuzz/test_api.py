from contextlib import closing

from tests.fuzz.api import fuzz_api
from tests.server.api import OPERATIONS, Server


def test_generated_requests_get_documented_answers(vlog):
    with closing(Server(vlog)) as server:
        assert fuzz_api(server, 1, "--phases=fuzzing", "--max-examples=5") > 3 * len(OPERATIONS)
