import re

from tests.support.processes import call


def test_first_start_creates_a_log_and_a_token_that_works(vlog):
    server = vlog.serve()
    token = re.search(r"Bearer (\S+)'", server.out)[1]
    answer = server.http(token).post("/v1/entries?proof=true", json=call()).json()
    assert vlog.vkey() in server.out
    verified = vlog("verify", "-", "--vkey", vlog.vkey(), "--json", stdin=answer["entries"][0]["proof"])
    assert verified.json[0]["entry"]["submitter"] == "first"
    assert server.stop() == 0
    assert token not in vlog.serve().out
