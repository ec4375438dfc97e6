import gc
import gzip
import io

import fsspec
import pandas as pd
import pytest

import vfs
from vfs import errors


@pytest.mark.parametrize("kind", ["", "b"])
@pytest.mark.parametrize("mode", ["w", "a", "r+", "w+", "a+"])
def test_each_mode_does_what_a_disk_does(ws, tmp_path, mode, kind):
    local = tmp_path / "a"
    local.write_bytes(b"0123456789")
    ws.fs.pipe("/a", b"0123456789")
    seen = []
    for file in (local.open(mode + kind), ws.fs.open("/a", mode + kind)):
        with file:
            file.seek(2)
            file.write(b"xy" if kind else "xy")
            file.seek(0)
            seen.append(file.read() if "+" in mode else file.readable())
    assert seen[0] == seen[1]
    assert ws.fs.cat("/a") == local.read_bytes()


@pytest.mark.parametrize("mode", ["w", "wb", "a", "ab", "r+", "rb+"])
@pytest.mark.parametrize("failure", [KeyError, KeyboardInterrupt])
def test_a_failed_block_leaves_the_old_content(ws, mode, failure):
    ws.fs.pipe("/a", b"old")
    with pytest.raises(failure), ws.fs.open("/a", mode) as file:
        file.write(b"new" if "b" in mode else "new")
        file.flush()
        raise failure
    assert [v.version for v in ws.history("/a")] == [1]


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_a_file_that_is_never_closed_is_not_saved_and_says_so(ws, mode):
    with pytest.warns(RuntimeWarning, match="never closed"):
        ws.fs.open("/a", mode).write(b"x" if "b" in mode else "x")
        gc.collect()
    assert not ws.fs.exists("/a")


def test_a_transaction_guards_fsspec_open(url):
    ws = vfs.connect(url)
    with pytest.raises(KeyError), ws.fs.transaction, fsspec.open("vfs://a", "w", store=url) as file:
        file.write("half")
        raise KeyError
    assert not ws.fs.exists("/a")


def test_files_open_at_once(ws):
    first, second = ws.fs.open("/log", "a"), ws.fs.open("/log", "a")
    only, rival = ws.fs.open("/lock", "xb"), ws.fs.open("/lock", "xb")
    first.write("1"), second.write("2")
    first.close(), second.close(), only.close()
    assert ws.fs.cat("/log") == b"12"
    with pytest.raises(FileExistsError):
        rival.close()
    with pytest.raises(errors.ConflictError), ws.fs.open("/log", "rb+") as file:
        file.write(b"x")
        ws.fs.pipe("/log", b"theirs")
    assert ws.fs.cat("/log") == b"theirs"


def test_wrong_uses(ws):
    ws.fs.pipe("/d/a", b"x")
    for path, mode, error in [
        ("/nothing", "rb", FileNotFoundError),
        ("/nothing", "r+", FileNotFoundError),
        ("/d", "rb", IsADirectoryError),
        ("/d", "wb", IsADirectoryError),
        ("/d/a", "rw", ValueError),
        ("/scratch/a", "wb", PermissionError),
    ]:
        with pytest.raises(error):
            ws.fs.open(path, mode)
    with ws.fs.open("/d/a") as file, pytest.raises(io.UnsupportedOperation):
        file.write(b"y")


def test_appending_repeats_no_bom(ws):
    for text in "ab":
        with ws.fs.open("/a", "a", encoding="utf-8-sig") as file:
            file.write(text)
    assert ws.fs.cat("/a") == b"\xef\xbb\xbfab"


def test_an_old_version_opens(ws):
    ws.fs.write_text("/a", "one")
    ws.fs.write_text("/a", "two", reason="Better")
    assert ws.fs.read_text("/a", version=1) == "one"
    assert ws.history("/a")[0].reason == "Better"
    with pytest.raises(FileNotFoundError, match="latest versions are 2, 1"):
        ws.fs.open("/a", version=3)


def test_compression(ws):
    with ws.fs.open("/a.gz", "w", compression="infer") as file:
        file.write("text")
    assert gzip.decompress(ws.fs.cat("/a.gz")) == b"text"
    assert ws.fs.read_text("/a.gz", compression="gzip") == "text"


def test_a_stream_past_the_limit_stops_at_once_and_saves_nothing(url):
    options = {"store": url, "limits": vfs.Limits(file_bytes=10)}
    with pytest.raises(errors.LimitError), fsspec.open("vfs://a", "wb", **options) as file:
        file.write(b"123456")
        file.write(b"123456")
    assert not vfs.connect(url).fs.exists("/a")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_pandas(url, kind):
    frame = pd.DataFrame({"city": ["台北", "Oslo"], "n": [1, 2]})
    options = {"storage_options": {"store": url, "org": "acme"}}
    getattr(frame, f"to_{kind}")(f"vfs://data/t.{kind}", index=False, **options)
    assert getattr(pd, f"read_{kind}")(f"vfs://data/t.{kind}", **options).equals(frame)
    assert len(vfs.connect(url, org="acme").history(f"/data/t.{kind}")) == 1


@pytest.mark.asyncio
async def test_open_async(ws):
    async with await ws.fs.open_async("/a", "wb") as file:
        await file.write(b"kept")
    with pytest.raises(KeyError):
        async with await ws.aio.fs.open("/a", "wb") as file:
            await file.write(b"lost")
            raise KeyError
    async with await ws.fs.open_async("/a") as file:
        assert await file.read() == b"kept"
