"""Races between spaces, versions that callers expect, and records."""

import warnings

import pytest

import vfs
from tests.races import before_commit
from vfs import Message
from vfs._files import commits, records
from vfs._files.session import Session
from vfs.agent_tools import Toolkit
from vfs.agent_tools._binding import Binding
from vfs.agent_tools.deepagents import VfsBackend
from vfs.errors import ConflictError, InvalidInputError, LimitError, TranscriptWarning


def workspace(url, **options):
    return vfs.connect(url, org="acme", agent="notes", user="dana", **options)


@pytest.fixture
def ws(any_url):
    ws = workspace(any_url, review=False)
    ws.fs.pipe({"/a": b"1\n", "/user/a": b"1\n"})
    return ws


def test_an_append_to_two_spaces_lands_once_in_each(ws):
    with before_commit(ws.store, lambda: ws.fs.pipe("/user/a", b"theirs\n"), scope="user"):
        ws.fs.pipe({"/a": b"2\n", "/user/a": b"2\n"}, mode="append")
    assert ws.fs.cat(["/a", "/user/a"]) == {"/a": b"1\n2\n", "/user/a": b"theirs\n2\n"}


def replace_both(ws):
    tools = Toolkit(ws, "c-1")
    for path in ("/a", "/user/a"):
        assert tools.call("edit", path=path, old="1", new="agent", reason="Told").ok


def test_a_revert_that_loses_a_race_in_its_second_space_finishes(ws):
    replace_both(ws)
    theirs = lambda: ws.fs.pipe("/user/a", b"x\ny\n", mode="append")  # noqa: E731
    with before_commit(ws.store, theirs, scope="user"):
        assert ws.revert("c-1") == ["/a", "/user/a"]
    assert ws.fs.cat(["/a", "/user/a"]) == {"/a": b"1\n", "/user/a": b"1\nx\ny\n"}


def test_a_revert_that_cannot_finish_says_what_it_saved(ws):
    replace_both(ws)
    with (
        before_commit(ws.store, lambda: ws.fs.pipe("/user/a", b"theirs\n"), scope="user"),
        pytest.raises(ConflictError, match="Only a part was saved: /a") as raised,
    ):
        ws.revert("c-1")
    assert raised.value.saved_paths == ["/a"]
    assert "othing was" not in str(raised.value)
    assert ws.fs.cat(["/a", "/user/a"]) == {"/a": b"1\n", "/user/a": b"theirs\n"}


def write_by_open(fs, version):
    with fs.open("/a", "wb", if_version=version) as file:
        file.write(b"mine")


CONDITIONAL = {
    "pipe_file": lambda fs, version: fs.pipe_file("/a", b"mine", if_version=version),
    "open": write_by_open,
    "rm": lambda fs, version: fs.rm("/a", if_version=version),
}


@pytest.mark.parametrize("call", CONDITIONAL.values(), ids=CONDITIONAL)
def test_if_version_refuses_a_file_that_changed_even_at_the_last_moment(ws, call):
    version = ws.fs.info("/a")["version"]
    with (
        before_commit(ws.store, lambda: ws.fs.pipe("/a", b"theirs")),
        pytest.raises(ConflictError, match=f"if_version is {version}"),
    ):
        call(ws.fs, version)
    assert ws.fs.cat("/a") == b"theirs"
    call(ws.fs, ws.fs.info("/a")["version"])
    assert ws.history("/a")[0].version == version + 2


def test_if_version_zero_only_creates(ws):
    ws.fs.pipe_file("/new", b"first", if_version=0)
    with pytest.raises(ConflictError):
        ws.fs.pipe_file("/new", b"second", if_version=0)
    assert ws.fs.cat("/new") == b"first"


@pytest.mark.parametrize("version", ["1", -1, True, 1.0])
def test_if_version_is_a_version(sqlite_url, version):
    with pytest.raises(InvalidInputError, match="if_version"):
        workspace(sqlite_url).fs.pipe_file("/a", b"", if_version=version)


def test_an_agents_put_does_not_overwrite_an_edit_made_after_its_get(ws, tmp_path):
    fs, local = Toolkit(ws, "c-1").fs, tmp_path / "a"
    fs.get("/a", str(local))
    ws.fs.pipe("/a", b"theirs")
    local.write_bytes(b"mine")
    with pytest.raises(ConflictError, match="changed after you read it"):
        fs.put(str(local), "/a")
    assert ws.fs.cat("/a") == b"theirs"
    fs.get("/a", str(tmp_path / "again"))
    fs.put(str(local), "/a")
    assert ws.fs.cat("/a") == b"mine"


def test_nor_does_an_upload_in_deepagents(ws):
    backend = VfsBackend(ws, conversation="c-1")
    backend.download_files(["/a"])
    ws.fs.pipe("/a", b"theirs")
    assert backend.upload_files([("/a", b"mine")])[0].error
    assert ws.fs.cat("/a") == b"theirs"
    backend.download_files(["/a"])
    assert not backend.upload_files([("/a", b"mine")])[0].error
    assert ws.fs.cat("/a") == b"mine"


def test_rejected_proposals_do_not_fill_a_quota(any_url):
    ws = workspace(any_url, limits=vfs.Limits(space_bytes=10_000))
    for number in range(25):
        assert Toolkit(ws).call("write", path=f"/{number}.md", content="x", reason="Told").ok
        ws.review.pending()[0].reject("No")
    ws.fs.pipe("/full", b"x" * 10_000)
    with pytest.raises(LimitError):
        ws.fs.pipe("/more", b"x")
    assert not Toolkit(ws).call("write", path="/more.md", content="x", reason="Told").ok


def test_the_host_hears_of_a_transcript_that_a_quota_dropped(any_url):
    ws, heard = workspace(any_url, limits=vfs.Limits(space_bytes=100)), []
    messages = [Message("user", "long " * 100)]
    with pytest.warns(TranscriptWarning, match="'c-1' was not recorded"):
        Binding(ws).record(Toolkit(ws, "c-1"), messages)
    with warnings.catch_warnings(action="error"):
        Binding(ws, on_unrecorded=lambda *news: heard.append(news)).record(
            Toolkit(ws, "c-1"), messages
        )
    assert [news[:2] for news in heard] == [("c-1", messages)]


def test_a_proposal_keeps_fields_that_this_release_does_not_know(any_url):
    ws = workspace(any_url)
    Toolkit(ws, "c-1").call("write", path="/a.md", content="text", reason="Told")
    mount = ws._settings.mounts.require("/")
    (record,) = records.load(mount, records.keys(mount, "#pending"))
    record.fields["risk"] = record.fields["author"]["team"] = record.fields["edits"][0]["mode"] = 7
    Session.of_space(mount).change(lambda draft: records.put(draft, mount, record))

    ws.review.pending()[0].approve()
    (kept,) = records.load(mount, records.keys(mount, "#decided"))
    fields = kept.fields
    assert fields["risk"] == fields["author"]["team"] == fields["edits"][0]["mode"] == 7
    assert ws.fs.cat("/a.md") == b"text"


@pytest.fixture
def local(sqlite_url):
    ws = workspace(sqlite_url, review=False)
    ws.fs.pipe({"/a": b"1\n", "/user/a": b"1\n"})
    return ws


def test_a_move_between_spaces_keeps_an_edit_made_between_its_halves(local):
    with (
        before_commit(local.store, lambda: local.fs.pipe("/user/a", b"theirs\n"), scope="user"),
        pytest.raises(ConflictError, match="none was removed") as raised,
    ):
        local.fs.mv("/user/a", "/b")
    assert raised.value.saved_paths == ["/b"]
    assert local.fs.cat(["/b", "/user/a"]) == {"/b": b"1\n", "/user/a": b"theirs\n"}


def test_a_retry_that_would_write_something_else_to_a_saved_space_stops(local):
    def plan(draft):
        both = draft.file("/user/a").content + b"mine\n"
        draft.put("/a", both), draft.put("/user/a", both)

    with (
        before_commit(local.store, lambda: local.fs.pipe("/user/a", b"theirs\n"), scope="user"),
        pytest.raises(ConflictError, match=r"Only a part was saved: /a.*Look at it"),
    ):
        local._session.change(plan)
    assert local.fs.cat(["/a", "/user/a"]) == {"/a": b"1\nmine\n", "/user/a": b"theirs\n"}


def test_a_write_that_runs_out_of_retries_is_a_conflict(local, monkeypatch):
    monkeypatch.setattr(commits, "_RETRY_SECONDS", -1)
    with (
        before_commit(local.store, lambda: local.fs.pipe("/a", b"theirs\n")),
        pytest.raises(ConflictError, match="kept happening") as raised,
    ):
        local.fs.pipe_file("/a", b"mine\n", "append")
    assert raised.value.path == "/a" and local.fs.cat("/a") == b"theirs\n"


def test_a_plan_that_sees_two_versions_of_a_file_starts_again(local):
    theirs = [b"theirs\n"]

    def plan(draft):
        size = draft.entry("/a", content=False).size
        if theirs:
            local.fs.pipe("/a", theirs.pop())
        draft.put("/a", draft.file("/a").content + b"%d\n" % size)

    local._session.change(plan)
    assert local.fs.cat("/a") == b"theirs\n7\n"


def test_a_plan_that_relied_on_a_missing_file_does_not_delete_it(local):
    local.fs.pipe("/d/old", b"old")
    theirs = [b"theirs"]

    def plan(draft):
        if draft.entry("/d/keep") is None:
            if theirs:
                local.fs.pipe("/d/keep", theirs.pop())
            draft.remove("/d", recursive=True)

    local._session.change(plan)
    assert local.fs.find("/d") == ["/d/keep", "/d/old"]
