import asyncio
import os
import pickle
import threading

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem

import vfs
from vfs import errors
from vfs.agent_tools import Toolkit

TREE = ["a.md", "b.txt", ".hidden.md", "d/a.md", "d/e/a.md", "d/e/f/c.txt", "dd/a.md"]


@pytest.fixture
def twins(ws, tmp_path):
    """Runs one call on the workspace and on a disk with the same files."""
    disk, root = LocalFileSystem(auto_mkdir=True), f"{tmp_path}/w"
    for fs, top in ((ws.fs, "/w"), (disk, root)):
        fs.pipe({f"{top}/{name}": name.encode() for name in TREE})

    def run(call):
        theirs = repr(call(disk, root)).replace(root, "/w")
        return repr(call(ws.fs, "/w")), theirs

    return run


@pytest.mark.parametrize("maxdepth", [None, 1, 2])
def test_glob_find_and_du_agree_with_a_disk(twins, maxdepth):
    patterns = "*.md **/*.md ** d/** d*/** */ */*/a.md ?.* [ab].* [!a].* d d/ nothing/* {a,b}.md"
    for pattern in patterns.split():
        ours, theirs = twins(lambda fs, top, p=pattern: fs.glob(f"{top}/{p}", maxdepth=maxdepth))
        assert ours == theirs, pattern
    for call in (
        lambda fs, top: fs.find(top, maxdepth=maxdepth, withdirs=True),
        lambda fs, top: fs.find(f"{top}/a.md", maxdepth=maxdepth),
        lambda fs, top: fs.du(top, maxdepth=maxdepth),
        lambda fs, top: sorted((p, sorted(d), sorted(f)) for p, d, f in fs.walk(top, maxdepth)),
    ):
        ours, theirs = twins(call)
        assert ours == theirs


@pytest.mark.parametrize(
    "change",
    [
        lambda fs, top: fs.mv(f"{top}/a.md", f"{top}/b.txt"),
        lambda fs, top: fs.mv(f"{top}/b.txt", f"{top}/d"),
        lambda fs, top: fs.mv(f"{top}/d", f"{top}/new", recursive=True),
        lambda fs, top: fs.mv(f"{top}/d", f"{top}/dd", recursive=True),
        lambda fs, top: fs.rm(f"{top}/dd/a.md"),
        lambda fs, top: fs.rm([f"{top}/a.md", f"{top}/d"], recursive=True),
        lambda fs, top: fs.copy(f"{top}/d", f"{top}/dd", recursive=True),
        lambda fs, top: fs.touch(f"{top}/a.md", truncate=False),
        lambda fs, top: fs.touch(f"{top}/a.md", truncate=True),
    ],
)
def test_changes_agree_with_a_disk(twins, change):
    twins(change)
    ours, theirs = twins(lambda fs, top: (fs.find(top, withdirs=True), fs.cat(fs.find(top))))
    assert ours == theirs


def test_an_existing_name_is_not_a_pattern(ws, tmp_path):
    fs = ws.fs
    fs.pipe({"/v[2].md": b"literal", "/v2.md": b"other", "/d[x]/a": b"a", "/dx/b": b"b"})
    assert fs.cat("/v[2].md") == b"literal"
    fs.cp("/v[2].md", "/copy")
    fs.get("/d[x]", f"{tmp_path}/out[1]", recursive=True)
    fs.put(f"{tmp_path}/out[1]", "/back", recursive=True)
    fs.mv("/d[x]", "/moved")
    fs.rm("/v[2].md")
    assert fs.cat(fs.find("/")) == {
        "/back/a": b"a",
        "/copy": b"literal",
        "/dx/b": b"b",
        "/moved/a": b"a",
        "/v2.md": b"other",
    }
    assert fs.cat("/v[2].md") == {"/v2.md": b"other"}


def test_moving_and_removing_by_pattern(ws):
    ws.fs.pipe(dict.fromkeys(["/a.md", "/b.md", "/c.txt", "/d.txt"], b""))
    ws.fs.mv("/*.md", "/notes/")
    ws.fs.rm("/*.txt")
    assert ws.fs.find("/") == ["/notes/a.md", "/notes/b.md"]


def test_folders_are_not_removed_by_accident(ws):
    ws.fs.pipe({"/d/a": b"", "/user/a": b""})
    for remove in (ws.fs.rm, ws.fs.rmdir, ws.fs.rm_file):
        with pytest.raises(OSError, match="/d"):
            remove("/d")
    with pytest.raises(PermissionError):
        ws.fs.rm("/", recursive=True)
    with pytest.raises(FileNotFoundError):
        ws.fs.rm(["/d/a", "/nothing"])
    assert ws.fs.find("/") == ["/d/a", "/user/a"]


def test_touch_keeps_the_content(ws):
    ws.fs.pipe("/a", b"kept")
    ws.fs.touch("/a")
    assert ws.fs.cat("/a") == b"kept"
    assert ws.fs.created("/a") < ws.fs.modified("/a")


def test_writing_the_same_bytes_makes_no_version(ws):
    ws.fs.pipe("/a", b"x")
    ws.fs.pipe("/a", b"x")
    assert ws.fs.info("/a")["version"] == 1


def test_scripts_stay_executable(ws, tmp_path):
    (tmp_path / "run.sh").write_text("#!/bin/sh\n")
    (tmp_path / "run.sh").chmod(0o755)
    ws.fs.put(tmp_path / "run.sh", "/run.sh")
    ws.fs.pipe("/run.sh", b"#!/bin/sh\ntrue\n")
    ws.fs.get("/run.sh", tmp_path / "copy.sh")
    assert os.access(tmp_path / "copy.sh", os.X_OK)


def test_a_transaction_belongs_to_its_thread(ws):
    with pytest.raises(KeyError), ws.fs.transaction:
        ws.fs.pipe("/mine", b"")
        thread = threading.Thread(target=ws.fs.pipe, args=("/theirs", b""))
        thread.start(), thread.join()
        raise KeyError
    assert ws.fs.find("/") == ["/theirs"]


@pytest.mark.asyncio
async def test_a_transaction_belongs_to_its_task(ws):
    inside, done = asyncio.Event(), asyncio.Event()

    async def failing():
        async with ws.fs.transaction:
            await ws.fs._pipe_file("/mine", b"")
            inside.set()
            await done.wait()
            raise KeyError

    async def bystander():
        await inside.wait()
        await ws.fs._pipe_file("/theirs", b"")
        done.set()

    await asyncio.gather(failing(), bystander(), return_exceptions=True)
    assert await ws.fs._find("/") == ["/theirs"]


def test_a_transaction_fails_on_what_it_read_and_replays_the_rest(ws, url):
    rival = vfs.connect(url, org="acme", agent="notes", actor="lee").fs
    ws.fs.pipe({"/log": b"0", "/n": b"0"})
    with ws.fs.transaction(reason="Tidy"):
        ws.fs.pipe_file("/log", b"2", "append")
        rival.pipe_file("/log", b"1", "append")
    assert (ws.fs.cat("/log"), ws.history()[0].reason) == (b"012", "Tidy")
    with pytest.raises(errors.ConflictError, match="/n"), ws.fs.transaction:
        ws.fs.pipe("/copy", ws.fs.cat("/n"))
        rival.pipe("/n", b"1")
    assert not ws.fs.exists("/copy")


def test_a_caught_error_leaves_the_transaction_whole(ws):
    with ws.fs.transaction:
        ws.fs.pipe("/file", b"")
        with pytest.raises(NotADirectoryError):
            ws.fs.pipe({"/new/a": b"", "/file/b": b""})
    assert ws.fs.find("/", withdirs=True) == ["/", "/conversations", "/file", "/org", "/user"]


def test_a_failed_nested_transaction_fails_the_outer_one(ws):
    with pytest.raises(ValueError, match="nested"), ws.fs.transaction:
        ws.fs.pipe("/a", b"")
        with pytest.raises(KeyError), ws.fs.transaction:
            raise KeyError
    assert not ws.fs.exists("/a")


def test_start_and_end_transaction(ws):
    ws.fs.start_transaction()
    ws.fs.pipe("/a", b""), ws.fs.pipe("/b", b"")
    assert ws.history() == []
    ws.fs.end_transaction()
    assert [v.version for v in ws.history()] == [1, 1]


def test_a_pickle_keeps_the_agents_rules(url):
    ws = vfs.connect(url, review=False, rules={"/secret": "hidden"})
    ws.fs.pipe("/secret", b"x")
    assert pickle.loads(pickle.dumps(ws.fs)).cat("/secret") == b"x"
    for fs in (pickle.loads(pickle.dumps(Toolkit(ws).fs)), fsspec.filesystem("vfs", store=url)):
        assert fs.exists("/secret") == (fs.storage_options.get("conversation") is None)


def test_the_json_form_opens_the_same_files(sqlite_url):
    options = {"mounts": {"/t": vfs.Mount(vfs.Space.shared("t"))}, "limits": vfs.Limits()}
    fs = fsspec.filesystem("vfs", store=sqlite_url, org="acme", **options)
    fs.pipe("/t/a", b"x")
    assert fsspec.AbstractFileSystem.from_json(fs.to_json()).cat("/t/a") == b"x"
    assert fs != fsspec.filesystem("vfs", store=sqlite_url + "2", org="acme", **options)


def test_the_mapper(ws):
    mapper = ws.fs.get_mapper("/m")
    mapper["k/1"] = b"v"
    assert dict(mapper) == {"k/1": b"v"}
    assert "k/2" not in mapper


def test_many_files_never_overwrite_each_other(ws, tmp_path):
    ws.fs.pipe({"/x/a": b"x", "/y/a": b"y"})
    for call in (
        lambda: ws.fs.mv(["/x/a", "/y/a"], ["/y/a", "/x/a"]),
        lambda: ws.fs.cp(["/x/a", "/y/a"], "/o/"),
        lambda: ws.fs.get(["/x/a", "/y/a"], f"{tmp_path}/o/"),
        lambda: ws.fs.cp("/x/a", "/old", version=1),
    ):
        with pytest.raises(errors.InvalidInputError):
            call()
    ws.fs.cp(["/x", "/y", "/gone"], "/o/", recursive=True, on_error="ignore")
    assert ws.fs.cat(ws.fs.find("/o")) == {"/o/x/a": b"x", "/o/y/a": b"y"}


@pytest.mark.parametrize("names", [["..\\a"], ["caf\u00e9", "cafe\u0301"], ["link"]])
def test_put_refuses_what_it_would_lose_or_misplace(ws, tmp_path, names):
    (source := tmp_path / "in").mkdir()
    for name in names:
        (source / name).symlink_to(tmp_path) if name == "link" else (source / name).touch()
    with pytest.raises(errors.InvalidPathError):
        ws.fs.put(source, "/in", recursive=True)


def test_put_does_not_replace_a_file_when_asked_to_append(ws, tmp_path):
    ws.fs.pipe("/log", b"one\n")
    (tmp_path / "more").write_bytes(b"two\n")
    for put in (ws.fs.put, ws.fs.put_file):
        with pytest.raises(errors.InvalidInputError, match="pipe_file"):
            put(tmp_path / "more", "/log", mode="append")
    assert ws.fs.cat("/log") == b"one\n"


def test_a_transaction_covers_every_way_to_read_and_write(ws, url, tmp_path):
    rival = vfs.connect(url, org="acme", agent="notes", actor="lee").fs
    ws.fs.pipe("/n", b"0")
    for read in (lambda: ws.fs.get("/n", tmp_path / "n"), lambda: ws.fs.open("/n", "ab+").close()):
        with pytest.raises(errors.ConflictError), ws.fs.transaction:
            read()
            ws.fs.pipe("/n", b"mine")
            rival.pipe_file("/n", b"1", "append")
    with pytest.raises(KeyError), ws.fs.transaction:
        late = ws.fs.open("/late", "wb")
        raise KeyError
    late.close()
    assert ws.fs.cat(ws.fs.find("/")) == {"/n": b"011"}


def test_a_transaction_lends_no_one_its_rules(url):
    loose = Toolkit(vfs.connect(url, review=False), "c")
    strict = Toolkit(vfs.connect(url, review=False, rules={"/a": "readonly"}), "c")
    with loose.fs.transaction:
        assert not strict.call("write", path="/a", content="x").ok
        assert loose.call("write", path="/a", content="x").text == "Created /a."


def test_a_listing_never_passes_the_present_off_as_a_version(ws):
    for look in (ws.fs.ls, ws.fs.find, ws.fs.glob, ws.fs.exists, ws.fs.du):
        with pytest.raises(errors.InvalidInputError, match="version"):
            look("/", version=1)
