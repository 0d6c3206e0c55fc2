from contextlib import nullcontext

import pytest

from tests.support.signing import sign_checkpoint
from tests.tlog.reference import ML_DSA_WITNESS, WITNESS, Key, b64, head_text, mth
from vlog.errors import EvidenceError, InputError, LimitError, TrustError
from vlog.keys.signers import SeedSigner
from vlog.tlog.checkpoint import check_signed, other_key_notice, parse_checkpoint
from vlog.tlog.note import parse_note, parse_vkey
from vlog.tlog.proof import parse_proof
from vlog.tlog.tiles import Tile, format_bundle, parse_bundle, parse_tile_path, tile_hashes, tiles_between
from vlog.tlog.tree import Tree
from vlog.tlog.witnessing import parse_add_checkpoint

KEY = Key("log.example")
ROOT = bytes(32)
TEXT = head_text((KEY.name, 7, ROOT))
CHECKPOINT = f"{TEXT}\n{KEY.sign(TEXT)}".encode()
HASH_LINE = f"{b64(ROOT)}\n".encode()
PROOF = f"c2sp.org/tlog-proof@v1\nextra aGk=\nindex 3\n{b64(ROOT)}\n\n".encode() + CHECKPOINT


def test_signing_matches_the_reference():
    signer = SeedSigner(KEY.name, KEY.seed)
    assert str(signer.vkey) == KEY.vkey
    assert sign_checkpoint(7, ROOT, [signer]).encode() == CHECKPOINT


def test_a_note_is_split_at_its_last_empty_line():
    assert parse_note(f"a\n\nb\n\n{KEY.sign('')}".encode()).text == "a\n\nb\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf" + CHECKPOINT, "byte-order mark"),
        (CHECKPOINT.replace(b"\n", b"\r\n"), "CRLF"),
        (CHECKPOINT[:-1], "final line end"),
        (CHECKPOINT + b"\n", "ends with an empty line"),
        (b"\xff" + CHECKPOINT, "not UTF-8"),
        (b"\t" + CHECKPOINT, "control character"),
        (TEXT.encode(), "no signature"),
        (CHECKPOINT.replace("\N{EM DASH}".encode(), b"-"), "em dash"),
        (CHECKPOINT[:-1] + b" more\n", "a space apart"),
        (CHECKPOINT + "\N{EM DASH} a AAAAAA==\n".encode(), "too short"),
        (CHECKPOINT + "\N{EM DASH} a+b AAAAAAAA\n".encode(), "key name"),
        (CHECKPOINT + KEY.sign(TEXT).encode() * 100, "more than 100"),
        (CHECKPOINT.replace(b"\n7\n", b"\n"), "three non-empty"),
        (CHECKPOINT.replace(b"AAA=\n", b"AAB=\n"), "canonical"),
        (CHECKPOINT.replace(b"AAA=\n", b"AAAA\n"), "33 bytes"),
        *[
            (CHECKPOINT.replace(b"\n7\n", f"\n{size}\n".encode()), "plain decimal")
            for size in ("07", "+7", "-7", "7 ", "1_0", "\u0667", 2**63)
        ],
    ],
)
def test_a_malformed_checkpoint_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_checkpoint(data)


def test_size_limits():
    note = CHECKPOINT.rjust(2**20, b"a")
    assert parse_note(note).encode() == note
    with pytest.raises(LimitError):
        parse_note(b"a" + note)
    proof = PROOF.replace(b"aGk=", b"A" * (2**24 - 1000))
    for spare in (0, 1):
        padded = proof.replace(b"\n\nlog", b"\n\n" + b"a" * (2**24 + spare - len(proof)) + b"log")
        with pytest.raises(LimitError) if spare else nullcontext():
            assert parse_proof(padded).leaf_index == 3
    assert len(parse_proof(PROOF.replace(b"index 3\n", b"index 3\n" + HASH_LINE * 62)).hashes) == 63
    assert parse_note(CHECKPOINT + "\N{EM DASH} a AAAAAAA=\n".encode()).signatures[1].value == b"\0"


def test_only_a_log_key_of_the_origin_counts():
    """A witness's key is Ed25519 too, and could make a signature of the same form."""
    for key in (Key(KEY.name, WITNESS), Key("other.example")):
        with pytest.raises(TrustError, match=f"but the key given is for {key.name}"):
            check_signed(parse_checkpoint(f"{TEXT}\n{key.sign(TEXT)}".encode()), [parse_vkey(key.vkey)])


def test_a_rotation_is_suggested_only_where_one_can_have_happened():
    new, ml_dsa = Key(KEY.name, secret="new"), Key(KEY.name, ML_DSA_WITNESS)

    def notice(signers, *trusted):
        head = parse_checkpoint(f"{TEXT}\n{''.join(key.sign(TEXT) for key in signers)}".encode())
        return other_key_notice(head, [parse_vkey(key.vkey) for key in trusted])

    assert new.id.hex() in notice([KEY, new, Key("witness")], KEY, ml_dsa)
    assert [notice([KEY, new], new), notice([new], ml_dsa), notice([Key("witness")], KEY)] == [None] * 3


def test_no_changed_byte_leaves_a_checkpoint_valid():
    keys = [parse_vkey(KEY.vkey)]
    assert check_signed(parse_checkpoint(CHECKPOINT), keys) == keys
    for place, byte in enumerate(CHECKPOINT):
        changed = CHECKPOINT[:place] + bytes([byte ^ 1]) + CHECKPOINT[place + 1 :]
        with pytest.raises((InputError, EvidenceError, TrustError)):
            check_signed(parse_checkpoint(changed), keys)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("log.example", "form"),
        ("x" + KEY.vkey, "key ID"),
        ("a b" + KEY.vkey, "name"),
        (KEY.vkey[:-4], "length"),
        (KEY.vkey + "AAAA", "length"),
        ("a+00000000+", "type"),
        ("a+00000000+" + b64(b"\x02" + bytes(32)), "type"),
    ],
)
def test_a_malformed_vkey_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_vkey(text)


@pytest.mark.parametrize(("data", "extra"), [(PROOF, b"hi"), (PROOF.replace(b"extra aGk=\n", b""), None)])
def test_a_proof_is_written_as_it_was_read(data, extra):
    proof = parse_proof(data)
    assert (proof.extra, proof.leaf_index, proof.hashes, proof.encode()) == (extra, 3, [ROOT], data)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"@v1", b"@v2", "Upgrade"),
        (b"c2sp", b"C2SP", "not a tlog-proof"),
        (b"@v1", b"@vx", "not a tlog-proof"),
        (b"c2sp.org/tlog-proof@v1", b"2", "not a tlog-proof"),
        (b"@v1\n", b"@v1\n\n", "no index"),
        (b"aGk=", b"aGk", "base64"),
        (b"index 3\n", b"", "no index"),
        (b"index 3", b"index 03", "plain decimal"),
        (b"index 3\n", b"index 3\n" + HASH_LINE * 63, "more than 63"),
    ],
)
def test_a_malformed_proof_is_refused(old, new, cause):
    with pytest.raises(InputError, match=cause):
        parse_proof(PROOF.replace(old, new))


@pytest.mark.parametrize(
    ("path", "tile", "first_size"),
    [
        ("tile/0/000", Tile(0, 0), 256),
        ("tile/1/002.p/1", Tile(1, 2, 1), 513 * 256),
        ("tile/0/x001/x234/067", Tile(0, 1234067), 1234068 * 256),
        ("tile/entries/x001/000.p/255", Tile(None, 1000, 255), 256255),
    ],
)
def test_tile_paths(path, tile, first_size):
    assert (parse_tile_path(path), tile.path()) == (tile, path)
    assert tile.exists_in(first_size)
    assert not tile.exists_in(first_size - 1)


@pytest.mark.parametrize(
    "path",
    [
        *("0/0", "00/000", "64/000", "0/x000/001", "0/001/002", "0/x001", "0/000/", "0/000\n", "data/000"),
        *("0/000.p/0", "0/000.p/01", "0/000.p/256", "0/000.p/300", "0/../000"),
    ],
)
def test_a_tile_has_one_path(path):
    with pytest.raises(InputError):
        parse_tile_path(f"tile/{path}")


def test_a_tree_s_new_tiles():
    assert list(tiles_between(255, 513)) == [Tile(0, 0), Tile(0, 1), Tile(0, 2, 1), Tile(1, 0, 2)]
    assert list(tiles_between(300, 301)) == [Tile(0, 1, 45)]
    assert list(tiles_between(301, 301)) == []
    leaves = (b"same",) * 256
    tree = Tree(256, mth(leaves), lambda level, _, width: [mth(leaves[: 256**level])] * width, 8)
    assert tile_hashes(tree, Tile(1, 0, 1)) == [mth(leaves)]
    assert tile_hashes(tree, Tile(None, 0, 2)) == [mth(leaves[:1])] * 2


def test_a_request_to_a_witness_starts_with_the_old_size():
    request = b"old 3\n" + HASH_LINE + b"\n" + CHECKPOINT
    assert parse_add_checkpoint(request).encode() == request
    with pytest.raises(InputError, match="old SIZE"):
        parse_add_checkpoint(request.removeprefix(b"old "))


def test_bundles():
    assert format_bundle([b"", b"ab"]) == b"\0\0\0\2ab"
    assert parse_bundle(bytes(512)) == [b""] * 256
    for data in (b"\0", b"\0\2a", bytes(514)):
        with pytest.raises(InputError):
            parse_bundle(data)
