"""One editor and one conflict view, for files, proposals and merges."""

import pytest

import vfs
from tests.console.browsing import propose
from tests.console.forms import Person
from tests.races import stored_text
from vfs._text import conflict_marks, edits

BOM = b"\xef\xbb\xbf"
APPROVE = "Approve with these edits"
TEXT = b"one\ntwo\nthree\nfour\n"


@pytest.fixture
def ws(sqlite_url):
    ws = vfs.connect(sqlite_url, org="acme", agent="notes")
    ws.fs.pipe("/a.md", TEXT)
    return ws


def files(ws):
    return {path: ws.fs.cat_file(path) for path in ws.fs.find("/") if path.endswith(".md")}


def change_one(ws):
    return propose(ws, "edit", path="/a.md", old="one", new="agent's")


def page_of(ws, proposal):
    return Person(ws).open("/proposal", id=proposal.id)


@pytest.mark.parametrize(
    "content",
    [BOM + b"one\r\ntwo\r\n", b"one\ntwo\rstill two\nthree\r\n", b"one\rtwo\r", BOM + b"one"],
)
@pytest.mark.parametrize("door", ["file", "proposal"])
def test_a_clash_on_the_first_line_keeps_every_other_byte(ws, content, door):
    ws.fs.pipe("/a.md", content)
    if door == "file":
        page, other, save = Person(ws).open("/edit", path="/a.md"), "what you typed", "Save"
        ws.fs.pipe("/a.md", content.replace(b"one", b"ours"))
        page = page.press(save, text=page.fields["text"].replace("one", "agent's"))
    else:
        proposal, other, save = change_one(ws), "proposed", APPROVE
        ws.fs.pipe("/a.md", content.replace(b"one", b"ours"))
        page = page_of(ws, proposal)
    assert "conflict marks" in page.press(save).text
    assert page.press(f"Keep this: {other}").press(save).status == 200
    assert ws.fs.cat_file("/a.md") == content.replace(b"one", b"agent's")


@pytest.mark.parametrize(
    "typed",
    [
        "one\n>>>>>>> proposed\n",
        "\ufeff<<<<<<< now\none\n",
        "a\n=======\nb\n",
        "a >>>>>>> proposed",
    ],
)
def test_no_part_of_a_mark_is_saved(ws, typed):
    proposal = change_one(ws)
    ws.fs.pipe("/a.md", b"ours\n")
    page = page_of(ws, proposal).press(APPROVE, text_0=typed)
    assert (page.status, page.fields["text-0"]) == (409, typed)
    assert "conflict marks" in page.text and files(ws) == {"/a.md": b"ours\n"}


def test_what_only_looks_like_a_mark_is_saved_and_can_be_resolved(ws):
    person, typed = Person(ws), "Heading\n=======\n>>>>>>> quoted\n"
    first, second = (person.open("/edit", path="/a.md") for _ in range(2))
    assert "Saved." in first.press("Save", text=typed).text
    assert "Saved." in second.press("Save", text="Mine\n").press("Keep both").press("Save").text
    assert ws.fs.read_text("/a.md") == typed + "Mine\n"


def test_each_clash_is_settled_on_its_own():
    clash = "<<<<<<< now\n{}=======\n{}>>>>>>> yours\n"
    text = clash.format("a\n", "") + "kept\n" + clash.format("", "d\n")
    assert [(c.line, c.now, c.other) for c in conflict_marks.clashes(text)] == [
        (1, "a\n", ""),
        (6, "", "d\n"),
    ]
    text = conflict_marks.settled(text, 6, "other")
    assert conflict_marks.settled(text, 1, "other") == "kept\nd\n"


def test_a_blank_line_after_a_lone_cr_stays_a_line():
    assert edits.as_typed(edits.retyped(b"x\na\rb\n", "x\na\n\nb\n")) == "x\na\n\nb\n"


def test_an_edit_before_approval_is_resolved_when_the_line_changed_meanwhile(url):
    (ws := vfs.connect(url, org="acme", agent="notes")).fs.pipe("/a.md", TEXT)
    page = page_of(ws, change_one(ws))
    ws.fs.pipe("/a.md", b"ours\ntwo\nthree\n4\n")
    page = page.press(APPROVE, text_0="mine\ntwo\nthree\nfour\n")
    assert "Someone changed the same lines" in page.text and "--overwrite" not in page.text
    assert "Approved with your edits." in page.press("Keep both").press(APPROVE).text
    assert files(ws) == {"/a.md": b"ours\nmine\ntwo\nthree\n4\n"}


def test_a_template_merge_is_resolved_in_the_same_view(ws):
    vfs.admin(ws.store).clone("acme", "notes", "copy")
    copy = vfs.connect(ws.store, org="acme", agent="copy")
    ws.fs.pipe("/a.md", TEXT.replace(b"one", b"theirs").replace(b"four", b"4"))
    copy.fs.pipe("/a.md", TEXT.replace(b"one", b"ours"))
    page = Person(copy).open("/proposal", id=copy.merge_from("notes").proposal_ids[0])
    page.press("Keep this: in the file now").press(APPROVE)
    assert files(copy) == {"/a.md": b"ours\ntwo\nthree\n4\n"}
    assert not copy.merge_from("notes").conflicts


def test_a_file_that_both_created_shows_both(ws):
    proposal = propose(ws, "write", path="/b.md", content="agent's\n")
    ws.fs.pipe("/b.md", b"ours\n")
    page_of(ws, proposal).press("Keep this: proposed").press(APPROVE)
    assert files(ws)["/b.md"] == b"agent's\n"


DELETE = ("delete", {"path": "/a.md"})
MOVE = ("move", {"source": "/a.md", "destination": "/b.md"})
EDIT = ("edit", {"path": "/a.md", "old": "one", "new": "1"})
MEANWHILE = {
    "changed": lambda fs: fs.pipe("/a.md", b"ours\n"),
    "deleted": lambda fs: fs.rm("/a.md"),
    "moved": lambda fs: fs.mv("/a.md", "/c.md"),
    "binary": lambda fs: fs.pipe("/a.md", b"\0"),
}


@pytest.mark.parametrize(
    ("proposed", "meanwhile", "taken"),
    [
        (DELETE, "changed", {}),
        (MOVE, "changed", {"/b.md": b"ours\n"}),
        (MOVE, "deleted", {"/b.md": TEXT}),
        (EDIT, "deleted", {"/a.md": TEXT.replace(b"one", b"1")}),
        (EDIT, "moved", {"/c.md": TEXT.replace(b"one", b"1")}),
        (EDIT, "binary", {"/a.md": TEXT.replace(b"one", b"1")}),
    ],
)
@pytest.mark.parametrize("answer", ["take", "leave"])
def test_a_conflict_that_is_not_about_lines_is_a_choice(ws, proposed, meanwhile, taken, answer):
    proposal = propose(ws, proposed[0], **proposed[1])
    MEANWHILE[meanwhile](ws.fs)
    before = files(ws)
    assert proposal.conflicts
    assert page_of(ws, proposal).press("Resolve it", answer_0=answer).status == 200
    assert files(ws) == (taken if answer == "take" else before)
    assert not ws.review.pending()


def test_an_answer_is_only_about_what_was_shown(ws):
    proposal = propose(ws, "delete", path="/a.md")
    ws.fs.pipe("/a.md", b"ours\n")
    page = page_of(ws, proposal)
    ws.fs.pipe("/a.md", b"precious\n")
    page = page.press("Resolve it", answer_0="take")
    assert page.status == 409 and "precious" in page.text and files(ws)
    page.press("Resolve it", answer_0="take")
    assert not files(ws)


def test_a_deleted_folder_keeps_what_it_gained(ws):
    ws.fs.pipe("/old/x.md", b"x")
    proposal = propose(ws, "delete", path="/old", recursive=True)
    ws.fs.pipe("/old/new.md", b"new")
    assert proposal.conflicts == ["/old"]
    page_of(ws, proposal).press("Resolve it")
    assert files(ws) == {"/a.md": TEXT, "/old/new.md": b"new"}


def test_an_edit_before_approval_outlives_the_files_deletion(ws):
    page = page_of(ws, change_one(ws))
    ws.fs.rm("/a.md")
    page = page.press(APPROVE, text_0="my long work\n")
    assert "my long work" in page.text and "--overwrite" not in page.text
    assert page.press("Resolve it", answer_0="take").status == 200


def test_a_save_follows_its_file_through_moves(ws):
    page = Person(ws).open("/edit", path="/a.md")
    ws.fs.mv("/a.md", "/b.md")
    ws.fs.pipe({"/b.md": TEXT.replace(b"one", b"1"), "/a.md": b"another\n"})
    ws.fs.mv("/b.md", "/c.md")
    assert "moved it to /c.md" in page.press("Save", text=TEXT.decode() + "five\n").text
    assert files(ws) == {"/a.md": b"another\n", "/c.md": b"1\ntwo\nthree\nfour\nfive\n"}


@pytest.mark.parametrize("changed", [b"one", b"four"])
def test_a_save_follows_its_file_to_another_space_only_when_asked_again(sqlite_url, changed):
    ws = vfs.connect(sqlite_url, org="acme", agent="notes", user="dana")
    ws.fs.pipe("/user/a.md", TEXT)
    page = Person(ws).open("/edit", path="/user/a.md")
    ws.fs.mv("/user/a.md", "/a.md")
    ws.fs.pipe("/a.md", theirs := TEXT.replace(changed, b"theirs"))
    page = page.press("Save", text=TEXT.decode().replace("four", "mine"))
    assert "moved /user/a.md to /a.md" in page.text and "deleted" not in page.text
    assert files(ws) == {"/a.md": theirs}
    (page.press("Keep this: what you typed") if changed == b"four" else page).press("Save")
    assert files(ws) == {"/a.md": TEXT.replace(b"four", b"mine").replace(changed, b"theirs")}


def test_a_save_says_that_its_file_was_deleted(ws):
    page = Person(ws).open("/edit", path="/a.md")
    ws.fs.rm("/a.md")
    page = page.press("Save", text=TEXT.decode() + "five\n")
    assert "was deleted" in page.text and not files(ws)
    page.press("Bring it back with this text")
    assert files(ws) == {"/a.md": TEXT + b"five\n"}


@pytest.mark.parametrize("meanwhile", ["moved", "deleted"])
def test_following_a_file_does_not_undo_an_erasure(ws, meanwhile):
    page = Person(ws).open("/edit", path="/a.md")
    MEANWHILE[meanwhile](ws.fs)
    ws.redact("/", "three")
    assert "was erased" in page.press("Save", text=TEXT.decode() + "five\n").text
    assert b"three" not in stored_text(ws.store)


def test_spaces_round_a_typed_path_are_dropped(ws):
    Person(ws).open("/edit", folder="/").press("Save", path=" /my notes / b.md ", text="b")
    assert files(ws)["/my notes/b.md"] == b"b"
