import json
import time
from datetime import timedelta

import pytest

import vfs
from vfs import Limits, Mount, Space
from vfs._files.session import Session
from vfs._operations.spaces import whole
from vfs._policy import storage
from vfs.agent_tools import Toolkit
from vfs.errors import (
    AccessDeniedError,
    ConfigurationError,
    FormatError,
    InvalidInputError,
    LimitError,
    StoreUnavailableError,
)
from vfs.store import _polling

POLICY = {
    "review": True,
    "rules": {"/hr/**": "hidden", "/cache/**": "allow"},
    "mounts": {"/team": {"space": "recruiting", "access": "review"}},
    "limits": {"file_bytes": 1_000_000, "org_bytes": 10**9},
    "checks": {"/data/*.json": {"schema": {"type": "object"}}, "*.txt": {"name": "house-style"}},
}


@pytest.fixture
def admin(sqlite_url):
    return vfs.admin(sqlite_url, actor="kim")


def connect(admin, **options):
    return vfs.connect(admin.store, **{"org": "acme", "agent": "notes", **options})


def fate(ws, path):
    """What becomes of an agent's write."""
    done = Toolkit(ws).call("write", path=path, content="text")
    return "refused" if not done.ok else "waits" if done.proposal_id else "saved"


def no_ampersand(path, content):
    return "Write out 'and'." if b"&" in content else None


def test_a_policy_is_stored_with_its_history_migrated_and_purged(any_url, tmp_path):
    admin, copy = vfs.admin(any_url, actor="kim"), vfs.admin(tmp_path / "copy.db")
    assert admin.policy("acme", "notes") is None and admin.store.stored_format() == 1
    admin.set_policy("acme", None, {"cards": False})
    admin.set_policy("acme", "notes", {"review": False}, reason="Trial")
    admin.set_policy("acme", "notes", None)
    admin.set_policy("acme", "notes", POLICY)
    assert admin.store.stored_format() == 2
    admin.gc(history=timedelta(0))
    admin.migrate(copy.store)
    for each in (admin, copy):
        assert each.policy("acme", "notes") == POLICY and each.store.stored_format() == 2
        assert [(v.actor, v.reason, v.policy) for v in each.policy_history("acme", "notes")] == [
            ("kim", None, POLICY),
            ("kim", None, None),
            ("kim", "Trial", {"review": False}),
        ]
        assert fate(connect(each), "/hr/a.md") == "refused"
        assert each.verify() == []
    admin.purge("acme", agent="notes")
    assert fate(connect(admin), "/hr/a.md") == "waits"
    assert admin.policy_history("acme", "notes") == [] and admin.policy("acme") == {"cards": False}
    admin.purge("acme")
    assert admin.policy("acme") is None


@pytest.mark.parametrize(
    ("policy", "arguments", "path", "expected"),
    [
        ({"review": True}, {"review": False}, "/a.md", "waits"),
        ({"review": False}, {}, "/a.md", "saved"),
        ({"review": True}, {"rules": {"/**": "allow"}}, "/a.md", "waits"),
        ({"review": True}, {"mounts": {"/": Mount("agent", access="allow")}}, "/a.md", "waits"),
        ({"review": True}, {"mounts": {"/x": Mount("x", access="allow")}}, "/x/a.md", "waits"),
        ({"cards": False}, {"review": False}, "/a.md", "saved"),
        ({"cards": False}, {"rules": {"/**": "allow"}}, "/a.md", "saved"),
        ({"rules": {"/b/**": "allow"}}, {"rules": {"/**": "allow"}}, "/a.md", "waits"),
        ({"rules": {"/**": "allow"}}, {"rules": {"/a.md": "readonly"}}, "/a.md", "refused"),
        ({"rules": {"/a.md": "hidden"}}, {"rules": {"/a.md": "allow"}}, "/a.md", "refused"),
        ({"rules": {"/a.md": "review"}}, {"review": False}, "/a.md", "waits"),
        ({"rules": {"/a.md": "review"}}, {"review": False}, "/b.md", "saved"),
        (
            {"mounts": {"/t": {"space": "t", "access": "review"}}},
            {"review": False},
            "/t/a",
            "waits",
        ),
        (
            {"mounts": {"/t": {"space": "t", "access": "readonly"}}},
            {"mounts": {"/t": Mount("t")}},
            "/t/a",
            "refused",
        ),
        (
            {"mounts": {"/t": {"space": "t", "access": "readonly"}}},
            {"mounts": {"/t": Mount("u")}},
            "/t/a",
            "refused",
        ),
        (
            {"mounts": {"/t": {"space": "t"}}},
            {"mounts": {"/org": Mount("org")}},
            "/org/a",
            "refused",
        ),
        ({"mounts": {"/t": None}}, {"mounts": {"/t": Mount("t")}}, "/t/a", "refused"),
        ({"mounts": {"/org": {"access": "allow"}}}, {}, "/org/a", "saved"),
        ({"mounts": {"/user": {"access": "allow"}}}, {}, "/user/a", "refused"),
        ({"mounts": {"/user": {"access": "allow"}}}, {"user": "dana"}, "/user/a", "saved"),
        ({"mounts": {"/scratch": None}}, {}, "/scratch/a", "refused"),
        ({"limits": {"file_bytes": 3}}, {"limits": Limits(file_bytes=9)}, "/a", "refused"),
        ({"limits": {"file_bytes": 9}}, {"limits": Limits(file_bytes=3)}, "/a", "refused"),
        ({"limits": {"file_bytes": 9}}, {}, "/a", "waits"),
        ({"checks": {}}, {"checks": {"*": lambda *_: "No."}}, "/a", "refused"),
    ],
)
def test_arguments_can_only_be_stricter_than_a_policy(admin, policy, arguments, path, expected):
    admin.set_policy("acme", "notes", policy)
    assert fate(connect(admin, **arguments), path) == expected


def test_a_space_cannot_be_moved_out_from_under_its_rules(admin):
    admin.set_policy("acme", None, {"rules": {"/hr/**": "hidden"}})
    ws = connect(admin, mounts={"/": None, "/x": Mount("agent")})
    with pytest.raises(ConfigurationError, match="rules would not follow"):
        Toolkit(ws).call("read", path="/x/hr/a.md")


def test_an_agents_keys_override_its_orgs_and_their_rules_are_joined(admin):
    org = {
        "review": True,
        "rules": {"/a": "readonly"},
        "limits": {"file_bytes": 1, "space_bytes": 9},
    }
    agent = {"review": False, "rules": {"/a": "allow", "/b": "hidden"}, "limits": {"file_bytes": 5}}
    admin.set_policy("acme", None, org)
    admin.set_policy("acme", "notes", agent)
    ws = connect(admin)
    fates = [fate(ws, path) for path in ("/a", "/b", "/c", "/d", "/e")]
    assert fates == ["refused", "refused", "saved", "saved", "refused"]
    assert fate(connect(admin, agent="other"), "/c") == "refused"
    assert fate(connect(admin, org="other"), "/a") == "waits"


def test_the_other_settings_reach_the_prompt_and_the_tools(admin):
    tools = Toolkit(ws := connect(admin, timezone="UTC", review=False))
    assert "save_card" in str(tools.schemas()) and "'proposals'" not in str(tools.schemas())
    policy = {"cards": False, "review": True, "timezone": "Asia/Taipei"}
    admin.set_policy("acme", None, policy | {"stale_after": timedelta(0)})
    assert "save_card" not in str(tools.schemas()) + tools.system_prompt()
    assert tools.call("proposals").ok
    ws.conversations.append("c", "user", "Hello")
    assert ws.conversations.messages("c")[0].at.utcoffset() == timedelta(hours=8)
    ws.fs.pipe("/a.md", b"old")
    assert "stale" in [finding.kind for finding in ws.audit()]


def test_a_persons_write_lands_in_the_policys_mount(admin):
    admin.set_policy("acme", None, POLICY)
    connect(admin).fs.pipe("/team/a.md", b"ours")
    assert admin.store.read(Space.of_team("acme", "recruiting"), ["/a.md"])[0].content == b"ours"


def test_a_schema_refuses_with_the_line_and_fetches_nothing(admin):
    schema = {"properties": {"n": {"type": "integer"}, "far": {"$ref": "https://x.invalid/s"}}}
    admin.set_policy("acme", None, {"checks": {"/data/*.json": {"schema": schema}}})
    fs = connect(admin).fs
    fs.pipe("/data/a.json", b'\xef\xbb\xbf{"n": 1}\r\n')
    with pytest.raises(FormatError, match=r"line 2 \(n\).*'x' is not of type 'integer'"):
        fs.pipe("/data/a.json", b'{\n"n": "x"}')
    with pytest.raises(FormatError, match="not valid JSON"):
        fs.pipe("/data/a.json", b"{")
    with pytest.raises(FormatError, match="does not define"):
        fs.pipe("/data/a.json", b'{"far": 1}')


def test_a_process_that_lacks_a_named_check_reads_but_does_not_write(admin):
    admin.set_policy("acme", "notes", POLICY)
    ws = connect(admin, named_checks={"house-style": no_ampersand})
    ws.fs.pipe("/a.txt", b"this and that")
    with pytest.raises(FormatError, match="Write out"):
        ws.fs.pipe("/a.txt", b"this & that")
    assert connect(admin).fs.cat("/a.txt") == b"this and that"
    with pytest.raises(FormatError, match=r"'house-style'.*does not have it"):
        connect(admin).fs.pipe("/a.txt", b"fine")


def test_a_named_check_is_found_by_entry_point(admin, tmp_path, monkeypatch):
    (info := tmp_path / "style-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: style\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vfs.checks]\ninstalled = installed_style:check\n")
    (tmp_path / "installed_style.py").write_text("check = lambda path, content: 'Too dull.'")
    monkeypatch.syspath_prepend(tmp_path)
    admin.set_policy("acme", None, {"checks": {"*": {"name": "installed"}}})
    with pytest.raises(FormatError, match="Too dull"):
        connect(admin).fs.pipe("/a", b"text")


def test_approval_obeys_the_policy_of_the_agent_that_proposed(admin):
    ws, checks = connect(admin, user="dana"), {"house-style": no_ampersand}
    bad, good = (
        Toolkit(ws).call("write", path=f"/user/{n}.txt", content=n).proposal_id for n in "&a"
    )
    admin.set_policy("acme", "notes", {**POLICY, "rules": {"/user/a.txt": "readonly"}})
    other = connect(admin, agent="other", user="dana", named_checks=checks)
    with_check = vfs.admin(admin.store, named_checks=checks)
    for proposal in (other.review.get(bad), with_check.proposal(bad), admin.proposal(good)):
        with pytest.raises(FormatError):
            proposal.approve()
    assert with_check.proposal(good).warnings == ["/user/a.txt: The agent may no longer change it."]
    with_check.proposal(good).approve()
    assert ws.fs.ls("/user", detail=False) == ["/user/a.txt"]


def test_a_clone_keeps_to_the_new_agents_limits(admin):
    connect(admin).fs.pipe("/a", b"long")
    admin.set_policy("acme", "copy", {"limits": {"file_bytes": 1}})
    with pytest.raises(LimitError):
        admin.clone("acme", "notes", "copy")


def test_a_transaction_commits_under_the_policy_of_its_end(admin):
    fs = Toolkit(connect(admin, review=False)).fs
    with pytest.raises(AccessDeniedError), fs.transaction:
        fs.pipe("/a", b"1")
        admin.set_policy("acme", None, {"rules": {"/a": "readonly"}})
        fs.pipe("/b", b"2")
    assert connect(admin).fs.find("/") == []


def test_cached_context_and_search_follow_a_new_rule(admin):
    tools = Toolkit(ws := connect(admin))
    ws.fs.pipe("/hr/pay.md", b"# Salaries\n")
    shown = lambda: [tools.system_prompt(), tools.call("search", query="salaries").text]  # noqa: E731
    assert all("/hr/pay.md" in text for text in shown())
    admin.set_policy("acme", None, {"rules": {"/hr/**": "hidden"}})
    assert not any("/hr" in text for text in shown())


def test_calls_within_a_second_ask_for_the_policy_once(admin, monkeypatch):
    admin.set_policy("acme", None, POLICY)
    asked, describe_all, now = [], admin.store.describe_all, [time.monotonic() + 1]
    monkeypatch.setattr(admin.store, "describe_all", lambda s: asked.append(s) or describe_all(s))
    monkeypatch.setattr(_polling, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for _ in range(5):
        connect(admin).fs.exists("/a")
    assert len(asked) == 1
    now[0] += 1.01
    connect(admin).fs.exists("/a")
    assert len(asked) == 2


@pytest.mark.parametrize("damage", [b"{", b'{"from_a_later_release": 1}', b"[]", b"\0"])
def test_a_policy_that_cannot_be_read_closes_the_door(admin, damage):
    ws = connect(admin)
    ws.fs.pipe("/a.md", b"text")
    admin.set_policy("acme", None, POLICY)
    home = whole(admin.store, storage.space_of("acme", None))
    Session.of_space(home).change(lambda draft: draft.put(storage.PATH, damage))
    _polling.note_change()
    for call in (lambda: Toolkit(ws).call("read", path="/a.md"), ws.context, lambda: ws.fs.ls("/")):
        with pytest.raises(ConfigurationError, match="policy of the org 'acme' cannot be read"):
            call()
    assert admin.gc().scratch_files == 0 and "policy" in str(admin.verify())
    admin.set_policy("acme", None, POLICY)
    assert ws.fs.cat("/a.md") == b"text"


def test_an_outage_does_not_fall_back_to_no_policy(admin, monkeypatch):
    def down(spaces):
        raise StoreUnavailableError("Down.")

    admin.set_policy("other", None, POLICY)
    monkeypatch.setattr(admin.store, "describe_all", down)
    with pytest.raises(StoreUnavailableError):
        Toolkit(connect(admin)).call("ls")


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"rule": {}}, "Did you mean rules"),
        ({"review": "no"}, "true or false"),
        ({"rules": {"/a": "hiden"}}, "Did you mean hidden"),
        ({"rules": {"": "hidden"}}, "empty"),
        ({"rules": ["/a"]}, "must be a map"),
        ({"mounts": {"/t": {"space": "t", "store": "x.db"}}}, "holds no store"),
        ({"mounts": {"/t": {}}}, "Give its space"),
        ({"mounts": {"/t": {"space": {"team": "x", "y": 1}}}}, "A space"),
        ({"mounts": {"/t": {"space": "agent"}}}, "mount the same space"),
        ({"mounts": {"/t": "readonly"}}, "A mount is a map"),
        ({"checks": {"*": "house-style"}}, "A check is a map"),
        ({"checks": {"*": {"name": ""}}}, "must be text"),
        ({"limits": {"file_bytes": "1MB"}}, "whole number"),
        ({"limits": {"file_bytes": True}}, "whole number"),
        ({"checks": {"*": no_ampersand}}, "give its name"),
        ({"checks": {"*": {"schema": {"type": "nothing"}}}}, "not a JSON Schema"),
        ({"timezone": "Mars"}, "not a time zone"),
        ({"stale_after": 90}, "not an age"),
        ({"embedder": "x" * 2**18}, "past the limit"),
        ([], "is a map"),
    ],
)
def test_a_bad_policy_is_refused_and_leaves_the_format_alone(admin, policy, message):
    with pytest.raises(InvalidInputError, match=message):
        admin.set_policy("acme", None, policy)
    assert admin.policy("acme") is None and admin.store.stored_format() == 1


def test_an_orgs_mount_that_would_break_an_agent_is_refused(admin):
    admin.set_policy("acme", "notes", {"mounts": {"/a": {"space": "t"}}})
    with pytest.raises(ConfigurationError, match="for the agent 'notes'"):
        admin.set_policy("acme", None, {"mounts": {"/b": {"space": "t"}}})


@pytest.mark.parametrize("scope", ["feed", "tags", "tokens"])
def test_no_other_setting_can_be_mounted(scope):
    with pytest.raises(ConfigurationError, match=f"The {scope} cannot be mounted"):
        Mount(vfs.Space(scope, "acme"))


def test_no_workspace_can_reach_a_policy(admin):
    admin.set_policy("acme", None, POLICY)
    with pytest.raises(ConfigurationError, match="cannot be mounted"):
        Mount(storage.space_of("acme", None))
    assert "No matches" in Toolkit(connect(admin)).call("grep", pattern="hidden").text
    assert json.loads(json.dumps(admin.policy("acme"))) == POLICY


def test_a_mount_that_hides_an_agents_files_is_warned_of(admin, caplog):
    connect(admin).fs.pipe("/team/old.md", b"text")
    admin.set_policy("acme", None, POLICY)
    assert "'notes' has files at /team, which the policy's mount now hides" in caplog.text


def test_a_policy_mounts_another_agent_and_each_users_own_files(admin):
    connect(admin, agent="wiki").fs.pipe("/a.md", b"ours")
    connect(admin, org="other", agent="wiki").fs.pipe("/a.md", b"theirs")
    connect(admin, user="dana").fs.pipe("/user/a.md", b"private")
    mounts = {"/wiki": {"space": {"agent": "wiki"}}, "/me": {"space": "user"}, "/user": None}
    admin.set_policy("acme", "notes", {"mounts": mounts})
    for user, own in (("dana", {"/me/a.md": b"private"}), ("lee", {}), (None, {})):
        fs = connect(admin, user=user).fs
        assert fs.cat(fs.find("/")) == {"/wiki/a.md": b"ours", **own}
    assert fate(connect(admin), "/wiki/a.md") == "waits"


def test_a_named_check_that_cannot_be_imported_lets_nothing_through(admin, tmp_path, monkeypatch):
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vfs.checks]\nbroken = no_such_module:check\n")
    monkeypatch.syspath_prepend(tmp_path)
    admin.set_policy("acme", None, {"checks": {"*": {"name": "broken"}}})
    with pytest.raises(FormatError, match="'broken' cannot be loaded"):
        connect(admin).fs.pipe("/a", b"text")


def test_a_damaged_policy_blocks_neither_its_history_nor_an_agents_policy(admin):
    admin.set_policy("acme", None, {"review": True})
    home = whole(admin.store, storage.space_of("acme", None))
    Session.of_space(home).change(lambda draft: draft.put(storage.PATH, b"{"))
    assert [each.policy for each in admin.policy_history("acme")] == [{}, {"review": True}]
    admin.set_policy("acme", "notes", policy := {"mounts": {"/t": {"space": "t"}}})
    assert admin.policy("acme", "notes") == policy


def test_an_agent_cannot_delete_a_folder_that_holds_a_read_only_file(admin):
    ws = connect(admin, review=False, rules={"/d/law.md": "readonly"})
    ws.fs.pipe({"/d/law.md": b"law", "/d/note.md": b"note"})
    done = Toolkit(ws).call("delete", path="/d", recursive=True)
    assert "/d includes /d/law.md, which is read-only" in done.text
    assert ws.fs.find("/d") == ["/d/law.md", "/d/note.md"]
