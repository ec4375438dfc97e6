import pytest

import vfs
from vfs import errors
from vfs.agent_tools import Toolkit


def test_reserved_names_are_refused_and_their_neighbours_are_not(url):
    ws = vfs.connect(url, mounts={"/org": None, "/notes": vfs.Mount("team")})
    for path in ("/user/a", "/user", "/scratch/a", "/org/a"):
        with pytest.raises(PermissionError, match="reserved"):
            ws.fs.pipe(path, b"")
    ws.fs.pipe(dict.fromkeys(["/users/a", "/notes2/a", "/notes/a"], b""))
    assert vfs.connect(url).fs.find("/") == ["/notes2/a", "/users/a"]
    assert ws.fs.ls("/", detail=False) == ["/conversations", "/notes", "/notes2", "/users"]


def test_a_nested_mount_covers_what_was_there(url):
    vfs.connect(url).fs.pipe("/lib/shared/covered", b"kiwi")
    ws = vfs.connect(url, mounts={"/lib/shared": vfs.Mount(vfs.Space.shared("lib"))})
    ws.fs.pipe({"/lib/shared/a": b"kiwi", "/lib/own": b"kiwi"})
    expected = ["/lib/own", "/lib/shared/a"]
    assert ws.fs.find("/") == Toolkit(ws).call("grep", pattern="kiwi").paths == expected
    assert Toolkit(ws).call("glob", pattern="**/shared/*").paths == ["/lib/shared/a"]
    with pytest.raises(PermissionError, match="mount"):
        ws.fs.rm("/lib", recursive=True)


def test_a_folder_above_a_mount_is_stored_once_it_is_written_in(url):
    ws = vfs.connect(url, mounts={"/lib/shared": vfs.Mount("team")})
    assert ws.fs.ls("/lib", detail=False) == ["/lib/shared"]
    ws.fs.pipe("/lib/own", b"")
    assert vfs.connect(url).fs.isdir("/lib")


def test_a_mount_on_another_store(url, tmp_path):
    ws = vfs.connect(url, mounts={"/archive": vfs.Mount("old", store=tmp_path / "other.db")})
    ws.fs.pipe("/d/a", b"x")
    ws.fs.mv("/d", "/archive/d")
    assert ws.fs.cat(ws.fs.find("/")) == {"/archive/d/a": b"x"}
    assert [info.space.name for info in vfs.admin(tmp_path / "other.db").spaces()] == ["old"]


def test_a_move_across_spaces_adds_first_and_can_be_run_again(ws, tools, monkeypatch):
    ws.fs.pipe("/a", b"x")
    commit = ws.store.commit

    def fail_in_the_agents_space(space, change):
        if space.scope == "agent":
            raise errors.StoreUnavailableError("down")
        return commit(space, change)

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(ws.store, "commit", fail_in_the_agents_space)
        tools.call("move", source="/a", destination="/user/a")
    assert ws.fs.find("/") == ["/a", "/user/a"]
    assert tools.call("move", source="/a", destination="/user/a").ok
    assert ws.fs.find("/") == ["/user/a"]


def test_agents_only_read_the_org_and_conversations(url):
    rules = {"**": "allow"}
    tools = Toolkit(vfs.connect(url, rules=rules))
    for path in ("/org/a", "/conversations/a"):
        assert "read-only" in tools.call("write", path=path, content="x").text
        with pytest.raises(PermissionError):
            tools.fs.pipe(path, b"x")
    opened = vfs.connect(url, mounts={"/org": vfs.Mount("org", access="allow")})
    assert Toolkit(opened).call("write", path="/org/a", content="x").ok
    assert tools.fs.cat("/org/a") == b"x"


@pytest.mark.parametrize(
    "options",
    [
        {"org": None},
        {"agent": ""},
        {"user": True},
        {"user": "a\0b"},
        {"user": "x" * 513},
        {"review": None},
        {"timezone": "Mars/Olympus"},
        {"rules": {"*.md": "deny"}},
        {"checks": {"*.md": "house-style"}},
        {"on_proposal": "notify"},
        {"mounts": {"/x": "team"}},
        {"mounts": {"/x": vfs.Mount("org")}},
        {"mounts": {"/x": vfs.Mount("user")}},
    ],
)
def test_wrong_arguments(sqlite_url, options):
    with pytest.raises(errors.InvalidInputError):
        vfs.connect(sqlite_url, **options)


def test_cloning_an_agent(ws):
    ws.fs.pipe({"/d/a": b"1", "/user/private": b"2"})
    ws.fs.mkdir("/empty")
    admin = vfs.admin(ws.store)
    assert admin.clone("acme", "notes", "copy", to_org="other") == 1
    clone = vfs.connect(ws.store, org="other", agent="copy", user="dana").fs
    assert clone.cat(clone.find("/")) == {"/d/a": b"1"} and clone.isdir("/empty")
    with pytest.raises(FileExistsError):
        admin.clone("acme", "notes", "copy", to_org="other")
    with pytest.raises(FileNotFoundError):
        admin.clone("acme", "nobody", "copy")


def test_a_missing_user_id_never_purges_the_org(ws):
    ws.fs.pipe("/a", b"")
    with pytest.raises(ValueError, match="user"):
        vfs.admin(ws.store).purge("acme", user=None)
    assert ws.fs.exists("/a")


def test_a_misspelt_access_is_refused():
    with pytest.raises(errors.ConfigurationError, match="not 'read-only'"):
        vfs.Mount("team", access="read-only")


def test_a_mount_point_cannot_be_removed_as_an_empty_folder(sqlite_url):
    fs = vfs.connect(sqlite_url, user="dana").fs
    with pytest.raises(errors.VfsError, match="mount"):
        fs.rmdir("/user")
    assert fs.isdir("/user")
