"""No fault loses or doubles a commit, or leaves erased text behind."""

import errno
import itertools
import secrets
import tempfile
from datetime import timedelta

import pytest

import vfs
from tests.backends.s3_faults import Crash, fail, land_then, machine, pause_for, status, timeout
from tests.variants import IS_EVERY_VARIANT
from vfs import errors
from vfs.agent_tools import Toolkit
from vfs.backends._s3 import checkpoints, log, probe

PUT_SLOT, GET_SLOT = "put_object .*/log/", "get_object .*/log/"
KEY = "sk-live-77aa"


@pytest.fixture
def new(minio, s3_url):
    return lambda **options: machine(minio, s3_url, **options)


@pytest.fixture
def short_checkpoints(monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SLOTS", 2)


def append(ws, text, path="/a"):
    ws.fs.pipe_file(path, text.encode(), "append")


def is_stored(minio, url, text):
    return any(text.encode() in body for body in minio.objects(url).values())


@pytest.mark.parametrize(
    "faults",
    [
        [land_then(timeout())],
        [land_then(status(500, "InternalError"))],
        [fail(timeout())],
        [fail(status(409, "ConditionalRequestConflict"))] * 2,
        [fail(status(503, "SlowDown"))] * 2,
        [fail(timeout()), land_then(status(403, "AccessDenied"))],
    ],
    ids=["answer lost", "500 after landing", "request lost", "409", "503", "403 after a timeout"],
)
def test_a_troubled_commit_lands_once(new, faults):
    ws, client = new()
    append(ws, "1")
    client.on(PUT_SLOT, *faults)
    append(ws, "2")
    assert client.is_spent and new()[0].fs.cat("/a") == b"12"


def test_a_put_that_lands_after_the_read_back_found_nothing(new):
    ws, client = new()
    append(ws, "1")
    late = []
    client.on(
        PUT_SLOT,
        lambda send: (late.append(send), fail(timeout())(send)),
        pause_for(lambda: late[0]()),
    )
    append(ws, "2")
    assert client.is_spent and new()[0].fs.cat("/a") == b"12"


def test_a_failed_read_back_is_tried_again(new):
    ws, client = new()
    append(ws, "1")

    def lose_the_answer(send):
        client.on(GET_SLOT, *[fail(status(503, "SlowDown"))] * 5)
        land_then(timeout())(send)

    client.on(PUT_SLOT, lose_the_answer)
    append(ws, "2")
    assert client.is_spent and new()[0].fs.cat("/a") == b"12"


@pytest.mark.parametrize("lands", [False, True])
def test_an_unknown_outcome_is_final_at_the_next_look(new, lands):
    ws, client = new()
    append(ws, "1")
    late = []
    client.on(PUT_SLOT, lambda send: (late.append(send), fail(timeout())(send)))
    client.on(PUT_SLOT, *[fail(status(403, "AccessDenied"))] * 99)
    with pytest.raises(errors.CommitOutcomeUnknownError):
        append(ws, "2")
    client._faults.clear()
    if lands:
        late[0]()
    assert ws.fs.cat("/a") == (b"12" if lands else b"1")
    with pytest.raises(Exception, match="PreconditionFailed"):
        late[0]()


def test_a_failed_probe_is_an_error_and_never_an_old_answer(new):
    ws, client = new()
    append(ws, "1")
    client.on("get_object|list_objects", *[fail(status(403, "AccessDenied"))] * 2)
    with pytest.raises(errors.StoreError, match="ListBucket"):
        ws.fs.exists("/a")


@pytest.mark.parametrize("rivals_path", ["/a", "/b"])
def test_a_lost_race(new, rivals_path):
    (ws, client), (rival, _) = new(), new()
    append(ws, "1")
    client.on(PUT_SLOT, pause_for(lambda: append(rival, "r", rivals_path)))
    append(ws, "2")
    expected = {"/a": b"1r2"} if rivals_path == "/a" else {"/a": b"12", "/b": b"r"}
    assert rival.fs.cat(rival.fs.find("/")) == expected


def test_approval_racing_rejection(new):
    (ws, client), (rival, _) = new(review=True), new()
    proposal = Toolkit(ws).call("write", path="/a", content="x").proposal_id
    client.on(PUT_SLOT, pause_for(lambda: rival.review.reject(proposal)))
    with pytest.raises(errors.ProposalClosedError):
        ws.review.approve(proposal)
    assert not rival.fs.exists("/a")


OPERATIONS = {
    "commit and checkpoint": lambda ws: append(ws, "4"),
    "redact": lambda ws: ws.redact("/a", KEY),
    "purge": lambda ws: vfs.admin(ws.store).purge("default"),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_crash_after_any_request(minio, s3_url, short_checkpoints, monkeypatch, name):
    monkeypatch.setattr(probe, "_RACERS", 1)  # for each of many new stores
    before = f"{KEY}23".encode()
    after = {"redact": b"(redacted)23", "purge": None}.get(name, before + b"4")
    # An erasure makes dozens of requests, each of which needs a new store.
    step = 4 if name in ("redact", "purge") and not IS_EVERY_VARIANT else 1
    for requests in itertools.count(step=step):
        url = minio.url(secrets.token_hex(6))
        ws, client = machine(minio, url)
        for text in (KEY, "2", "3"):
            append(ws, text)
        client.crash_after = len(client.requests) + requests
        try:
            OPERATIONS[name](ws)
            crashed = False
        except Crash:
            crashed = True
        other = machine(minio, url)[0]
        found = other.fs.cat(["/a"], on_error="omit").get("/a")
        assert found == after or (crashed and found == before)
        if name in ("redact", "purge"):
            OPERATIONS[name](other)
            assert not is_stored(minio, url, KEY)
        assert vfs.admin(other.store).verify() == []
        if not crashed:
            break
    assert requests > 4


def test_a_writer_paused_across_a_redaction_does_not_bring_the_text_back(new, minio, s3_url):
    (ws, client), (eraser, _) = new(), new()
    append(ws, f"{KEY} old")
    client.on(PUT_SLOT, pause_for(lambda: eraser.redact("/", KEY)))
    assert Toolkit(ws).call("edit", path="/a", old="old", new="new").ok
    assert eraser.fs.cat("/a") == b"(redacted) new" and not is_stored(minio, s3_url, KEY)


def test_a_writer_paused_across_a_purge_does_not_bring_the_file_back(new, minio, s3_url):
    (ws, client), (eraser, _) = new(), new()
    append(ws, f"{KEY} old")
    client.on(PUT_SLOT, pause_for(lambda: vfs.admin(eraser.store).purge("default")))
    assert not Toolkit(ws).call("edit", path="/a", old="old", new="new").ok
    assert not is_stored(minio, s3_url, KEY)


@pytest.mark.parametrize("is_pruned", [False, True])
def test_the_feed_tells_of_a_purge_that_was_cut_short_only_once_it_is_done(new, is_pruned):
    (ws, _), (eraser, client) = new(), new()
    append(ws, "1"), append(ws, "2")
    if is_pruned:
        vfs.admin(ws.store).gc(history=timedelta(0))
    cursor = ws.changes().cursor
    append(ws, "3"), append(ws, "4")
    client.on("put_object .*/purged/", land_then(Crash()))
    with pytest.raises(Crash):
        vfs.admin(eraser.store).purge("default")

    page = ws.changes(cursor, limit=1)
    assert [(event.type, event.version) for event in page.events] == [("commit", 3)]
    vfs.admin(ws.store).purge("default")
    assert [event.type for event in ws.changes(page.cursor).events] == ["erasure"]


@pytest.mark.parametrize("request_", ["put_object .*/packs/", "put_object .*/checkpoint"])
@pytest.mark.parametrize("name", ["redact", "purge"])
def test_a_checkpointer_paused_across_an_erasure(
    new, minio, s3_url, short_checkpoints, request_, name
):
    (ws, client), (eraser, _) = new(), new()
    append(ws, KEY)
    client.on(request_, pause_for(lambda: OPERATIONS[name](eraser)))
    append(ws, "2")
    assert client.is_spent and not is_stored(minio, s3_url, KEY)
    assert new()[0].fs.find("/") == (["/a"] if name == "redact" else [])


def test_a_read_back_that_finds_a_stub(new):
    (ws, client), (eraser, _) = new(), new()
    append(ws, KEY)
    client.on(PUT_SLOT, lambda send: (send(), eraser.redact("/", KEY), fail(timeout())(send)))
    append(ws, "2")
    assert ws.fs.cat("/a") == b"(redacted)2"


def test_a_lagging_replica_meets_stubs(new):
    (lagging, _), (ws, _) = new(), new()
    append(lagging, KEY)
    append(ws, "2"), ws.redact("/", KEY), append(ws, "3")
    assert lagging.fs.cat("/a") == b"(redacted)23"
    assert lagging.fs.cat_file("/a", version=1) == b"(redacted)"


def test_an_erasure_wins_against_a_busy_writer(new):
    (ws, client), (rival, _) = new(), new()
    append(ws, KEY)
    client.on("put_object .*/packs/", pause_for(lambda: append(rival, "r")))
    ws.redact("/a", KEY)
    assert rival.fs.cat("/a") == b"(redacted)r"


def test_a_pack_deleted_as_it_is_read(new, short_checkpoints):
    (ws, _), (reader, client) = new(), new()
    append(ws, "1"), append(ws, "2")
    client.on("get_object .*/packs/", pause_for(lambda: (append(ws, "3"), append(ws, "4"))))
    assert reader.fs.cat("/a") == b"1234" and client.is_spent


@pytest.mark.parametrize(
    ("ending", "is_fatal"), [("/003", True), ("checkpoint", False), ("packs", False)]
)
def test_a_corrupt_object(new, minio, s3_url, short_checkpoints, ending, is_fatal):
    ws = new()[0]
    for text in "123":
        append(ws, text)
    (key,) = (key for key, _ in minio.objects(s3_url) if ending in key)
    body = minio.client.get_object(Bucket=minio.bucket, Key=key)["Body"].read()
    minio.client.put_object(Bucket=minio.bucket, Key=key, Body=body[:-6] + bytes(6))
    if is_fatal:
        with pytest.raises(errors.StoreError, match="damaged"):
            new()[0].fs.cat("/a")
    else:
        assert new()[0].fs.cat("/a") == b"123"
    assert "damaged" in vfs.admin(ws.store).verify()[0].problem


@pytest.mark.parametrize("rewritten", [0, 2, 5])
def test_an_emptied_and_recreated_bucket(new, minio, s3_url, monkeypatch, rewritten):
    monkeypatch.setattr(log, "TRUST_SECONDS", 0)
    ws = new()[0]
    append(ws, "old"), append(ws, "old")
    for key, _ in minio.objects(s3_url):
        minio.client.delete_object(Bucket=minio.bucket, Key=key)
    other = new()[0]
    for _ in range(rewritten):
        append(other, "n", "/b")
    append(ws, "!", "/b")
    for each in (ws, new()[0]):
        assert each.fs.cat(each.fs.find("/")) == {"/b": b"n" * rewritten + b"!"}


@pytest.mark.parametrize(
    ("ignored", "key", "said"),
    [
        ("IfNoneMatch", "", "If-None-Match"),
        ("IfMatch", "", "If-Match"),
        ("IfNoneMatch", ".*r$", "If-None-Match under concurrency"),
    ],
)
def test_a_server_that_ignores_conditions_is_refused(new, minio, s3_url, ignored, key, said):
    ws, client = new()
    client.on(f"put_object .*/probes/{key}", *[lambda send: send(**{ignored: None})] * 20)
    with pytest.raises(errors.ConfigurationError, match=rf"\({said}\)"):
        append(ws, "1")
    assert minio.objects(s3_url) == {}


@pytest.mark.parametrize("slot", [1, 3, 7])
def test_a_missing_slot_is_never_taken_for_the_end(new, minio, s3_url, slot):
    ws = new(org="acme")[0]
    for _ in range(9):
        append(ws, "x")
    append(new(org="other")[0], "x")
    minio.client.delete_object(Bucket=minio.bucket, Key=min(
        key for key, _ in minio.objects(s3_url) if key.endswith(f"/00{slot}") and vfs.Space.of_agent("acme", "default").digest() in key
    ))  # fmt: skip
    cold = new(org="acme")[0]
    for _ in range(2):
        with pytest.raises(errors.StoreError, match="missing"):
            append(cold, "y")
    if slot > 1:
        assert vfs.admin(cold.store).agents("other") == ["default"]


def test_a_full_local_disk_is_a_stores_error_and_never_hides_a_commit(
    new, short_checkpoints, monkeypatch
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    ws, _ = new()
    for text in "123":
        append(ws, text)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "new_pack", full)
        append(ws, "4")  # which is saved before its checkpoint fails
    for text in "5678":
        append(ws, text)
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", full)
        with pytest.raises(errors.StoreError, match="this machine's disk"):
            new()[0].fs.cat("/a")
    assert new()[0].fs.cat("/a") == b"12345678"
