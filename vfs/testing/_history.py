"""Every change can be traced and undone."""

from datetime import UTC, datetime, timedelta

import pytest

import vfs
from vfs import errors
from vfs.testing._base import Connect, Fixtures, agent, contents, files


class HistoryTests(Fixtures):
    def test_a_version_says_who_why_where_and_when(self, ws: vfs.Workspace) -> None:
        began = datetime.now(UTC)
        ws.fs.pipe("/a", b"one\n", reason="First")
        ws.fs.pipe("/other", b"")
        agent(ws, "c-7").edit("/a", "one", "two", False, "Asked for")
        assert [(v.version, v.actor, v.reason, v.conversation) for v in ws.history("/a")] == [
            (3, "agent:notes", "Asked for", "c-7"),
            (1, "dana", "First", None),
        ]
        assert began <= ws.history("/a")[0].at == ws.fs.modified("/a") <= datetime.now(UTC)

    def test_every_version_can_be_read(self, ws: vfs.Workspace) -> None:
        versions = [b"", b"a", b"ab", b"ab\0c", b"a", b"", b"z", b"zz"]
        for content in versions:
            ws.fs.pipe("/a", content)
        assert contents(ws, "/a") == versions
        ws.fs.rm("/a")
        assert contents(ws, "/a") == versions

    def test_history_survives_moves_and_deletion(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe("/d/a", b"1")
        ws.fs.pipe("/d/a", b"2")
        ws.fs.mv("/d", "/e", recursive=True)
        ws.fs.pipe("/d/a", b"a stranger")
        ws.fs.rm("/e/a")
        assert [(v.path, v.action) for v in ws.history("/e/a")] == [
            ("/e/a", "delete"),
            ("/e/a", "move"),
            ("/d/a", "update"),
            ("/d/a", "create"),
        ]
        ws.restore("/e/a", 1)
        assert files(ws) == {"/d/a": b"a stranger", "/e/a": b"1"}

    def test_blame_follows_edits_appends_and_moves(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe("/a", b"one\ntwo\nthree")
        agent(ws).append("/a", "four\n", None)
        ws.fs.mv("/a", "/b")
        agent(ws).edit("/b", "two\n", "2\n2b\n", False, None)
        blamed = [(line.text, line.origin and line.origin.version) for line in ws.blame("/b")]
        assert blamed == [("one", 1), ("2", 4), ("2b", 4), ("three", 1), ("four", 2)]

    def test_a_folder_is_restored_to_a_moment(self, ws: vfs.Workspace) -> None:
        before = {"/d/edited": b"1", "/d/gone/deep": b"2", "/d/moved": b"3", "/d/turned": b"4"}
        ws.fs.pipe(before)
        moment = ws.history()[0].at
        ws.fs.pipe({"/d/edited": b"x", "/d/new/file": b"y", "/outside": b"z"})
        ws.fs.rm(["/d/gone", "/d/turned"], recursive=True)
        ws.fs.pipe("/d/turned/folder", b"w")
        ws.fs.mv("/d/moved", "/d/renamed")
        ws.restore("/d", moment)
        assert files(ws) == {**before, "/outside": b"z"}
        assert not ws.fs.exists("/d/new")
        assert ws.restore("/d", moment) == []

    def test_a_revert_keeps_what_others_did_since(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe({"/a": b"1\n2\n3\n", "/b": b"b\n", "/user/c": b"c\n"})
        view = agent(ws, "bad")
        view.edit("/a", "1", "one", False, None)
        view.append("/a", "4\n", None)
        view.move("/b", "/new/b", None)
        view.delete("/user/c", False, None)
        view.write("/made/up", "x", None)
        agent(ws, "good").append("/a", "5\n", None)
        agent(ws, "good").append("/new/b", "more\n", None)
        ws.revert("bad")
        assert files(ws) == {"/a": b"1\n2\n3\n5\n", "/b": b"b\nmore\n", "/user/c": b"c\n"}
        assert not ws.fs.exists("/made")
        assert ws.revert("bad") == []

    def test_a_revert_that_conflicts_changes_nothing(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe("/user/a", b"1\n")
        agent(ws).write("/b", "new", None)
        agent(ws).write("/user/a", "2\n", None)
        ws.fs.pipe("/user/a", b"3\n")
        with pytest.raises(errors.ConflictError, match="/user/a"):
            ws.revert("c-1")
        assert files(ws) == {"/b": b"new", "/user/a": b"3\n"}

    def test_a_revert_spares_a_namesake_conversation(self, connect: Connect) -> None:
        agent(connect(user="dana")).write("/dana", "x", None)
        agent(connect(user="lee")).write("/lee", "x", None)
        assert connect(user="dana").revert("c-1") == ["/dana"]

    def test_history_is_pruned_only_when_asked(self, ws: vfs.Workspace) -> None:
        for content in (b"1\n", b"2\n", b"2\n3\n"):
            ws.fs.pipe({"/a": content, "/gone": content})
        ws.fs.rm("/gone")
        admin = vfs.admin(ws.store)
        assert admin.gc().versions == admin.gc(history=timedelta(days=1)).versions == 0
        assert admin.gc(history=timedelta(0)).versions == 5
        ws.fs.pipe("/a", b"4\n2\n3\n")
        assert contents(ws, "/a") == [b"2\n3\n", b"4\n2\n3\n"]
        assert ws.history("/gone") == []
        assert [line.origin is None for line in ws.blame("/a")] == [False, True, True]
        for path, version in (("/a", 1), ("/", 1), ("/", datetime(2020, 1, 1, tzinfo=UTC))):
            with pytest.raises(FileNotFoundError):
                ws.restore(path, version)

    def test_scratch_is_private_keeps_no_history_and_expires(self, ws: vfs.Workspace) -> None:
        view = agent(ws)
        view.write("/scratch/d/a", "first", None)
        view.write("/scratch/d/a", "second", None)
        assert list(agent(ws, "c-2").ls("/scratch")) == []
        assert not ws.fs.exists("/scratch")
        with pytest.raises(FileNotFoundError):
            vfs.FileSystem(view.session).cat_file("/scratch/d/a", version=1)
        assert vfs.admin(ws.store).gc().scratch_files == 0
        assert vfs.admin(ws.store).gc(scratch=timedelta(0)).scratch_files == 1
        assert list(view.ls("/scratch")) == []
