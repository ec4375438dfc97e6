"""What happens between gc's look at a space and its commit neither fails it nor is lost."""

from datetime import timedelta

import pytest

import vfs
from vfs._files.draft import Draft
from vfs.agent_tools import Toolkit


@pytest.fixture
def ws(sqlite_url):
    return vfs.connect(sqlite_url, org="acme", user="dana")


@pytest.fixture
def before_removal(monkeypatch):
    """Act once, after gc has chosen what goes."""

    def arrange(act):
        remove = Draft.remove

        def racing(*arguments, **options):
            monkeypatch.setattr(Draft, "remove", remove)
            act()
            return remove(*arguments, **options)

        monkeypatch.setattr(Draft, "remove", racing)

    return arrange


def write(ws, path):
    assert Toolkit(ws, "c").call("write", path=path, content="text").ok


@pytest.mark.parametrize("what", ["scratch", "conversations"])
def test_a_user_is_purged_meanwhile(ws, before_removal, what):
    write(ws, "/scratch/drafts/a.md")
    ws.conversations.append("c", "user", "Hello")
    admin = vfs.admin(ws.store)
    before_removal(lambda: admin.purge("acme", user="dana"))
    report = admin.gc(**{what: timedelta(0)})
    assert (report.scratch_files, report.conversations) == (0, 0)
    assert [info for info in admin.spaces() if info.space.user] == []


def test_scratch_that_is_written_meanwhile_stays(ws, before_removal):
    write(ws, "/scratch/drafts/old.md")
    before_removal(lambda: write(ws, "/scratch/drafts/new.md"))
    vfs.admin(ws.store).gc(scratch=timedelta(0))
    assert Toolkit(ws, "c").call("read", path="/scratch/drafts/new.md").ok


def test_a_conversation_that_begins_meanwhile_stays(ws, before_removal):
    ws.conversations.append("old", "user", "Hello")
    before_removal(lambda: ws.conversations.append("new", "user", "Hello"))
    assert vfs.admin(ws.store).gc(conversations=timedelta(0)).conversations == 1
    assert [each.id for each in ws.conversations.list()] == ["new"]


def test_a_file_that_enters_a_folder_just_found_empty_stays(ws, monkeypatch):
    is_empty = Draft.is_empty

    def racing(*arguments):
        monkeypatch.setattr(Draft, "is_empty", is_empty)
        found = is_empty(*arguments)
        write(ws, "/scratch/drafts/new.md")
        return found

    write(ws, "/scratch/drafts/old.md")
    monkeypatch.setattr(Draft, "is_empty", racing)
    vfs.admin(ws.store).gc(scratch=timedelta(0))
    assert Toolkit(ws, "c").call("read", path="/scratch/drafts/new.md").ok
