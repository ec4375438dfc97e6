import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

import vfs
from tests.backends.minimal_store import MinimalStore
from tests.races import before_commit
from vfs._files import org_quota
from vfs.errors import CommitOutcomeUnknownError, LimitError
from vfs.testing._base import agent


@pytest.fixture(params=["sqlite", "postgres", "s3", "minimal"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(org_quota, "_FRESH_SECONDS", 3600)  # so that no test depends on time
    if request.param == "minimal":
        return MinimalStore(tmp_path / "minimal.db")
    return vfs.admin(request.getfixturevalue(f"{request.param}_url")).store


def limited(store, **options):
    defaults = {"org": "acme", "user": "dana", "review": False}
    return vfs.connect(store, limits=vfs.Limits(org_bytes=1000), **{**defaults, **options})


def assert_room(ws, size):
    with pytest.raises(LimitError, match=r"to 1,001 bytes.*vfs gc --history"):
        ws.fs.pipe("/probe", b"p" * (size + 1))


def test_history_transcripts_and_scratch_count_across_agents_but_not_other_orgs(store):
    vfs.admin(store).set_policy("acme", None, {"limits": {"org_bytes": 1000}})
    ws = vfs.connect(store, org="acme", user="dana", review=False)
    limited(store, org="other").fs.pipe("/a", b"x" * 1000)
    ws.fs.pipe("/a", b"a" * 100)
    ws.fs.pipe("/a", b"b" * 100)
    ws.fs.pipe("/a", b"c" * 10, mode="append")
    limited(store, agent="second", user="erin").fs.pipe("/user/a", b"d" * 50)
    for letter in "ef":
        agent(ws).write("/scratch/a", letter * 40, None)
    ws.conversations.append("c-1", "user", "Hello")
    room = 700 - ws.fs.du("/conversations")
    assert_room(ws, room)
    ws.fs.pipe("/full", b"x" * room)
    for write in (
        lambda: agent(ws).write("/b", "x", None),
        lambda: agent(ws).write("/scratch/b", "x", None),
        lambda: ws.conversations.append("c-1", "user", "More"),
    ):
        with pytest.raises(LimitError):
            write()
    vfs.admin(store).set_policy("acme", None, {"limits": {"org_bytes": 1001}})
    ws.fs.pipe("/b", b"x")


def test_freeing_works_past_the_limit_and_counts_at_once(store):
    ws, admin = limited(store), vfs.admin(store)
    agent(limited(store, review=True)).write("/proposed", "p", None)
    agent(ws).write("/scratch/a", "s" * 100, None)
    unlimited = vfs.connect(store, org="acme", user="dana")
    unlimited.fs.pipe({"/a": b"a" * 300, "/b": b"b" * 210, "/c": b"c" * 900, "/user/d": b"d" * 99})
    with pytest.raises(LimitError, match="2,609"):
        ws.fs.pipe("/probe", b"p" * 1000)
    ws.review.pending()[0].reject("Full")
    ws.fs.rm("/a")
    ws.erase("/c")
    assert_room(ws, 291)
    ws.redact("/b", "b" * 210)
    assert_room(ws, 491)
    admin.gc(history=timedelta(0))
    assert_room(ws, 791)
    admin.gc(scratch=timedelta(0))
    assert_room(ws, 891)
    admin.purge("acme", user="dana")
    ws.fs.pipe("/e", b"e" * 990)
    assert_room(ws, 0)


def test_a_space_that_was_purged_and_written_again_is_counted_afresh(store):
    ws = limited(store)
    ws.fs.pipe("/user/a", b"a" * 900)
    assert_room(ws, 100)
    vfs.admin(store).purge("acme", user="dana")
    for name in "ab":
        ws.fs.pipe(f"/user/{name}", b"x")
    assert_room(ws, 998)


def test_a_proposal_is_checked_when_it_is_made_and_when_it_is_approved(store):
    vfs.admin(store).set_policy("acme", None, {"limits": {"org_bytes": 1000}})
    ws = vfs.connect(store, org="acme")
    with pytest.raises(LimitError):
        agent(ws).write("/a", "a" * 1001, None)
    ws.fs.pipe("/a", b"a" * 599 + b"\n")
    agent(ws).append("/a", "b" * 299 + "\n", None)
    ws.fs.pipe("/b", b"b" * 101)
    [proposal] = vfs.admin(store).pending()
    with pytest.raises(LimitError):
        proposal.approve()
    ws.erase("/b")
    assert proposal.approve().status == "approved"


def test_a_change_to_two_spaces_is_refused_whole(store):
    ws = limited(store)
    with pytest.raises(LimitError):
        ws.fs.pipe({"/a": b"a" * 600, "/user/a": b"a" * 600})
    assert store.spaces("acme") == []


def test_threads_cannot_overshoot(store):
    ws = limited(store)
    with before_commit(store, lambda: assert_room(ws, 400)):
        ws.fs.pipe("/user/a", b"a" * 600)
    ws.fs.pipe("/b", b"b" * 400)


def test_a_lost_race_gives_its_room_back(store):
    ws = limited(store)
    with before_commit(store, lambda: ws.fs.pipe("/a", b"b" * 100)):
        ws.fs.pipe("/a", b"a" * 600)
    assert_room(ws, 300)


def test_each_process_can_take_the_room_that_it_last_saw_and_no_more(store, monkeypatch):
    ws, processes = limited(store), [{}, {}]

    def write(process, path, size):
        monkeypatch.setattr(org_quota, "_tallies", processes[process])
        ws.fs.pipe(path, b"x" * size)

    write(0, "/a", 400)
    write(1, "/b", 600)
    write(0, "/c", 600)
    for process in (0, 1):
        with pytest.raises(LimitError, match="1,601"):
            write(process, "/d", 1)


def test_writes_ask_nothing_until_the_count_is_old_and_then_only_for_news(store, monkeypatch):
    ws, asked = limited(store), []
    ws.fs.pipe({"/a": b"a", "/user/a": b"a"})
    assert_room(ws, 998)
    for name in ("spaces", "added_bytes"):
        real = getattr(store, name)
        monkeypatch.setattr(store, name, lambda *given, f=real: asked.append(given) or f(*given))
    ws.fs.pipe("/b", b"b")
    vfs.connect(store, org="acme").fs.pipe("/c", b"c" * 997)
    assert asked == []
    org_quota._tallies[store]["acme"]._fresh_until = 0
    assert_room(ws, 0)
    assert asked == [("acme",), (vfs.Space.of_agent("acme", "default"), 1, 3)]


def test_what_sql_wrote_counts(sqlite_url, tmp_path):

    ws = limited(sqlite_url)
    ws.fs.pipe("/a", b"a" * 100)
    with closing(sqlite3.connect(tmp_path / "memory.db")) as database, database:
        database.execute("UPDATE vfs_files SET text = ? WHERE path = '/a'", ["b" * 850])
    with pytest.raises(LimitError, match="1,951"):
        ws.fs.pipe("/b", b"b" * 1001)


def test_a_commit_that_landed_without_an_answer_counts(sqlite_url, monkeypatch):
    def unanswered(*arguments):
        commit(*arguments)
        raise CommitOutcomeUnknownError("No answer.")

    monkeypatch.setattr(org_quota, "_FRESH_SECONDS", 3600)
    ws = limited(sqlite_url)
    commit = ws.store.commit
    with monkeypatch.context() as patch, pytest.raises(CommitOutcomeUnknownError):
        patch.setattr(ws.store, "commit", unanswered)
        ws.fs.pipe("/a", b"a" * 600)
    assert_room(ws, 400)
