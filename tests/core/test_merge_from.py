from datetime import UTC, datetime, timedelta

import pytest

import vfs
from tests.races import before_commit, stored_text
from vfs._files import records
from vfs._files.session import Session
from vfs._review.reviewer_edits import starting_points
from vfs.errors import ConfigurationError, InvalidInputError

TEXT = "one\ntwo\nthree\nfour\nfive\n"


class Pair:
    def __init__(self, url):
        self.admin = vfs.admin(url)
        self.template = vfs.connect(url, org="vendor", agent="template")
        self.template.fs.pipe({"/AGENTS.md": TEXT.encode(), "/d/a.md": b"a\n", "/b.md": b"b\n"})
        self.admin.clone("vendor", "template", "copy", to_org="acme")
        self.copy = vfs.connect(url, org="acme", agent="copy")

    def update(self, **options):
        return self.copy.merge_from("template", org="vendor", **options)

    def merge_back(self, **options):
        return self.template.merge_from("copy", org="acme", **options)


@pytest.fixture
def pair(any_url):
    return Pair(any_url)


@pytest.fixture
def local(sqlite_url):
    return Pair(sqlite_url)


def change(ws, old, new):
    ws.fs.write_text("/AGENTS.md", ws.fs.read_text("/AGENTS.md").replace(old, new))


def words(ws):
    return " ".join(ws.fs.read_text("/AGENTS.md").split())


def test_a_copy_takes_an_update_and_keeps_what_it_learned(pair):
    change(pair.template, "one", "1"), pair.template.fs.mv("/d", "/e", recursive=True)
    pair.template.fs.rm("/b.md")
    change(pair.copy, "five", "5"), pair.copy.fs.pipe({"/d/a.md": b"a\nours\n", "/own.md": b"x"})
    pair.admin.gc(history=timedelta(0))
    heads, planned = pair.admin.spaces(), pair.update(dry_run=True)
    assert pair.admin.spaces() == heads and pair.update() == planned
    assert (planned.written, planned.deleted) == (["/AGENTS.md", "/e/a.md"], ["/b.md", "/d/a.md"])
    assert words(pair.copy) == "1 two three four 5" and pair.copy.fs.cat("/e/a.md") == b"a\nours\n"
    heads = pair.admin.spaces()
    assert pair.update() == vfs.MergeReport() and pair.admin.spaces() == heads
    assert pair.admin.copies("vendor", "template") == [vfs.Space.of_agent("acme", "copy")]


def test_merges_go_back_and_forth(pair):
    for number, (ws, merge) in enumerate(
        [(pair.copy, pair.merge_back), (pair.template, pair.update)] * 2
    ):
        change(ws, ["one", "0", "1", "2"][number], str(number))
        assert merge().written == ["/AGENTS.md"]
    assert words(pair.copy) == words(pair.template) == "3 two three four five"
    assert pair.admin.copies("acme", "copy") == []


def test_a_conflict_waits_in_the_inbox_and_is_proposed_once(pair):
    change(pair.template, "one", "theirs"), change(pair.copy, "one", "ours")
    first = pair.update()
    assert first.conflicts == ["/AGENTS.md"] and words(pair.copy).startswith("ours")
    assert pair.update() == first and pair.merge_back(dry_run=True).conflicts == ["/AGENTS.md"]
    change(pair.template, "five", "5")
    pair.update()
    (proposal,) = pair.copy.review.pending()
    assert pair.copy.review.get(first.proposal_ids[0]).successor == proposal.id
    marked, version = starting_points(proposal)["/AGENTS.md"]
    assert b"ours" in marked and b"theirs" in marked and marked.endswith(b"5\n")
    proposal.approve(edits={"/AGENTS.md": "both\n"}, seen={"/AGENTS.md": version})
    assert pair.update() == vfs.MergeReport()


def test_a_rejected_conflict_is_settled(local):
    change(local.template, "one", "theirs"), change(local.copy, "one", "ours")
    local.copy.review.reject(local.update().proposal_ids[0])
    change(local.template, "five", "5")
    assert not local.update().conflicts and words(local.copy) == "ours two three four 5"


def test_a_proposed_merge_counts_only_once_it_is_approved(local):
    heard = []
    local.copy = vfs.connect(local.admin.store, org="acme", agent="copy", on_proposal=heard.append)
    change(local.template, "one", "1"), local.template.fs.mv("/b.md", "/c.md")
    local.copy.review.reject(local.update(propose=True).proposal_ids[0])
    assert local.merge_back() == vfs.MergeReport() and words(local.template).startswith("1")
    local.copy.review.approve(local.update(propose=True).proposal_ids[0])
    assert (
        words(local.copy).startswith("1") and local.copy.history("/c.md")[0].moved_from == "/b.md"
    )
    assert len(heard) == 2 and local.update() == vfs.MergeReport()


def test_a_refused_file_comes_once_it_is_allowed(local):
    local.admin.set_policy("acme", None, {"limits": {"file_bytes": 30}})
    local.template.fs.pipe({"/big.md": b"x" * 31, "/small.md": b"x"})
    report = local.update()
    assert (report.written, report.refused) == (["/small.md"], ["/big.md"])
    local.admin.set_policy("acme", None, None)
    assert local.update().written == ["/big.md"]


def test_a_clone_and_a_merge_at_a_tag(local):
    local.template.tag("v1"), change(local.template, "one", "1")
    local.template.tag("v2"), change(local.template, "two", "2")
    local.admin.clone("vendor", "template", "old", at="v1")
    old = vfs.connect(local.admin.store, org="vendor", agent="old")
    assert words(old).startswith("one two")
    old.merge_from("template", at="v2")
    assert words(old).startswith("1 two")
    local.template.merge_from("old")
    with pytest.raises(InvalidInputError, match="would undo work"):
        old.merge_from("template", at="v1")


def test_a_clone_with_no_recorded_base_takes_a_named_one(local):
    mount = local.copy._settings.mounts.require("/")
    (record,) = records.load(mount, records.keys(mount, "#merge"))
    Session.of_space(mount).change(lambda d: records.delete(d, mount, record.key, record.version))
    change(local.template, "one", "1"), change(local.copy, "five", "5")
    with pytest.raises(ConfigurationError, match="no recorded base") as raised:
        local.update()
    local.update(base=datetime.fromisoformat(str(raised.value).split()[-1].rstrip(".")))
    change(local.template, "three", "3"), local.update()
    assert words(local.copy) == "1 two 3 four 5" and local.admin.copies("vendor", "template")


def test_a_merge_in_flight_carries_no_redacted_text(pair):
    change(pair.template, "one", "sk-4711")
    with before_commit(pair.admin.store, lambda: pair.template.redact("/", "sk-4711")):
        pair.update()
    assert b"sk-4711" not in stored_text(pair.admin.store) and "(redacted)" in words(pair.copy)


def test_a_copy_does_not_bring_back_what_the_template_redacted(local):
    local.template.redact("/", "hre")
    change(local.copy, "five", "5"), local.copy.fs.pipe("/new.md", b"three")
    assert "redacted" in local.merge_back().notes["/new.md"]
    assert words(local.template) == "one two t(redacted)e four 5"
    assert local.template.fs.cat("/new.md") == b"t(redacted)e"


def test_a_moment_before_the_template_existed_is_no_source(local):
    with pytest.raises(vfs.errors.NotFoundError):
        local.update(at=datetime(2020, 1, 1, tzinfo=UTC))


def test_a_copys_edit_of_a_redacted_line_is_refused(local):
    change(local.template, "one", "key sk-4711 here"), local.update()
    local.template.redact("/", "sk-4711"), change(local.copy, "here", "there")
    change(local.copy, "five", "5")
    assert local.merge_back().refused == ["/AGENTS.md"]
    assert "sk-4711" not in words(local.template) and local.template.review.pending() == []


def test_a_template_that_was_purged_and_made_again_deletes_nothing_in_its_copy(local):
    local.admin.purge("vendor", agent="template")
    local.template.fs.pipe("/other.md", b"x")
    with pytest.raises(ConfigurationError, match="purged"):
        local.update()
    assert local.copy.fs.find("/") == ["/AGENTS.md", "/b.md", "/d/a.md"]


def test_a_proposed_merge_that_gc_dropped_is_offered_again(local):
    change(local.template, "one", "1")
    local.copy.review.reject(local.update(propose=True).proposal_ids[0])
    local.admin.gc(history=timedelta(0), proposals=timedelta(0))
    local.update()
    assert words(local.copy) == "1 two three four five"


def test_nothing_is_merged_into_itself_or_into_the_past(local):
    local.copy.tag("v1"), change(local.template, "one", "1")
    with pytest.raises(InvalidInputError, match="into itself"):
        local.copy.merge_from("copy", at="v1")
    with pytest.raises(vfs.errors.AccessDeniedError):
        local.copy.at("v1").merge_from("template", org="vendor")
    assert words(local.copy).startswith("one")
