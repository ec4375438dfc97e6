import pytest

import vfs
from vfs._merge import changes
from vfs._merge.trees import merge_into
from vfs.store import EXECUTABLE, FILE, FOLDER, Entry

TEXT = b"one\ntwo\nthree\nfour\nfive\n"
TOP, END = TEXT.replace(b"one", b"1"), TEXT.replace(b"five", b"5")
BOTH = TOP.replace(b"five", b"5")


def tree(files):
    """`None` is a folder."""
    return {
        path: Entry(path, FOLDER)
        if content is None
        else Entry(path, FILE, len(content), content=content)
        for path, content in files.items()
    }


@pytest.fixture
def ws(sqlite_url):
    ws = vfs.connect(sqlite_url)
    ws.fs.pipe("/a", TEXT)
    return ws


def merge(ws, base, theirs):
    found, checks = changes.between(base, theirs), ws._settings.checks
    return ws._session.change(lambda draft: merge_into(draft, found, checks)).value


OURS = {
    "nothing": lambda fs: None,
    "edit": lambda fs: fs.pipe("/a", TOP),
    "delete": lambda fs: fs.rm("/a"),
    "move": lambda fs: (fs.mv("/a", "/via"), fs.mv("/via", "/ours")),
    "move and edit": lambda fs: (fs.mv("/a", "/ours"), fs.pipe("/ours", TOP)),
    "same move": lambda fs: fs.mv("/a", "/b"),
    "copy": lambda fs: fs.pipe("/b", TEXT),
    "folder": lambda fs: fs.pipe("/b/x", b"mine"),
    "create": lambda fs: fs.pipe("/b", b"mine"),
}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected", "conflicts"),
    [
        ("edit", {"/a": END}, {"/a": BOTH}, []),
        ("edit", {"/a": TOP}, {"/a": TOP}, []),
        ("edit", {"/a": TEXT.replace(b"one", b"I"), "/c": b"c"}, {"/a": TOP, "/c": b"c"}, ["/a"]),
        ("edit", {}, {"/a": TOP}, []),
        ("edit", {"/b": END}, {"/b": BOTH}, []),
        ("edit", {"/a": None, "/a/x": b"x"}, {"/a": TOP}, ["/a", "/a/x"]),
        ("nothing", {}, {}, []),
        ("nothing", {"/a": None, "/a/x": b"x"}, {"/a/x": b"x"}, []),
        ("nothing", {"/a": None, "/a/x": TEXT}, {"/a/x": TEXT}, []),
        ("delete", {"/a": END}, {"/a": END}, []),
        ("delete", {"/b": TEXT}, {}, []),
        ("delete", {"/b": END}, {"/b": END}, []),
        ("move", {}, {}, []),
        ("move and edit", {"/a": END}, {"/ours": BOTH}, []),
        ("move and edit", {"/b": END}, {"/ours": BOTH}, []),
        ("move and edit", {}, {"/ours": TOP}, []),
        ("same move", {"/b": END}, {"/b": END}, []),
        ("copy", {"/b": TEXT}, {"/b": TEXT}, []),
        ("folder", {"/a": TEXT, "/b": b"theirs"}, {"/a": TEXT, "/b/x": b"mine"}, ["/b"]),
        ("create", {"/a": TEXT, "/b": b"theirs"}, {"/a": TEXT, "/b": b"mine"}, ["/b"]),
        ("create", {"/b": TEXT}, {"/a": TEXT, "/b": b"mine"}, ["/b"]),
    ],
)
def test_each_pair_of_changes(ws, ours, theirs, expected, conflicts):
    OURS[ours](ws.fs)
    merged = merge(ws, tree({"/a": TEXT}), tree(theirs))
    assert {path: ws.fs.cat(path) for path in ws.fs.find("/")} == expected
    assert [each.path for each in merged.conflicts] == conflicts and not merged.refused


def test_a_rename_keeps_the_files_history_and_its_new_mode(ws):
    ws.fs.pipe("/a", TOP)
    theirs = {"/b": tree({"/b": TEXT})["/b"]._replace(kind=EXECUTABLE)}
    merged = merge(ws, tree({"/a": TEXT}), theirs)
    assert (merged.written, merged.deleted) == (["/b"], ["/a"])
    assert ws.history("/b")[0].moved_from == "/a"
    assert ws.fs.info("/b")["executable"] and ws.fs.cat("/b") == TOP


def test_a_deleted_folder_stays_for_what_we_put_in_it(ws):
    base = {"/d": None, "/d/x": b"x", "/e": None, "/e/y": b"y"}
    ws.fs.pipe({"/d/x": b"x", "/e/y": b"y", "/e/ours": b"z"})
    merge(ws, tree(base), tree({"/d": b"now a file"}))
    assert ws.fs.find("/") == ["/a", "/d", "/e/ours"]


def test_a_broken_file_holds_up_no_other(ws):
    marked = b"<<<<<<< HEAD\nx\n=======\ny\n>>>>>>> other\n"
    merged = merge(ws, {}, tree({"/tools.json": b"{", "/m": marked, "/ok": b"ok"}))
    assert [each.path for each in merged.refused] == ["/m", "/tools.json"]
    assert ws.fs.find("/") == ["/a", "/ok"]


def test_two_sound_changes_that_break_a_file_together_conflict(ws):
    ws = vfs.connect(ws.store, checks={"/a": lambda _, content: "No." * (content == BOTH)})
    ws.fs.pipe("/a", TOP)
    (conflict,) = merge(ws, tree({"/a": TEXT}), tree({"/a": END})).conflicts
    assert "Together" in conflict.cause and ws.fs.cat("/a") == TOP
