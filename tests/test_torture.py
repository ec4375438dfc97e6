"""A short torture run on each store, and proof that its checker can fail."""

from dataclasses import replace

import pytest

import vfs
from benchmarks.torture import checker, writer
from benchmarks.torture.run import torture


@pytest.mark.parametrize(
    ("store", "server", "kinds"),
    [("sqlite", "sqlite3", 3), ("postgres", "initdb", 6), ("s3", "minio", 9)],
)
def test_nothing_is_lost_or_doubled_under_each_fault(program, store, server, kinds):
    program(server), program("prlimit")
    report = torture(store, changes=80, faults=kinds, seed=1)
    assert report.violations == []
    assert report.acknowledged >= 80
    assert len({kind for _, kind in report.faults}) == kinds


def test_without_the_version_check_changes_are_lost():
    report = torture("sqlite", changes=400, faults=0, is_broken=True)
    assert any(violation.startswith("lost") for violation in report.violations)


def test_the_checker_names_each_kind_of_violation(sqlite_url):
    writer.prepare(sqlite_url)
    path, fs = writer.LISTS[0], vfs.connect(sqlite_url).fs
    wrote = writer.Call("op-one", "append", path, began=1, outcome="done", ended=2)
    read = writer.Call("op-two", "read", path, 3, "done", 4, writer.digest(["op-one"]))

    def found(*calls):
        return [text.partition(":")[0] for text in checker.violations(sqlite_url, calls)]

    assert found(wrote) == ["lost"]
    fs.pipe_file(path, b"op-one\n")
    assert found(wrote, read) == []
    assert found() == ["invented"]
    assert found(replace(wrote, outcome="refused")) == ["stored though refused"]
    assert found(wrote, replace(read, saw=writer.digest([]))) == ["went back in time"]
    assert found(wrote, replace(read, saw=writer.digest(["op-x"]))) == ["read what was then undone"]
    fs.pipe({path: b"op-one\nop-one\n", writer.TWIN: b"op-half\n"})
    assert found(wrote) == ["doubled", "half applied"]
