import json
from datetime import timedelta

import pytest

import vfs
from vfs.agent_tools import Toolkit
from vfs.errors import AlreadyExistsError, NotFoundError
from vfs.testing._base import agent


def export(url, folder, user="dana"):
    report = vfs.admin(url).export_user("acme", user, folder)
    everything = b"\n".join(f.read_bytes() for f in folder.rglob("*") if f.is_file())
    return report, json.loads((folder / "index.json").read_text()), everything


def test_all_of_one_person_and_nothing_of_another(any_url, tmp_path):
    dana, erin = (vfs.connect(any_url, org="acme", user=user) for user in ("dana", "erin"))
    admin, folder = vfs.admin(any_url), tmp_path / "out"
    vfs.connect(any_url, org="other", user="dana").fs.pipe("/user/a", b"erin of another org")
    erin.fs.pipe({"/shared.md": b"erin's line\n", "/user/erin.md": b"erin"}, reason="erin's")
    dana.fs.pipe("/shared.md", b"erin's line\nmine\n", reason="my reason")
    dana.fs.pipe("/shared.md", b"mine\n")
    dana.fs.pipe("/shared.md", b"mine\nerin's line\n")
    dana.fs.mv("/shared.md", "/moved.md")
    vfs.connect(any_url, org="acme", user="erin", actor="dana").fs.pipe("/user/erin.md", b"erin!")
    dana.fs.pipe("/user/a.md", b"first")
    vfs.connect(any_url, org="acme", user="dana", actor="erin").fs.pipe(
        "/user/a.md", b"second", reason="erin's"
    )
    dana.fs.pipe("/user/a.md", b" and more", mode="append")
    other_agent = vfs.connect(any_url, org="acme", agent="second", user="dana")
    other_agent.conversations.append("c-2", "user", "my words")
    agent(other_agent, "c-2").write("/scratch/a", "my scratch", None)
    Toolkit(dana, "c-1").call("read", path="/moved.md")
    agent(dana, "c-3").write("/rejected.md", "no", "my rejected reason")
    admin.pending()[0].reject("erin's verdict", by="erin")
    agent(dana, "c-3").write("/edited.md", "draft", None)
    admin.pending()[0].approve("erin", edits={"/edited.md": "erin's edit"})
    agent(erin, "erin-1").write("/erin.md", "erin", "erin's")
    admin.pending()[0].reject("my verdict", by="dana")
    agent(dana, "c-3").append("/moved.md", "my pending line\n", None)
    secret = admin.tokens.create("laptop", role="viewer", org="acme", user="dana")
    admin.tokens.create("phone", role="viewer", org="acme", user="erin")

    report, index, everything = export(any_url, folder)
    assert b"erin" not in everything
    assert secret.encode() not in everything
    for text in ("words", "scratch", "reason", "rejected reason", "verdict", "pending line"):
        assert f"my {text}".encode() in everything
    versions = index["files"][0]["versions"]
    kept = [(folder / v["saved_as"]).read_bytes()[: v["size"]] for v in versions]
    assert kept == [b"second and more", b"second", b"first"]
    assert [line for c in index["shared_changes"] for line in c["lines"] or ()] == ["mine"]
    assert sorted(p["status"] for p in index["proposals"]) == ["approved", "pending", "rejected"]
    seen = {s["conversation"]: [f["path"] for f in s["files"]] for s in index["seen"]}
    assert seen["c-1"] == ["/moved.md"]
    assert [token["name"] for token in index["tokens"]] == ["laptop"]
    readme = (folder / "README.txt").read_text()
    for note in ("/edited.md", "other people's own spaces: 1."):
        assert note in " ".join(report.left_out)
        assert note in readme


def test_pruned_history_does_not_make_a_whole_file_theirs(sqlite_url, tmp_path):
    vfs.connect(sqlite_url, org="acme", user="erin").fs.pipe("/a", b"erin\n")
    vfs.connect(sqlite_url, org="acme", user="dana").fs.pipe("/a", b"erin\nmine\n")
    vfs.admin(sqlite_url).gc(history=timedelta(0))
    report, _, everything = export(sqlite_url, tmp_path / "out")
    assert b"erin" not in everything
    assert "shared file /a " in report.left_out[0]


def test_hostile_names_stay_inside_and_apart(sqlite_url, tmp_path):
    user, folder = "../../x\n\x1b[2J", tmp_path / "deep" / "out"
    ws = vfs.connect(sqlite_url, org="acme", agent="../..", user=user)
    names = ["a.md", "A.md", "CON", "a:b", "台" * 300, "dot."]
    ws.fs.pipe({f"/user/{name}": name.encode() for name in names})
    ws.conversations.append("../../c", "user", "Hello")
    _, index, _ = export(sqlite_url, folder, user)
    places = {f["path"]: f["versions"][0]["saved_as"] for f in index["files"]}
    assert [(folder / places[f"/{name}"]).read_text() for name in names] == names
    assert len({place.lower() for place in places.values()}) == len(names)
    assert list(folder.parent.iterdir()) == [folder]
    assert "\x1b" not in (folder / "README.txt").read_text()


def test_it_overwrites_nothing_and_leaves_nothing_when_it_fails(ws, tmp_path):
    ws.fs.pipe("/user/a", b"a")
    admin, folder = vfs.admin(ws.store), tmp_path / "out"
    with pytest.raises(NotFoundError, match="Nothing is held"):
        admin.export_user("acme", "dnaa", folder)
    with pytest.raises(ZeroDivisionError):
        admin.export_user("acme", "dana", folder, progress=lambda done, total: 1 / (total - done))
    assert not folder.exists()
    admin.export_user("acme", "dana", folder)
    for taken in (folder, folder / "index.json"):
        with pytest.raises(AlreadyExistsError):
            admin.export_user("acme", "dana", taken)


def test_proposed_files_are_exported_but_not_a_colleagues_bytes_or_reasons(sqlite_url, tmp_path):
    dana, erin = (vfs.connect(sqlite_url, org="acme", user=user) for user in ("dana", "erin"))
    erin.fs.pipe("/logo.png", b"\0erin")
    agent(erin, "erin-1").write("/erin.md", "erin", "erin's")
    erin.review.pending()[0].approve("dana")
    agent(dana, "c-1").write("/new.md", "my new file", None)
    Toolkit(dana, "c-2").fs.mv("/logo.png", "/moved.png")

    report, index, everything = export(sqlite_url, folder := tmp_path / "out")
    assert b"erin" not in everything
    (saved,) = (f["saved_as"] for p in index["proposals"] for f in p["files"] if "saved_as" in f)
    assert (folder / saved).read_text() == "my new file"
    assert "shared binary file /moved.png" in " ".join(report.left_out)
    assert sum("approved_a_change_at" in decision for decision in index["decisions"]) == 1


def test_an_export_names_no_other_author_of_the_users_own_files(sqlite_url, tmp_path):
    mounts = {"/dana": vfs.Mount(vfs.Space.of_user("acme", "dana"))}
    erin = vfs.connect(sqlite_url, org="acme", user="erin", mounts=mounts)
    erin.fs.pipe("/dana/a.md", b"About Dana", reason="erin's reason")
    _, _, everything = export(sqlite_url, tmp_path / "out")
    assert b"About Dana" in everything and b"erin" not in everything
