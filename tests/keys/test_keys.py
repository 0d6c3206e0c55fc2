"""The key file, its rotation, and the origin that a key signs for."""

import re
import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
)

from tests.log.tamper import edit, fill, remove
from vlog.errors import EvidenceError, InputError
from vlog.keys.key_file import KeyFile, format_seed, parse_seed
from vlog.keys.signers import SeedSigner
from vlog.log.checked.tip import VerifiedTip, load_tip
from vlog.log.folder import create_log
from vlog.log.log import Log

ORIGIN = "example.com/log"
SEED, OTHER_SEED = bytes(range(32)), bytes(range(1, 33))
KEY = Ed25519PrivateKey.from_private_bytes(SEED)


def pem(key, form=PrivateFormat.PKCS8, password=None):
    return key.private_bytes(
        Encoding.PEM, form, BestAvailableEncryption(password) if password else NoEncryption()
    )


def seeds(log):
    return [
        parse_seed(block, log.folder)
        for block in re.findall(rb"(?s)-----BEGIN.*?END PRIVATE KEY-----", (log.folder / "key").read_bytes())
    ]


def append_to(folder):
    with Log(folder) as log:
        return fill(log, 1).checkpoint.size


def test_each_form_of_a_key_gives_its_seed(tmp_path):
    for data in (SEED, pem(KEY), pem(KEY, PrivateFormat.OpenSSH)):
        (tmp_path / "key").write_bytes(data)
        ring = KeyFile(tmp_path / "key", ORIGIN)
        assert list(ring.signers()) == list(ring.secrets()) == [str(SeedSigner(ORIGIN, SEED).vkey)]
        assert ring.secrets() is ring.secrets()


def test_a_key_is_forgotten_when_its_file_goes(tmp_path):
    (tmp_path / "key").write_bytes(SEED)
    ring = KeyFile(tmp_path / "key", ORIGIN)
    (tmp_path / "key").unlink()
    assert ring.signers() == ring.secrets() == {}


def test_what_is_no_usable_key_is_refused_with_the_cause(tmp_path):
    for data, cause in [
        (SEED[1:], "has 31 bytes"),
        (SEED + b"\n", "has 33 bytes"),
        (pem(KEY, password=b"x"), "passphrase"),
        (pem(KEY)[:60], "damaged"),
        (pem(X25519PrivateKey.generate()), "not Ed25519"),
    ]:
        with pytest.raises(InputError, match=cause):
            parse_seed(data, tmp_path)


def test_a_damaged_key_file_is_refused_on_opening(folder):
    (folder / "key.sealed").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"key\.sealed is not a private key"):
        Log(folder)


@pytest.mark.parametrize("change", [{"size": 3}, {"root": SEED}, {"last_event": 0}, {"mac": bytes(32)}])
def test_a_key_owns_only_the_very_head_that_it_made(log, change):
    log.create_token("gw", ["read"])
    with log.store.read() as snapshot:
        head, ring = snapshot.head(), log.history.ring.secrets()
        assert isinstance(load_tip(snapshot, head, ring, None), VerifiedTip)
        with pytest.raises(EvidenceError, match="head was altered"):
            load_tip(snapshot, head._replace(**change), ring, None)


def test_a_rotation_takes_two_steps_and_uses_no_key_twice(folder, log):
    [first], old = seeds(log), log.key()
    with pytest.raises(InputError, match="only one key"):
        log.retire_key()
    with pytest.raises(InputError, match="used that key"):
        log.rotate_key(first)
    assert log.rotate_key(SEED) == log.key() != old
    assert seeds(log) == [first, SEED]
    with pytest.raises(InputError, match="two keys are signing"):
        log.rotate_key(None)
    assert log.retire_key() == str(old)
    assert seeds(log) == [SEED]
    with pytest.raises(InputError, match="used that key"):
        log.rotate_key(first)


def test_a_rotation_leaves_its_head_synced_and_in_the_database(folder, log):
    log.rotate_key(None)
    signed = log.checkpoint().encode()
    assert edit(folder, "SELECT checkpoint FROM head") == [(signed,)]
    assert (folder / "checkpoint.synced").read_bytes() == signed


def test_retiring_destroys_what_a_crashed_rotation_left_and_logs_nothing(folder, log):
    [first] = seeds(log)
    (folder / "key").write_bytes(format_seed(first) + format_seed(SEED))
    (folder / ".key.draft").write_bytes(format_seed(SEED))
    assert log.retire_key() == str(SeedSigner(log.key().name, SEED).vkey)
    assert (seeds(log), log.checkpoint().size) == ([first], 0)
    assert not (folder / ".key.draft").exists()


def test_a_new_log_may_have_any_origin_but_that_of_another(folder, log):
    folder.with_name("empty").mkdir()
    create_log(folder.with_name("two"), ORIGIN)
    with pytest.raises(InputError, match="the log default has the origin"):
        create_log(folder.with_name("three"), log.key().name)


def test_an_origin_is_claimed_once_by_the_first_folder_that_signs(vlog, folder):
    assert not (vlog.directory / "origins").exists()
    append_to(folder)
    [claim] = (vlog.directory / "origins").iterdir()
    inode = claim.stat().st_ino
    append_to(folder)
    assert (claim.read_text(), claim.stat().st_ino) == ("default", inode)


def test_only_a_copy_is_reported_for_the_origin_that_a_log_has_claimed(folder):
    append_to(folder)
    with Log(shutil.copytree(folder, folder.with_name("copy"))) as copy, Log(folder) as log:
        assert log.checked_size() == 1
        with pytest.raises(InputError, match="the log default has the origin"):
            copy.checked_size()


def test_a_log_outside_a_data_folder_writes_nothing_around_it(tmp_path):
    create_log(folder := tmp_path / "some" / "log")
    assert append_to(folder) == 1
    assert not (tmp_path / "origins").exists()


@pytest.mark.parametrize("first", ["loses its key", "is another log"])
def test_a_copy_signs_only_once_the_first_folder_cannot(folder, first):
    append_to(folder)
    copy = shutil.copytree(folder, folder.with_name("copy"))
    with pytest.raises(InputError, match="the log default has the origin"):
        append_to(copy)
    if first == "loses its key":
        remove(folder, "key")
    else:
        shutil.rmtree(folder)
        create_log(folder)
    assert append_to(copy) == 2
