"""Revert, restore and redact follow files, not names."""

from datetime import UTC, datetime, timedelta

import pytest

import vfs
from vfs import errors
from vfs.agent_tools import Toolkit


def files(ws):
    return {path: text.decode() for path, text in ws.fs.cat(ws.fs.find("/")).items()}


def play(ws, tools, script):
    """Steps such as "agent mv /a /b" or "person add /a x"."""
    for step in script.split("; "):
        who, verb, path, *rest = step.split()
        fs = tools.fs if who == "agent" else ws.fs
        if verb == "revert":
            ws.revert("c-1")
        elif verb in ("mv", "rm", "mkdir", "rmdir"):
            getattr(fs, verb)(path, *rest)
        else:
            fs.pipe_file(path, f"{rest[0]}\n".encode(), "append" if verb == "add" else "overwrite")


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("agent put /n x; person revert -; person put /n x", {"/a": "1\n", "/n": "x\n"}),
        ("agent add /a x; person revert -; agent add /a y", {"/a": "1\n"}),
        ("agent add /a x; person mv /a /b; agent mv /b /c", {"/b": "1\n"}),
        ("agent add /a x; person mv /a /b; person put /a 1", {"/a": "1\n", "/b": "1\n"}),
        ("agent mv /a /b; person rm /b; person put /b other", {"/b": "other\n"}),
        ("agent add /a x; person mv /a /user/a", {"/user/a": "1\n"}),
        ("agent add /a x; agent mv /a /user/a; agent add /user/a y", {"/a": "1\n"}),
        ("agent add /a x; agent rm /a; agent put /a new; agent mv /a /b", {"/a": "1\n"}),
        ("person put /b 2; agent mv /b /a", {"/a": "1\n", "/b": "2\n"}),
        ("agent rm /a; agent put /a/b x", {"/a": "1\n"}),
        ("agent mv /a /user/a; person add /user/a private", None),
    ],
)
def test_revert(ws, tools, script, left):
    play(ws, tools, f"person put /a 1; {script}")
    if left is None:
        with pytest.raises(errors.ConflictError):
            ws.revert("c-1")
    else:
        ws.revert("c-1")
        assert files(ws) == left
        assert ws.revert("c-1") == []


@pytest.mark.parametrize(
    "script",
    ["agent mv /a /t; agent mv /b /a; agent mv /t /b", "agent mv /a /old; agent put /a new"],
)
def test_reverting_moves_made_in_one_commit(ws, tools, script):
    play(ws, tools, "person put /a 1; person put /b 2")
    with tools.fs.transaction:
        play(ws, tools, script)
    ws.revert("c-1")
    assert files(ws) == {"/a": "1\n", "/b": "2\n"}


@pytest.mark.parametrize(
    ("script", "path", "left"),
    [
        ("person mv /a /user/a", "/user/a", {"/user/a": "(redacted)\n"}),
        ("person mv /a /b", "/a", {"/b": "(redacted)\n"}),
        ("person mv /a /b; person put /a key", "/b", {"/a": "key\n", "/b": "(redacted)\n"}),
    ],
)
def test_redact(ws, tools, script, path, left):
    play(ws, tools, f"person put /a key; {script}")
    ws.redact(path, "key")
    assert files(ws) == left
    assert ws.fs.cat_file("/a", version=1) == b"(redacted)\n"


def test_restoring_never_just_deletes_a_renamed_folder(ws, tools):
    play(ws, tools, "person put /d/a 1; person mv /d /e")
    with pytest.raises(FileNotFoundError, match="restore its parent"):
        ws.restore("/e", 1)


def test_a_moment_means_the_file_that_had_the_name_then(ws, tools):
    play(ws, tools, "person put /b old; person put /a other")
    moment = datetime.now(UTC)
    ws.fs.mv("/a", "/b")
    ws.restore("/b", moment)
    assert files(ws) == {"/b": "old\n"}


def test_what_cannot_join_a_transaction_says_so(ws):
    with ws.fs.transaction:
        for call in (lambda: ws.revert("c-1"), lambda: ws.redact("/", "key")):
            with pytest.raises(ValueError, match="transaction"):
                call()


def test_a_purge_lists_lines_that_only_history_holds(url):
    dana, lee = vfs.connect(url, user="dana"), vfs.connect(url, user="lee")
    dana.fs.write_text("/a", "Dana's number\n")
    lee.fs.write_text("/a", "Replaced\n")
    (line,) = vfs.admin(url).purge("default", user="dana").remaining_lines
    assert (line.path, line.version, line.text) == ("/a", 1, "Dana's number")


def test_a_purge_drops_proposals_to_another_orgs_space(sqlite_url):
    mounts = {"/partner": vfs.Mount(vfs.Space.of_team("other", "joint"))}
    ws = vfs.connect(sqlite_url, org="acme", user="dana", mounts=mounts)
    Toolkit(ws).call("write", path="/partner/a.md", content="Dana's number")
    admin = vfs.admin(sqlite_url)
    assert admin.purge("acme", user="dana").dropped_proposals == 1
    assert admin.pending() == []


def test_a_pruned_diff_is_not_shown_as_a_new_file(ws):
    ws.fs.pipe("/a", b"1"), ws.fs.pipe("/a", b"2")
    vfs.admin(ws.store).gc(history=timedelta(0))
    with pytest.raises(FileNotFoundError, match="pruned"):
        ws.diff("/a")


def test_an_agent_cannot_read_the_past_of_what_is_now_hidden(url):
    ws = vfs.connect(url, rules={"/vault": "hidden"})
    ws.fs.pipe("/a", b"secret"), ws.fs.mv("/a", "/vault/a")
    with pytest.raises(FileNotFoundError):
        Toolkit(ws).fs.cat_file("/a", version=1)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_redact_finds_several_lines_in_a_transcript(ws, end):
    address = end.join(["12 Rua Augusta", "", "1100 Lisboa", ""])
    ws.conversations.append("c", "user", f"I live at\n{address}Thanks")
    assert len(ws.redact("/", address)) == 1
    assert ws.conversations.messages("c")[0].text == "I live at\n(redacted)\nThanks"


def test_restoring_a_file_to_before_all_history(ws):
    ws.fs.pipe("/a", b"1")
    with pytest.raises(errors.NotFoundError, match="did not exist then"):
        ws.restore("/a", datetime.now(UTC) - timedelta(hours=2))


def test_redacting_a_line_with_its_end_spares_longer_words(ws):
    ws.fs.pipe("/a", b"pin\npinned\n")
    ws.redact("/", "pin\n")
    assert ws.fs.cat("/a") == b"(redacted)pinned\n"


@pytest.fixture
def local(sqlite_url):
    return vfs.connect(sqlite_url, user="dana", review=False)


def test_reverting_brings_back_a_deleted_folder_with_its_empty_ones(local):
    local.fs.pipe("/d/e/a", b"1\n"), local.fs.mkdir("/d/empty")
    Toolkit(local, "c-1").fs.rm("/d", recursive=True)
    local.revert("c-1")
    assert files(local) == {"/d/e/a": "1\n"} and local.fs.isdir("/d/empty")


@pytest.mark.parametrize(
    "script",
    [
        "agent rm /a; person put /a theirs",
        "agent mv /a /b; person put /a theirs",
        "agent put /n x; person put /n theirs",
        "person mkdir /d; agent rmdir /d; person put /d theirs",
    ],
)
def test_a_revert_never_overwrites_what_a_person_put_there_since(local, script):
    play(local, Toolkit(local, "c-1"), f"person put /a 1; {script}")
    before = files(local)
    with pytest.raises(errors.ConflictError):
        local.revert("c-1")
    assert files(local) == before


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("agent put /n x; person add /n theirs", {"/n": "theirs\n"}),
        ("agent put /d/n x; person put /d/theirs 1", {"/d/theirs": "1\n"}),
        ("person put /a 1; agent add /a x; person rm /a", {}),
    ],
)
def test_a_revert_keeps_a_persons_later_work(local, script, left):
    play(local, Toolkit(local, "c-1"), script)
    local.revert("c-1")
    assert files(local) == left


@pytest.mark.parametrize(("verb", "left"), [("put", "2\n"), ("add", "1\n2\n")])
def test_a_revert_of_an_edit_whose_earlier_text_was_pruned_changes_nothing(local, verb, left):
    play(local, Toolkit(local, "c-1"), f"person put /a 1; agent {verb} /a 2")
    vfs.admin(local.store).gc(history=timedelta(0))
    with pytest.raises(errors.NotFoundError, match="earlier versions of /a have been pruned"):
        local.revert("c-1")
    assert files(local) == {"/a": left}


def test_a_version_must_be_one_from_history(local):
    local.fs.pipe("/d/a", b"1")
    with pytest.raises(errors.InvalidInputError, match="no version 2 yet"):
        local.restore("/d", 2)
    for version in (-1, True, 2**60):
        with pytest.raises(errors.InvalidInputError, match="whole number"):
            local.restore("/d", version)
    assert files(local) == {"/d/a": "1"}


def test_a_diff_between_two_versions_skips_those_between_and_after(local):
    for text in ("one", "two", "three", "four"):
        local.fs.write_text("/a", f"{text}\n")
    assert local.diff("/a", 1, 3).splitlines()[-2:] == ["-one", "+three"]
    assert local.diff("/a", new=3).splitlines()[-2:] == ["-two", "+three"]


def test_an_agent_sees_no_past_of_an_earlier_file_under_the_name_that_it_proposes(sqlite_url):
    ws = vfs.connect(sqlite_url, rules={"/vault": "hidden"})
    ws.fs.pipe("/a", b"secret"), ws.fs.mv("/a", "/vault/a")
    tools = Toolkit(ws, "c-1")
    assert tools.call("write", path="/a", content="mine").proposal_id
    read = tools.call("read", path="/a", version=1)
    assert not read.ok and "has no version 1" in read.text
