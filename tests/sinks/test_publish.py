from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.log.tamper import fill
from tests.sinks.copies import conflicting
from tests.support.processes import eventually
from tests.support.stores import stores
from tests.witness.parties import Witness, write_policy
from vlog.errors import EvidenceError, UnavailableError
from vlog.log.log import Log
from vlog.sinks.copies import open_copy
from vlog.sinks.publishing import publish
from vlog.tlog.tiles import Tile


def monitor(vlog, copy, vkey, *options):
    arguments = ("--url", copy.url, "--vkey", vkey, "--dir", "monitor", "--once", "--json", *options)
    [report] = vlog("monitor", *arguments).json
    return report["size"], report["new"]


def before_swap(copy, step):
    """A shelf that takes a step once its first tiles are written, and before the checkpoint is."""
    shelf, steps = open_copy(copy.place), [step]
    swap = shelf.swap_checkpoint

    def swap_late(old, new):
        if steps:
            steps.pop()()
        return swap(old, new)

    shelf.swap_checkpoint = swap_late
    return shelf


def fork(vlog):
    stores.copy(vlog.directory, vlog.cwd / "fork")
    return Log(vlog.at("fork").folder)


def test_a_monitor_follows_the_copy_alone(vlog, log, copy):
    vkey, shelf = str(log.key()), open_copy(copy.place)
    publish(log, log.checkpoint(), shelf)
    assert (copy.paths(), monitor(vlog, copy, vkey)) == ({"checkpoint"}, (0, 0))
    fill(log, 3, tool_result="private")
    publish(log, log.checkpoint(), shelf)
    assert monitor(vlog, copy, vkey) == (3, 3)
    fill(log, 520)
    vlog("key", "rotate")
    size = log.checkpoint().size
    assert vlog("publish", "--to", copy.place).out == f"Published {size} entries.\n"
    tiles = {f"tile/{level}/{n}" for level in ("0", "entries") for n in ("000", "001", f"002.p/{size - 512}")}
    assert copy.paths() == {"checkpoint", "v1/key", "tile/1/000.p/2", *tiles}
    assert not any(b"private" in copy.get(path).content for path in copy.paths())
    assert copy.get("checkpoint").content == log.checkpoint().encode()
    assert monitor(vlog, copy, vkey, "--follow-rotation") == (size, size - 3)


def test_tiles_come_first_and_the_checkpoint_never_goes_back(vlog, log, copy):
    fill(log, 2)
    first = publish(log, log.checkpoint(), open_copy(copy.place))
    fill(log, 1)

    def die():
        raise UnavailableError("cut short")

    with pytest.raises(UnavailableError):
        publish(log, log.checkpoint(), before_swap(copy, die))
    assert (copy.size(), {"tile/0/000.p/3", "tile/entries/000.p/3"} <= copy.paths()) == (2, True)
    assert publish(log, log.checkpoint(), open_copy(copy.place)).size == 3
    assert (publish(log, first, open_copy(copy.place)).size, copy.size()) == (3, 3)


def test_publishers_that_race_leave_the_largest_head(vlog, log, copy):
    heads = [fill(log, 70).checkpoint for _ in range(10)]
    shelf = open_copy(copy.place)
    for slow, quick in ((0, 1), (2, 3), (5, 4)):  # On an empty place; overtaken; and overtaking.
        late = before_swap(copy, lambda quick=quick: publish(log, heads[quick], shelf))
        assert publish(log, heads[slow], late).size == copy.size() == heads[max(slow, quick)].size
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda head: publish(log, head, shelf), heads[:5:-1]))
    assert monitor(vlog, copy, str(log.key())) == (700, 700)


def test_another_history_is_refused_even_in_a_race(vlog, log, copy):
    fill(log, 2)
    log.close()
    with fork(vlog) as forked:
        fill(log, 2)
        fill(forked, 2)
        shelf = open_copy(copy.place)

        def rival():
            with pytest.raises(EvidenceError, match=r"000\.p/4 is not this log's"):
                publish(forked, forked.checkpoint(), shelf)

        publish(log, log.checkpoint(), before_swap(copy, rival))
        fill(log, 2)
        publish(log, log.checkpoint(), shelf)
        paths = copy.paths()
        for more in (0, 2, 2):  # Behind the copy, level with it, and ahead.
            fill(forked, more) if more else None
            with pytest.raises(EvidenceError, match="does not extend the published head of 6"):
                publish(forked, forked.checkpoint(), shelf)
    assert "does not extend" in vlog.at("fork")("publish", "--to", copy.place, "--follow", status=1).err
    assert (copy.paths(), monitor(vlog, copy, str(log.key()))) == (paths, (6, 6))


def test_a_write_that_conflicts_is_tried_again_and_then_compared(log, bucket, s3_url, monkeypatch):
    direct, rivals = open_copy(bucket.place), {}
    monkeypatch.setattr("vlog.sinks.copies.CONFLICT_PAUSES", (0, 0))

    def conflicts(url):
        """Each rival of a path conflicts once. It writes its bytes or, if it has none, fails too."""
        path = url.partition("/some/log/")[2]
        if not rivals.get(path):
            return False
        if data := rivals[path].pop():
            direct.put(path, data)
        return True

    with conflicting(s3_url, conflicts) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        shelf, head = open_copy(bucket.place), fill(log, 1).checkpoint
        hashes, entries = log.tile(Tile(0, 0, 1)), log.tile(Tile(None, 0, 1))
        rivals |= {"tile/0/000.p/1": [hashes], "tile/entries/000.p/1": [None] * 2, "checkpoint": [None]}
        publish(log, head, shelf)
        assert not any(rivals.values())
        assert (bucket.size(), bucket.get("tile/entries/000.p/1").content) == (1, entries)

        rivals |= {"tile/0/000.p/2": [bytes(64)], "tile/0/000.p/3": [None] * 7}
        with pytest.raises(EvidenceError, match="is not this log's"):
            publish(log, fill(log, 1).checkpoint, shelf)
        with pytest.raises(UnavailableError, match="kept conflicting"):
            publish(log, fill(log, 1).checkpoint, shelf)
        assert bucket.size() == 1


def test_a_bucket_gets_cache_headers_and_its_errors_are_explained(vlog, log, bucket):
    fill(log, 1)
    publish(log, log.checkpoint(), open_copy(bucket.place))
    headers = {path: bucket.get(path).headers for path in bucket.paths()}
    tile = ("public, max-age=31536000, immutable", "application/octet-stream")
    assert {path: (found["Cache-Control"], found["Content-Type"]) for path, found in headers.items()} == {
        "checkpoint": ("no-cache", "text/plain; charset=utf-8"),
        "tile/0/000.p/1": tile,
        "tile/entries/000.p/1": tile,
    }
    assert "NoSuchBucket" in vlog("publish", "--to", "s3://absent", status=4).err


def test_bad_places(vlog, log, folder):
    for place in ("s3://", "ftp://127.0.0.1/log"):
        assert "s3://BUCKET/PREFIX" in vlog("publish", "--to", place, status=2).err
    for place in (vlog.folder, vlog.directory):
        assert "holds a signing key" in vlog("publish", "--to", place, status=2).err
    (vlog.cwd / "checkpoint").write_text("something else")
    assert "not a published head" in vlog("publish", "--to", ".", status=2).err
    assert "no witnesses" in vlog("publish", "--to", folder.place, "--witnessed", status=2).err
    vlog("publish", "--to", folder.place)
    vlog("init", "--log", "other")
    assert "its own" in vlog("publish", "--to", folder.place, "--log", "other", status=2).err


def test_following_a_server_through_its_restart(vlog, log, copy):
    fill(log, 1)
    server = vlog.serve()
    follower = vlog.start(
        "publish", "--to", copy.place, "--url", server.url, "--follow", "--interval", "100ms", "--json"
    )
    eventually(lambda: copy.size() == 1)
    server.stop()
    eventually(lambda: "trying again" in follower.err)
    fill(log, 300)
    server = vlog.serve(listen=server.url.removeprefix("http://"))
    eventually(lambda: follower.out.count("\n") == 2)
    assert (follower.stop(), server.stop()) == (0, 0)
    assert follower.json == [{"origin": log.key().name, "size": size} for size in (1, 301)]
    assert monitor(vlog, copy, str(log.key())) == (301, 301)


def test_only_the_witnessed_head_is_published(vlog, log, folder):
    fill(log, 2)
    witness = Witness(vlog, "w1", str(log.key())).serve()
    policy = write_policy(vlog.cwd / "policy", log.key(), [witness.line()])
    server = vlog.serve("--policy", policy)
    follower = vlog.start(
        "publish", "--to", folder.place, "--url", server.url, "--witnessed", "--follow", "--interval", "100ms"
    )
    eventually(lambda: folder.size() == 3)
    assert (follower.stop(), server.stop()) == (0, 0)
    fill(log, 5)
    assert vlog("publish", "--to", folder.place, "--witnessed").out == "Published 3 entries.\n"
    assert "\n— w1 " in folder.get("checkpoint").content.decode()
    watched = vlog("monitor", "--url", folder.url, "--policy", policy, "--dir", "monitor", "--once")
    assert "Witness w1 agrees, at 3 entries" in watched.out
