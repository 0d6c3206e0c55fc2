import json
import pickle
import subprocess
import sys

from tests.support.processes import call
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.log.write.appending import Submission
from vlog.verify.proof import verify_proof

PREPARE = """import json, pathlib, pickle, sys
from vlog.prepare.batch import prepare_batch
batch = prepare_batch(json.load(sys.stdin), "gw", "on", pathlib.Path("nowhere"))
assert not [name for name in sys.modules if name.startswith(("vlog.store", "vlog.keys", "vlog.log", "nacl"))]
pickle.dump(batch, sys.stdout.buffer)
"""


def test_a_batch_is_prepared_in_a_process_with_no_store_and_no_key(vlog):
    sent = [
        call(id="a", timestamp_ms=5, tool_args="to ann@example.com"),
        call(seq=1, prev_hash="p", hash="h"),
    ]
    pickled = subprocess.check_output([sys.executable, "-c", PREPARE], input=json.dumps(sent).encode())
    create_log(vlog.folder)
    with Log(vlog.folder) as log:
        log.set_setting("redact", "on")
        first, again = log.submit([Submission(pickle.loads(pickled), None, False)] * 2)
        assert [placed.duplicate for placed in (*first.placements, again.placements[0])] == [
            False,
            False,
            True,
        ]
        assert verify_proof(log.prove(2), vkey=str(log.key())).entry["tool_args"] == "to [REDACTED:email]"
