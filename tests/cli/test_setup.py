import socket

from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from tests.support.processes import call

# The did:key method's test vector for the seed of 32 zero bytes.
KEY = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32))
DID = "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
SSH = KEY.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())


def test_each_form_of_key_file(vlog):
    forms = [bytes(32), PEM, SSH, b"\xef\xbb\xbf" + PEM.replace(b"\n", b"\r\n"), SSH.replace(b"\n", b"\r\n")]
    for number, form in enumerate(forms):
        (vlog.cwd / "key").write_bytes(form)
        vkey = vlog("init", "--dir", number, "--key-file", "key", "--origin", "example.com/a").out.strip()
        assert vlog("key", "--dir", number, "--json").json == [
            {"origin": "example.com/a", "vkey": vkey, "did": DID}
        ]
    assert "already a log" in vlog("init", "--dir", 0, status=2).err


def test_bad_key_files_create_nothing(vlog):
    other = ec.generate_private_key(ec.SECP256R1())
    for form, cause in [
        (bytes(33), "33 bytes"),
        (KEY.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH), "not a private key"),
        (KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"x")), "passphrase"),
        (other.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), "not Ed25519"),
        (SSH[:100], "damaged"),
    ]:
        (vlog.cwd / "key").write_bytes(form)
        assert cause in vlog("init", "--key-file", "key", status=2).err
    assert not vlog.directory.exists()


def test_tokens(log):
    [created] = log("token", "create", "b", "--scope", "append,read", "--json").json
    listing = log("token", "list").out
    assert "append,read" in listing
    assert created["token"] not in listing + log("audit", "--json").out
    log("token", "create", "local", "--scope", "read", status=2)
    log("token", "create", "c", "--scope", "root", status=2)
    log("token", "revoke", "nobody", status=2)
    assert log("token", "revoke", "b").out == "Revoked b at seq 3.\n"
    states = {token["name"]: token["revoked_seq"] for token in log("token", "list", "--json").json}
    assert states == {"gw": None, "b": 3}


def test_choosing_the_log(vlog):
    vlog("init")
    other = vlog("init", "--log", "other").out
    url = vlog.serve().url
    assert vlog("key", "--url", url, "--log", "other").out == other
    assert vlog("key", "--url", f"{url}/logs/other/", env={"VLOG_LOG": "default"}).out == other
    assert "--log names" in vlog("key", "--url", f"{url}/logs/other", "--log", "default", status=2).err
    assert "not both" in vlog("key", "--url", url, "--dir", ".", status=2).err
    assert "token" in vlog("audit", "--url", url, status=4).err


def test_an_unset_shell_variable_is_refused(vlog):
    vlog("init")
    vlog.append(call())
    for option in ("--url", "--dir", "--log", "--hide"):
        assert "empty" in vlog("prove", "--seq", 1, option, "", status=2).err


def test_no_log_and_no_server(vlog):
    assert "vlog init" in vlog("audit", status=4).err
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "could not be reached" in vlog("checkpoint", "--url", url, status=4).err
