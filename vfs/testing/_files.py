"""Bytes, paths, folders, transactions and search."""

import pytest

import vfs
from vfs import errors
from vfs.testing._base import Connect, Fixtures, agent, files, filler, grep

_CONTENTS = [
    b"",
    bytes(range(256)) * 40,
    b"\xef\xbb\xbfone\r\ntwo\r\n",
    "utf-16 text".encode("utf-16"),
    b"'); DROP TABLE vfs_entries; -- \\x00 %s :path $1",
]
_NAMES = [
    "a b",
    "100%",
    "a_b",
    "log[1]",
    "*",
    "it's",
    '"q"',
    "wait..what",
    "台北",
    "🙂",
    "{x}",
    ":p",
]


class FileTests(Fixtures):
    def test_bytes_come_back_exactly(self, ws: vfs.Workspace, connect: Connect) -> None:
        written = {f"/{n}": content for n, content in enumerate([*_CONTENTS, bytes(3 * 2**20)])}
        for path, content in written.items():
            ws.fs.pipe(path, content)
        assert files(connect()) == written

    def test_ranges(self, ws: vfs.Workspace) -> None:
        content = "héllo\0world".encode()
        ws.fs.pipe("/a", content)
        for start in (None, 0, 2, 12, 99, -3, -99):
            for end in (None, 0, 4, 99, -1):
                assert ws.fs.cat_file("/a", start, end) == content[start:end]

    def test_any_printable_name_works(self, ws: vfs.Workspace) -> None:
        written = {f"/{name}/{name}.md": name.encode() for name in _NAMES}
        ws.fs.pipe(written)
        assert files(ws) == written
        for name in _NAMES:
            assert ws.fs.ls(f"/{name}", detail=False) == [f"/{name}/{name}.md"]

    def test_paths_are_case_sensitive_and_nfc(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe({"/Note": b"upper", "/note": b"lower", "d\\\u304b\u3099": b"kana"})
        assert files(ws) == {"/Note": b"upper", "/note": b"lower", "/d/\u304c": b"kana"}

    def test_the_longest_path_and_ids_work(self, connect: Connect) -> None:
        varied = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(341))
        ws = connect(org=varied[:170], agent=varied[100:270], user=varied[-170:])
        agent(ws, varied[:170]).write(f"/{varied}", "long", None)
        assert ws.fs.cat(f"/{varied}") == b"long"

    def test_a_name_is_a_file_or_a_folder(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe("/d/file", b"x")
        with pytest.raises(IsADirectoryError):
            ws.fs.pipe("/d", b"y")
        with pytest.raises(NotADirectoryError):
            ws.fs.pipe("/d/file/deeper/still", b"y")
        with pytest.raises(FileExistsError):
            ws.fs.makedirs("/d/file", exist_ok=True)
        assert files(ws) == {"/d/file": b"x"}

    def test_empty_folders_persist(self, ws: vfs.Workspace, connect: Connect) -> None:
        ws.fs.mkdir("/a/b")
        assert connect().fs.ls("/a/b") == []
        with pytest.raises(FileNotFoundError):
            ws.fs.ls("/a/c")

    def test_a_folder_is_not_its_longer_named_neighbours(self, ws: vfs.Workspace) -> None:
        neighbours = dict.fromkeys(["/d.md", "/d0/x", "/d-1/x", "/D/x"], b"kiwi")
        ws.fs.pipe({"/d/x": b"kiwi", **neighbours})
        assert grep(ws, "kiwi", "/d") == ["/d/x"]
        ws.fs.rm("/d", recursive=True)
        assert files(ws) == neighbours

    def test_a_long_listing_is_complete(self, ws: vfs.Workspace) -> None:
        names = [f"/conversations/{n:04}.md" for n in range(1205)]
        ws.fs.pipe(dict.fromkeys(names, b"x"))
        assert ws.fs.ls("/conversations", detail=False) == names

    def test_a_transaction_is_one_commit(self, ws: vfs.Workspace, connect: Connect) -> None:
        ws.fs.pipe({"/old": b"1", "/gone": b"2"})
        with ws.fs.transaction:
            ws.fs.mv("/old", "/d/new")
            ws.fs.rm("/gone")
            ws.fs.pipe("/gone/x", b"3")
            assert files(ws) == {"/d/new": b"1", "/gone/x": b"3"}
            assert files(connect(user="lee")) == {"/old": b"1", "/gone": b"2"}
        assert {ws.fs.info(path)["version"] for path in files(ws)} == {2}

    def test_a_failed_transaction_leaves_nothing(self, ws: vfs.Workspace) -> None:
        with pytest.raises(KeyError), ws.fs.transaction:
            ws.fs.pipe("/a", b"1")
            raise KeyError
        with pytest.raises(errors.InvalidInputError, match="one space"), ws.fs.transaction:
            ws.fs.pipe("/a", b"1")
            ws.fs.pipe("/user/b", b"2")
        assert files(ws) == {}

    def test_work_across_spaces_is_checked_first(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe("/user/file", b"x")
        with pytest.raises(NotADirectoryError):
            ws.fs.pipe({"/a": b"1", "/user/file/b": b"2"})
        assert files(ws) == {"/user/file": b"x"}

    def test_grep_is_never_stale(self, ws: vfs.Workspace, connect: Connect) -> None:
        ws.fs.pipe({**filler(), "/a": b"quince", "/b": b"quince", "/c": "在台北見面".encode()})
        assert grep(ws, "quince") == ["/a", "/b"]
        other = connect(user="lee").fs
        other.pipe({"/a": b"medlar", "/filler/0007.md": b"a QUINCE"})
        other.mv("/b", "/moved")
        for _ in range(2):  # once while these changes are recent, and once when they are not
            assert grep(ws, "quince") == ["/moved"]
            assert grep(ws, "qu[i]nce|medlar", ignore_case=True) == [
                "/a",
                "/filler/0007.md",
                "/moved",
            ]
            assert grep(ws, "台北") == grep(ws, "北") == ["/c"]
            other.pipe({path + ".more": content for path, content in filler().items()})

    def test_limits_refuse_and_change_nothing(self, connect: Connect) -> None:
        ws = connect(limits=vfs.Limits(file_bytes=10, space_bytes=15))
        ws.fs.pipe("/a", bytes(10))
        for path, size in (("/a", 11), ("/b", 6), ("/" + "x" * 1024, 1), ("/d" * 65, 1)):
            with pytest.raises(errors.LimitError):
                ws.fs.pipe(path, bytes(size))
        assert files(ws) == {"/a": bytes(10)}

    @pytest.mark.asyncio
    async def test_the_same_calls_can_be_awaited(self, ws: vfs.Workspace) -> None:
        async with ws, ws.fs.transaction:
            await ws.fs._pipe_file("/a", b"1")
            await ws.aio.fs.pipe("/b", b"2")
        await ws.fs._pipe_file("/a", b"3")
        await ws.aio.restore("/a", (await ws.aio.history("/a"))[-1].version)
        assert await ws.fs._cat(await ws.fs._glob("/?")) == {"/a": b"1", "/b": b"2"}
        with pytest.raises(FileNotFoundError):
            await ws.fs._cat_file("/c")
