import json
import runpy
from base64 import b64decode
from pathlib import Path

import pytest

import vlog

ROOT = Path(__file__).resolve().parents[2]
VECTORS = json.loads((ROOT / "specs/vectors/proofs.json").read_text())["vectors"]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vector(vector):
    proof = vector["proof"].encode() if "proof" in vector else b64decode(vector["proof_base64"])
    policy = vector["policy"].encode() if "policy" in vector else None
    try:
        outcome = 0, vlog.verify_proof(proof, vkey=vector.get("vkey"), policy=policy)._asdict()
    except vlog.VlogError as error:
        outcome = error.exit_status, None
    assert outcome == (vector["status"], vector.get("expected"))


def test_the_file_is_what_its_generator_makes():
    def stable(vectors):  # ML-DSA signatures are randomised.
        return [{**v, "proof": None} if v["name"].startswith("ML-DSA") else v for v in vectors]

    assert stable(runpy.run_path(str(ROOT / "tools/vectors"))["vectors"]) == stable(VECTORS)
