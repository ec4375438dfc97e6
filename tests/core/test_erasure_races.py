"""Text that was read before a redaction or a purge is never stored after it."""

import json
from contextlib import suppress

import pytest

import vfs
from tests.races import before_commit, stored_text
from vfs._files import editor_saves
from vfs._review.reviewer_edits import approve_edited, starting_points
from vfs.agent_tools import Toolkit
from vfs.agent_tools.reflection import compact
from vfs.backends._sql import commits
from vfs.backends._sql.dialect import ConnectionLostError
from vfs.errors import ConflictError, ProposalClosedError

KEY = "sk-live-4711"
NOTE = f"one\n{KEY}\nthree\nfour\n".encode()
REDACTED = NOTE.replace(KEY.encode(), b"(redacted)")


def workspace(url, **options):
    ws = vfs.connect(url, org="acme", agent="notes", user="dana", **options)
    ws.fs.pipe("/user/a.md", NOTE)
    assert KEY.encode() in stored_text(ws.store)
    return ws


@pytest.fixture
def ws(any_url):
    return workspace(any_url)


def is_erased(ws):
    return KEY.encode() not in stored_text(ws.store)


def append(ws):
    return Toolkit(ws, "c-1").call("append", path="/user/a.md", content="five\n", reason="Told")


@pytest.mark.parametrize("review", [True, False])
def test_an_append_in_flight_is_made_again_on_the_redacted_text(any_url, review):
    ws = workspace(any_url, review=review)
    with before_commit(ws.store, lambda: ws.redact("/", KEY), scope="user"):
        assert append(ws).ok
    assert is_erased(ws)
    for proposal in ws.review.pending():
        proposal.approve()
    assert ws.fs.cat("/user/a.md") == REDACTED + b"five\n"


@pytest.mark.parametrize("review", [True, False])
def test_an_append_in_flight_does_not_bring_a_purged_user_back(any_url, review):
    ws, admin = workspace(any_url, review=review), vfs.admin(any_url)
    with before_commit(ws.store, lambda: admin.purge("acme", user="dana"), scope="user"):
        assert not append(ws).ok
    assert is_erased(ws)
    assert admin.users("acme") == []


def test_an_approval_in_flight_leaves_the_redacted_proposal_waiting(ws):
    Toolkit(ws, "c-1").call("write", path="/user/b.md", content=KEY, reason="Told")
    with before_commit(ws.store, lambda: ws.redact("/", KEY)), pytest.raises(ProposalClosedError):
        ws.review.pending()[0].approve()
    ws.review.pending()[0].approve()
    assert ws.fs.cat("/user/b.md") == b"(redacted)"
    assert is_erased(ws)


@pytest.mark.parametrize("target", ["/user/b.md", "/b.md"])
@pytest.mark.parametrize("call", ["copy", "mv"])
def test_a_copy_or_a_move_in_flight_carries_the_redacted_text(ws, call, target):
    with before_commit(ws.store, lambda: ws.redact("/", KEY)):
        getattr(ws.fs, call)("/user/a.md", target)
    assert ws.fs.cat(target) == REDACTED
    assert is_erased(ws)


def test_a_restore_in_flight_brings_back_the_redacted_text(ws):
    version = ws.fs.info("/user/a.md")["version"]
    ws.fs.pipe("/user/a.md", b"clean\n")
    with before_commit(ws.store, lambda: ws.redact("/", KEY)):
        ws.restore("/user/a.md", version)
    assert ws.fs.cat("/user/a.md") == REDACTED
    assert is_erased(ws)


def test_a_revert_in_flight_brings_back_the_redacted_text(any_url):
    ws = workspace(any_url, review=False)
    Toolkit(ws, "c-1").call("delete", path="/user/a.md", reason="Told")
    with before_commit(ws.store, lambda: ws.redact("/", KEY), scope="user"):
        ws.revert("c-1")
    assert ws.fs.cat("/user/a.md") == REDACTED
    assert is_erased(ws)


def test_a_transaction_that_read_the_text_is_refused(ws):
    with (
        before_commit(ws.store, lambda: vfs.connect(**ws._settings.arguments).redact("/", KEY)),
        pytest.raises(ConflictError),
        ws.fs.transaction,
    ):
        ws.fs.pipe("/b.md", ws.fs.cat("/user/a.md"))
    assert is_erased(ws)


def test_a_clone_in_flight_is_refused(ws, any_url):
    ws.fs.pipe("/a.md", NOTE)
    with before_commit(ws.store, lambda: ws.redact("/", KEY)), pytest.raises(ConflictError):
        vfs.admin(any_url).clone("acme", "notes", "copy")
    assert is_erased(ws)


def test_what_a_model_wrote_from_the_text_is_not_proposed(ws):
    def model(prompt):
        assert KEY in prompt
        ws.redact("/", KEY)
        change = {"tool": "write", "path": "/user/a.md", "content": KEY, "reason": "Shorter"}
        return json.dumps({"changes": [change]})

    with pytest.raises(ConflictError, match="erased"):
        compact(ws, "/user/a.md", model)
    assert ws.fs.cat("/user/a.md") == REDACTED
    assert is_erased(ws)


def test_a_reviewers_edit_that_began_before_a_redaction_is_refused(ws):
    append(ws)
    (proposal,) = ws.review.pending()
    texts = starting_points(proposal)
    ws.redact("/", KEY)
    with pytest.raises(ProposalClosedError):
        approve_edited(proposal, texts)
    assert is_erased(ws)


@pytest.mark.parametrize("mode", ["r+b", "ab"])
def test_a_file_that_was_open_does_not_store_the_text_again(ws, mode):
    with suppress(ConflictError), ws.fs.open("/user/a.md", mode) as file:
        ws.redact("/", KEY)
        file.write(b"1")
    assert is_erased(ws)


def test_a_commit_that_is_sent_again_after_a_redaction_carries_the_redacted_text(
    sqlite_url, monkeypatch
):
    ws = workspace(sqlite_url)

    def lose_the_connection(*_):
        monkeypatch.setattr(commits, "_first_try", first_try)
        ws.redact("/", KEY)
        raise ConnectionLostError("Cut.")

    first_try = commits._first_try
    monkeypatch.setattr(commits, "_first_try", lose_the_connection)
    ws.fs.cp("/user/a.md", "/copy.md")
    assert ws.fs.cat("/copy.md") == REDACTED
    assert is_erased(ws)


def test_a_file_that_is_redacted_and_moved_while_it_is_edited_is_not_saved(sqlite_url):
    ws = workspace(sqlite_url)
    ws.fs.mv("/user/a.md", "/user/b.md"), ws.redact("/", KEY)
    with pytest.raises(ConflictError, match="erased"):
        editor_saves.save(ws._session, "/user/a.md", NOTE, NOTE + b"five\n", None)
    assert ws.fs.cat(ws.fs.find("/")) == {"/user/b.md": REDACTED}
    assert is_erased(ws)
