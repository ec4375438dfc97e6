import errno
import os
import shutil
from datetime import timedelta
from unittest.mock import Mock

import pytest

import vfs
from tests.races import before_commit, stored_text
from vfs._merge import sync_scan
from vfs._merge.folder import _TEMPORARY, Folder
from vfs.errors import AccessDeniedError, ConflictError, InvalidInputError, LimitError

TEXT = "one\ntwo\nkey sk-4711 here\nfour\nfive\n"


class Synced:
    def __init__(self, url, folder):
        self.ws, self.folder = vfs.connect(url, user="dana"), folder
        self.fs, self.admin = self.ws.fs, vfs.admin(url)
        self.fs.pipe({"/a.md": TEXT.encode(), "/d/b.md": b"bee\n", "/c.md": b"sea\n"})
        self.fs.pipe("/user/private.md", b"mine")
        assert self.sync().folder_written == ["/a.md", "/c.md", "/d/b.md"]

    def sync(self, **options):
        return self.ws.sync(self.folder, **options)

    def on_disk(self, old, new, name="a.md"):
        (file := self.folder / name).write_text(file.read_text().replace(old, new))

    def in_memory(self, old, new, path="/a.md"):
        self.fs.write_text(path, self.fs.read_text(path).replace(old, new))

    def equal(self):
        """Return the files, which both sides must have."""
        files = (file for file in self.folder.rglob("*") if file.is_file())
        local = {f"/{file.relative_to(self.folder)}": file.read_text() for file in files}
        assert local == {p: self.fs.read_text(p) for p in self.fs.find("/") if "/user/" not in p}
        assert self.sync() == vfs.SyncReport()
        return local


@pytest.fixture
def each(any_url, tmp_path):
    return Synced(any_url, tmp_path / "folder")


@pytest.fixture
def s(sqlite_url, tmp_path):
    return Synced(sqlite_url, tmp_path / "folder")


def test_every_kind_of_change_travels_both_ways_in_one_commit(each):
    s = each
    (
        s.on_disk("one", "1"),
        shutil.move(s.folder / "d", s.folder / "e"),
        (s.folder / "c.md").chmod(0o755),
    )
    (s.folder / "new.md").write_text("new")
    s.in_memory("five", "5"), s.fs.pipe({"/d/b.md": b"bee\nmore\n", "/theirs.md": b"x"})
    before, planned = s.ws.history()[0].version, s.sync(dry_run=True)
    assert s.sync() == planned and s.ws.history()[0].version == before + 1
    assert (planned.written, planned.deleted) == (
        ["/a.md", "/c.md", "/e/b.md", "/new.md"],
        ["/d/b.md"],
    )
    files = s.equal()
    assert files["/a.md"] == TEXT.replace("one", "1").replace("five", "5")
    assert (
        files["/e/b.md"] == "bee\nmore\n"
        and s.fs.info("/c.md")["executable"]
        and not s.fs.exists("/d")
    )
    s.fs.mv("/c.md", "/f/c.md"), s.fs.rm("/e", recursive=True)
    assert s.sync().folder_deleted == ["/c.md", "/e/b.md"]
    assert os.access(s.folder / "f/c.md", os.X_OK) and not (s.folder / "e").exists()


def test_an_edit_beats_a_delete_on_either_side(s):
    (s.folder / "a.md").unlink(), s.in_memory("one", "1")
    s.fs.rm("/c.md"), s.on_disk("sea", "see", "c.md")
    s.sync()
    assert s.equal().keys() == {"/a.md", "/c.md", "/d/b.md"}


@pytest.mark.parametrize(
    ("resolve", "first"),
    [
        (lambda s: s.sync(prefer="folder"), "disk"),
        (lambda s: s.sync(prefer="memory"), "memory"),
        (lambda s: (s.on_disk("disk", "both\nmemory"), s.sync()), "both"),
        (lambda s: (s.in_memory("memory", "both\ndisk"), s.sync()), "both"),
    ],
)
def test_a_conflict_is_reported_until_it_is_resolved(s, resolve, first):
    s.on_disk("one", "disk"), s.in_memory("one", "memory"), s.on_disk("sea", "see", "c.md")
    assert s.sync().written == ["/c.md"]
    s.on_disk("five", "5")
    assert s.sync().conflicts == s.sync().conflicts == ["/a.md"]
    assert (s.folder / "a.md").read_text().startswith("disk") and s.fs.cat("/a.md").startswith(
        b"mem"
    )
    s.on_disk("5", "five"), s.sync(), resolve(s)
    assert s.equal()["/a.md"].split()[0] == first


def test_what_may_not_come_in_is_named_and_holds_up_nothing(s, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for name, text in {
        "tools.json": "{",
        "m.md": "<<<<<<< HEAD\n",
        ".env": "K=1",
        "ok.md": "ok",
    }.items():
        (s.folder / name).write_text(text)
    (s.folder / "user").mkdir(), (s.folder / ".git").mkdir(), os.mkfifo(s.folder / "pipe")
    shutil.rmtree(s.folder / "d"), (s.folder / "d").symlink_to(outside)
    s.fs.pipe({"/d/new.md": b"x", "/.git/hooks/pre-commit": b"x", "/.GIT./config": b"x"})
    report = s.sync()
    assert (report.written, report.refused) == (["/ok.md"], ["/m.md", "/tools.json"])
    assert {"/.env", "/.git", "/d", "/d/new.md", "/pipe", "/user", "/.GIT./config"} <= {
        *report.skipped
    }
    assert report.notes.keys() == {*report.skipped, *report.refused}
    assert s.fs.exists("/d/b.md") and not [*outside.iterdir(), *(s.folder / ".git").iterdir()]


@pytest.mark.parametrize("wrong", [False, True])
def test_a_missing_or_wrong_folder_does_not_empty_the_memory(s, wrong):
    shutil.rmtree(s.folder)
    if wrong:
        s.folder.mkdir(), (s.folder / "other.md").write_text("other")
    with pytest.raises(ConflictError, match="3 of the 3 synced files are missing"):
        s.sync()
    s.sync(prefer="memory")
    assert len(s.equal()) == 3 + wrong
    shutil.rmtree(s.folder)
    assert len(s.sync(force=True).deleted) == 3 + wrong


def test_a_store_that_went_back_to_a_backup_undoes_nothing_in_the_folder(s, tmp_path):
    s.admin.migrate(tmp_path / "backup.db")
    s.on_disk("one", "1"), (s.folder / "new.md").write_text("new"), s.sync()
    vfs.admin(tmp_path / "backup.db").migrate(s.ws.store, org="default", replace=True)
    report = s.sync()
    assert (report.written, report.conflicts, report.folder_written) == (["/new.md"], ["/a.md"], [])


def test_a_kill_after_the_commit_doubles_nothing(s, monkeypatch):
    s.on_disk("five\n", "five\ndisk\n"), s.in_memory("five\n", "five\nmemory\n")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "write", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        s.sync()
    s.sync()
    assert s.equal()["/a.md"] == TEXT + "memory\ndisk\n"


def test_a_file_that_is_edited_during_the_sync_is_not_overwritten(s):
    s.on_disk("one", "1"), s.in_memory("five", "5")
    with before_commit(s.ws.store, lambda: s.on_disk("two", "2")):
        assert s.sync().skipped == ["/a.md"]
    assert s.sync().conflicts == []
    assert s.equal()["/a.md"] == "1\n2\nkey sk-4711 here\nfour\n5\n"


def test_proposed_changes_wait_and_a_rejection_is_remembered(each):
    s = each
    s.on_disk("one", "1"), s.in_memory("sea", "see", "/c.md")
    first = s.sync(propose=True)
    assert first.folder_written == ["/c.md"] and s.fs.read_text("/a.md") == TEXT
    assert s.sync(propose=True).proposal_ids == first.proposal_ids
    s.ws.review.reject(first.proposal_ids[0])
    s.on_disk("bee", "be", "d/b.md")
    second = s.sync(propose=True)
    assert (second.written, second.refused) == (["/d/b.md"], ["/a.md"])
    s.ws.review.approve(second.proposal_ids[0], edits={"/d/b.md": "edited\n"})
    s.sync(propose=True, prefer="memory")
    assert s.equal() == {"/a.md": TEXT, "/c.md": "see\n", "/d/b.md": "edited\n"}


@pytest.mark.parametrize("propose", [False, True])
def test_redacted_text_does_not_come_back(each, propose):
    s = each
    s.ws.redact("/", "sk-4711")
    s.on_disk("one", "1"), (s.folder / "copy.md").write_text("It is sk-4711.")
    for _ in range(2):
        s.sync(propose=propose)
        assert b"sk-4711" not in stored_text(s.ws.store)
        [proposal.approve() for proposal in s.ws.review.pending()], s.sync()
        assert "sk-4711" not in str(s.equal())
        (s.folder / "a.md").write_text(TEXT)  # as git would, from its history


def test_an_edit_of_the_redacted_line_is_held(s):
    s.ws.redact("/", "sk-4711"), s.on_disk("here", "there")
    assert s.sync().refused == s.sync(prefer="folder").refused == ["/a.md"]
    assert b"sk-4711" not in stored_text(s.ws.store)


@pytest.mark.parametrize(
    "erase", [lambda s: s.ws.erase("/a.md"), lambda s: s.admin.purge("default")]
)
def test_an_erased_file_does_not_come_back(s, erase):
    erase(s), shutil.copy(s.folder / "a.md", s.folder / "copy.md"), s.on_disk("one", "1")
    assert s.sync().refused == s.sync().refused == ["/a.md", "/copy.md"]
    assert b"sk-4711" not in stored_text(s.ws.store)


def test_a_pruned_base_makes_a_conflict_and_loses_nothing(s):
    s.on_disk("one", "1"), s.in_memory("five", "5"), s.admin.gc(history=timedelta(0))
    assert s.sync().conflicts == ["/a.md"]


def test_the_users_files_go_where_they_are_asked_for(s, tmp_path):
    (tmp_path / "mine").mkdir(), (tmp_path / "mine/cafe\u0301.md").write_text("1")
    report = s.ws.sync(tmp_path / "mine", path="/user")
    assert (report.written, report.folder_written) == (["/user/café.md"], ["/user/private.md"])
    s.fs.pipe("/user/café.md", b"2"), s.ws.sync(tmp_path / "mine", path="/user")
    assert [file.read_text() for file in sorted((tmp_path / "mine").iterdir())] == ["2", "mine"]


def test_a_file_that_was_deleted_and_pruned_is_not_taken_for_erased(each):
    s = each
    s.fs.rm(["/a.md", "/c.md"]), s.admin.gc(history=timedelta(0)), s.on_disk("one", "1")
    report = s.sync()
    assert (report.written, report.folder_deleted) == (["/a.md"], ["/c.md"])
    (s.folder / "c.md").write_text("sea\n")
    assert s.sync().written == ["/c.md"]


def test_pruning_does_not_hide_an_erasure(s):
    s.ws.erase("/a.md"), s.admin.gc(history=timedelta(0)), s.on_disk("one", "1")
    assert s.sync().refused == ["/a.md"]


def test_the_state_holds_no_text(s, tmp_path):
    s.ws.redact("/", "sk-4711"), s.on_disk("one", "first"), s.in_memory("five", "last")
    with before_commit(s.ws.store, lambda: s.on_disk("two", "second")):
        s.sync()
    (state,) = (file.read_text() for file in tmp_path.glob("xdg-state/vfs/sync/*.json"))
    assert not [word for word in ("sk-4711", "key", "here", "first", "four") if word in state]
    s.sync()
    assert s.equal()["/a.md"].split() == "first second key (redacted) here four last".split()


def test_a_kill_after_a_write_lets_no_redacted_text_back(s, monkeypatch):
    def write_and_die(folder, entry, write=Folder.write):
        write(folder, entry)
        raise KeyboardInterrupt

    s.in_memory("sea\n", "sea\npin 9x9x\n", "/c.md")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "write", write_and_die)
        s.sync()
    s.ws.redact("/", "9x9x"), s.sync()
    assert s.equal()["/c.md"] == "sea\npin (redacted)\n"


def test_a_delete_that_was_killed_and_taken_back_is_forgotten(s, monkeypatch):
    (s.folder / "c.md").unlink()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(s.ws.store, "commit", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        s.sync()
    (s.folder / "c.md").write_text("sea\n"), s.in_memory("one", "1"), s.sync()
    assert s.equal()["/c.md"] == "sea\n"


def test_the_store_and_the_state_are_left_alone(tmp_path):
    (tmp_path / "a.md").write_text("a")
    ws = vfs.connect(tmp_path / "my 100% memory.db")
    ws.fs.pipe("/my 100% memory.db-journal", b"x")
    for _ in range(2):
        assert {"/my 100% memory.db", "/xdg-state/vfs/sync"} < {*ws.sync(tmp_path).skipped}
    assert ws.fs.find("/") == ["/a.md", "/my 100% memory.db-journal"]
    assert not (tmp_path / "my 100% memory.db-journal").exists()


def test_a_checkout_with_crlf_conflicts_with_nothing(s, tmp_path):
    crlf = TEXT.replace("\n", "\r\n").encode()
    (clone := tmp_path / "clone").mkdir(), (clone / "a.md").write_bytes(crlf)
    assert s.ws.sync(clone).conflicts == [] and s.fs.cat("/a.md") == TEXT.encode()
    (s.folder / "a.md").write_bytes(crlf.replace(b"one", b"1")), s.in_memory("five", "5")
    assert s.sync().conflicts == []
    assert s.fs.cat("/a.md") == crlf.replace(b"one", b"1").replace(b"five", b"5")


@pytest.mark.parametrize("propose", [False, True])
def test_a_file_past_the_quota_holds_up_no_other(sqlite_url, tmp_path, propose):
    ws = vfs.connect(sqlite_url, limits=vfs.Limits(space_bytes=1000))
    ws.fs.pipe("/theirs.md", b"x"), (folder := tmp_path / "f").mkdir()
    (folder / "big.md").write_text("x" * 2000), (folder / "small.md").write_text("x")
    report = ws.sync(folder, propose=propose)
    assert (report.written, report.folder_written) == (["/small.md"], ["/theirs.md"])
    assert report.refused == ["/big.md"] and "quota" in report.notes["/big.md"]


@pytest.mark.parametrize("limit", ["MAX_IMPORT_FILES", "MAX_IMPORT_BYTES"])
def test_a_huge_folder_is_refused_before_anything_changes(s, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sync_scan, limit, 2)
    for name in "xyz":
        (
            (tmp_path / "home" / name).mkdir(parents=True),
            (tmp_path / "home" / name / "f").write_text("1"),
        )
    with pytest.raises(LimitError, match="the right folder"):
        s.ws.sync(tmp_path / "home")
    assert len(s.equal()) == len([*(tmp_path / "home").iterdir()]) == 3


@pytest.mark.parametrize(("in_folder", "edits"), [(b"\0disk", b"\0%d"), (b"", b"sea%d\n")])
def test_more_edits_in_memory_do_not_settle_a_conflict(s, in_folder, edits):
    (s.folder / "c.md").write_bytes(in_folder)
    for number in range(2):
        s.fs.pipe("/c.md", edits % number)
        assert s.sync().conflicts == ["/c.md"]


def test_an_empty_folder_gives_way_to_a_file(s):
    s.fs.mkdir("/x"), (s.folder / "x").write_text("x")
    s.fs.pipe("/y", b"y"), (s.folder / "y/z").mkdir(parents=True), s.sync()
    assert s.equal().keys() > {"/x", "/y"}


@pytest.mark.parametrize(
    ("secret", "line"),
    [
        ("sk-9x9x", "Use {0} here, and {0} there."),
        ("9x9x", "Pin: {0}{0}"),
        ("Zelda Quill", "Names: {0} {0}."),
        ("12 Rua Augusta, Lisboa", "{0}, {0}"),
    ],
)
def test_a_text_that_was_redacted_twice_from_one_line_does_not_come_back(s, secret, line):
    s.in_memory("four", line.format(secret)), s.sync(), s.ws.redact("/", secret)
    s.on_disk("one", "1"), (s.folder / "copy.md").write_text(f"It is {secret}.")
    s.sync()
    files = s.equal()
    assert files["/a.md"] == TEXT.replace("one", "1").replace("four", line.format("(redacted)"))
    assert files["/copy.md"] == "It is (redacted)."


def test_two_redacted_texts_of_which_one_is_in_the_other_do_not_come_back(s):
    s.in_memory("four", "Ask Zelda; she is Zelda Quill."), s.sync()
    s.ws.redact("/", "Zelda Quill"), s.ws.redact("/", "Zelda")
    s.on_disk("one", "1"), s.sync()
    assert "\nAsk (redacted); she is (redacted).\n" in s.equal()["/a.md"]


def test_an_edit_between_two_redacted_texts_is_held(s):
    s.in_memory("four", "9x9x and 9x9x"), s.sync(), s.ws.redact("/", "9x9x")
    s.on_disk(" and ", " or ")
    assert s.sync().refused == ["/a.md"]
    assert b"9x9x" not in stored_text(s.ws.store)


def test_a_file_that_becomes_too_large_or_a_key_is_neither_sent_nor_deleted(s):
    s.admin.set_policy("default", None, {"limits": {"file_bytes": 200}})
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----\n"
    local = {"a.md": "x" * 201, "c.md": key}
    for name, text in local.items():
        (s.folder / name).write_text(text)
    for _ in range(2):
        report = s.sync()
        assert report.skipped == ["/a.md", "/c.md"] and "private key" in report.notes["/c.md"]
    assert s.fs.cat(["/a.md", "/c.md"]) == {"/a.md": TEXT.encode(), "/c.md": b"sea\n"}
    assert {name: (s.folder / name).read_text() for name in local} == local


@pytest.mark.parametrize(("call", "name"), [("scandir", "d"), ("open", "d/b.md")])
def test_what_cannot_be_read_is_not_taken_for_deleted(s, monkeypatch, call, name):
    def denied(path, *rest, usual=getattr(os, call), **options):  # noqa: B008
        if str(path) == str(s.folder / name):
            raise PermissionError(errno.EACCES, "Permission denied")
        return usual(path, *rest, **options)

    s.on_disk("bee", "be", "d/b.md")
    with monkeypatch.context() as patch:
        patch.setattr(os, call, denied)
        assert s.sync().notes[f"/{name}"] == "It cannot be read: Permission denied."
    assert s.fs.cat("/d/b.md") == b"bee\n"
    s.sync()
    assert s.equal()["/d/b.md"] == "be\n"


def test_a_write_that_the_disk_refuses_is_made_by_the_next_sync(s, monkeypatch):
    s.in_memory("sea", "see", "/c.md")
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write", Mock(side_effect=OSError(errno.ENOSPC, "Disk full")))
        assert "Disk full" in s.sync().notes["/c.md"]
    s.sync()
    assert s.equal()["/c.md"] == "see\n"


def test_a_kill_after_a_removal_does_not_delete_the_file_once_it_is_restored(s, monkeypatch):
    def remove_and_die(folder, path, remove=Folder.remove):
        remove(folder, path)
        raise KeyboardInterrupt

    s.fs.rm("/c.md")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "remove", remove_and_die)
        s.sync()
    s.fs.pipe("/c.md", b"sea\n"), s.sync()
    assert s.equal()["/c.md"] == "sea\n"


def test_half_a_write_is_removed_and_never_sent_but_a_dry_run_leaves_it(s):
    (half := s.folder / f"{_TEMPORARY}1234").write_text("on")
    assert s.sync(dry_run=True).written == [] and half.exists()
    assert s.sync() == vfs.SyncReport() and not half.exists()


def test_names_that_memory_would_confuse_are_skipped(s):
    for name in ("d\\b.md", "caf\u00e9.md", "cafe\u0301.md"):
        (s.folder / name).write_text("other")
    report = s.sync()
    assert (report.written, report.skipped) == ([], ["/caf\u00e9.md", "/d\\b.md"])
    assert s.fs.cat("/d/b.md") == b"bee\n"


def test_an_erased_file_does_not_come_back_after_a_sync_that_left_it_half_merged(s):
    s.on_disk("one", "1"), s.in_memory("five", "5")
    with before_commit(s.ws.store, lambda: s.on_disk("two", "2")):
        s.sync()
    s.ws.erase("/a.md")
    assert s.sync().refused == ["/a.md"]
    assert b"sk-4711" not in stored_text(s.ws.store)


def test_a_mistaken_sync_changes_neither_side(s):
    s.ws.tag("v1"), s.on_disk("one", "1"), s.in_memory("sea", "see", "/c.md")
    with pytest.raises(InvalidInputError, match="prefer is"):
        s.sync(prefer="disk")
    with pytest.raises(NotADirectoryError):
        s.ws.sync(s.folder / "a.md")
    with pytest.raises(AccessDeniedError):
        s.ws.at("v1").sync(s.folder)
    assert (s.fs.read_text("/a.md"), (s.folder / "c.md").read_text()) == (TEXT, "sea\n")
