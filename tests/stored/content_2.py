"""What format 2 added to a sample. It has orgs of its own, so that no policy binds the first part."""

import json
import random
from pathlib import Path

import platformdirs
from starlette.testclient import TestClient

import vfs
from tests.receiver import receiving
from tests.stored.content import fields, short_hash
from vfs._base.ids import digest
from vfs._webhooks import hooks
from vfs.agent_tools import Toolkit
from vfs.console.api import create_app

HANDBOOK = Path(__file__).parents[1] / "documents/samples/handbook.docx"
LARGE = b"The same line again.\n" * 13_000  # enough for a grep filter, and for a second transcript
ORG_POLICY = {"rules": {"/hr/**": "hidden"}, "limits": {"org_bytes": 10**7}}
AGENT_POLICY = {
    "review": True,
    "rules": {"/cache/**": "allow"},
    "mounts": {"/team": {"space": "hiring", "access": "readonly"}},
    "checks": {"/data/*.json": {"schema": {"type": "object"}}},
    "cards": True,
    "stale_after": "30d",
    "timezone": "Asia/Taipei",
}
SYNCED = {"kept.md": "Kept\n", "edited.md": "One\n", "deleted.md": "Soon gone\n"}
READ = [f"/read/{number}.md" for number in range(20)]  # more than one record holds


def template(url):
    return vfs.connect(url, org="globex", agent="template", user="lee")


def copy(url):
    return vfs.connect(url, org="initech", agent="copy", actor="operator")


def fill(url, folder):
    """Use every feature that stores something new. Returns what a client would have kept."""
    admin = vfs.admin(url, actor="operator")
    admin.set_policy("globex", None, {"review": False}, reason="A first try")
    admin.set_policy("globex", None, ORG_POLICY, reason="Hide pay")
    admin.set_policy("globex", "template", AGENT_POLICY)
    with template(url) as ws:
        _tags_and_merges(ws, admin)
        _files_and_cards(ws)
        _bucket_objects(url)
        _conversations(ws)
        notes = {"sync": _sync(ws, folder / "synced")}
        notes["admin"] = admin.tokens.create("ada", role="admin", org="globex")
        notes["agent"] = admin.tokens.create("bot", role="agent", org="globex", agent="template")
        _put_once(url, notes["agent"])
        filters = {"types": ["commit"], "agents": ["template"], "paths": ["/late.md"]}
        _, notes["webhook"] = admin.webhooks.add("https://example.com/", org="globex", **filters)
    notes["cursor"] = admin.changes(None).cursor  # over so many spaces that it needs a checkpoint
    ws.fs.pipe("/late.md", b"After the cursor\n")
    return notes


def _tags_and_merges(ws, admin):
    ws.fs.pipe({"/AGENTS.md": b"Hire well.\n", "/tone.md": b"Plain\n", "/org/terms.md": b"Old\n"})
    ws.tag("stable", reason="First"), ws.tag("dropped"), ws.delete_tag("dropped")
    admin.clone("globex", "template", "copy", to_org="initech", at="stable")
    ws.fs.pipe({"/AGENTS.md": b"Hire fairly.\n", "/tone.md": b"Warm\n"})
    ws.tag("stable", reason="Second")
    with copy(ws.store) as other:
        other.fs.pipe("/tone.md", b"Formal\n")
        assert other.merge_from("template", org="globex").conflicts == ["/tone.md"]
    ws.fs.pipe({"/AGENTS.md": b"Hire fairly.\nAnswer everyone.\n", "/org/terms.md": b"New\n"})


def _files_and_cards(ws):
    ws.fs.pipe({"/hr/pay.md": b"Secret\n", "/erased.md": b"Forget this\n", "/large.txt": LARGE})
    ws.erase("/erased.md")
    ws.fs.pipe("/handbook.docx", HANDBOOK.read_bytes())
    ws.cards.save("state", "employer", "Acme", values="single")  # since a day that is not known
    ws.cards.save("state", "desk", "4F", values="single", date="2025-03-01")
    ws.cards.retract("desk", "4F", instead="5F")
    ws.text("/handbook.docx"), Toolkit(ws).call("grep", pattern="same line")


def _bucket_objects(url):
    """A write from another org leaves a mark, and a long history an object of current files."""
    mounts = {"/guest": vfs.Mount(vfs.Space.of_team("globex", "hiring"))}
    guest = vfs.connect(url, org="initech", actor="operator", mounts=mounts)
    guest.fs.pipe(
        "/guest/note.md", random.Random(0).randbytes(17_000 if url.startswith("s3") else 10)
    )
    guest.fs.pipe("/guest/note.md", b"From another org\n")


def _conversations(ws):
    for id, text in enumerate([LARGE.decode(), "Second", "Third"], start=1):
        ws.conversations.append("long", "user", text, id=id, at="2025-06-17T09:30")
    ws.fs.pipe(dict.fromkeys(READ, b"Read me\n"))
    tools = Toolkit(ws, "long")
    for path in READ:
        tools.call("read", path=path)
    ids = [
        Toolkit(ws, f"c-{text}").call("write", path="/plan.md", content=text).proposal_id
        for text in "123"
    ]
    ws.review.approve(ids[1], by="kim", edits={"/plan.md": "Two\n"})  # which supersedes the first


def _sync(ws, folder):
    """Return the state that is kept beside the store, in the user's state folder."""
    _write(folder, SYNCED)
    ws.sync(folder, path="/synced")
    return json.loads(_state_file(ws, folder).read_text())


def _write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def _state_file(ws, folder):
    pair = [str(folder.resolve()), ws.store.identity()[0], vfs.Space.of_agent(ws.org, ws.agent)]
    name = digest(json.dumps([*pair, "/synced", "/"]))
    return platformdirs.user_state_path("vfs") / "sync" / f"{name}.json"


def _put_once(url, token):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "first-try"}
    client = TestClient(create_app(url), "http://localhost/api/v1", headers=headers)
    return client.put("/files/cache/once.md", content=b"Once\n").raise_for_status()


def observe(url):
    """Only named fields of public calls, so that a later release may add others."""
    admin, ws = vfs.admin(url), template(url)
    seen = {
        "policies": [
            fields(admin.policy_history("globex", agent), "version policy actor reason at")
            for agent in (None, "template")
        ],
        "tags": fields([*ws.tags(), *ws.tag_history("stable")], "name versions actor reason at"),
        "copies": admin.copies("globex", "template"),
        "webhooks": fields(admin.webhooks.list(), "id url org types agents paths"),
        "pending": fields(admin.pending("globex") + admin.pending("initech"), "id paths at"),
        "history": fields(ws.history(), "path version action actor reason approved_by at"),
        "guest": [short_hash(ws.fs.cat_file("/team/note.md", version=number)) for number in (1, 2)],
        "state": fields(ws.cards.state(), "key value since is_start_known"),
        "seen": fields(ws.conversations.seen("long"), "path version how"),
    }
    return json.loads(json.dumps(seen, default=str))


def check(url, notes, folder):
    """Use each kind of data as a later process would."""
    admin = vfs.admin(url)
    with template(url) as ws:
        (event,) = admin.changes(None, notes["cursor"]).events
        assert event.paths == ["/late.md"]
        assert _delivered(admin, notes["webhook"]) == ["/late.md"]
        assert admin.tokens.find(notes["admin"]).role == "admin"
        assert _put_once(url, notes["agent"]).headers["Idempotent-Replayed"] == "true"
        _check_policies(ws, admin)
        _check_tags_and_merges(ws)
        _check_files_and_cards(ws)
        _check_conversations(ws, admin)
        _check_sync(ws, notes["sync"], folder / "synced")


def _delivered(admin, secret):
    (hook,) = hooks.stored(admin.store, None)
    with receiving() as receiver:
        receiver.secret = secret
        hook.save(url=receiver.url)  # The sample cannot know this port.
        admin.webhooks.deliver()
        return receiver.told()


def _check_policies(ws, admin):
    assert admin.policy("globex") == ORG_POLICY
    assert admin.policy("globex", "template") == AGENT_POLICY
    tools = Toolkit(ws)
    assert ws.fs.exists("/hr/pay.md") and not tools.call("read", path="/hr/pay.md").ok
    assert not tools.call("write", path="/data/list.json", content="[]").ok


def _check_tags_and_merges(ws):
    assert [tag.reason for tag in ws.tag_history("stable")] == ["Second", "First"]
    tagged = {"/AGENTS.md": b"Hire fairly.\n", "/org/terms.md": b"Old\n"}
    assert ws.at("stable").fs.cat([*tagged]) == tagged
    other = copy(ws.store)
    (conflict,) = other.review.pending()
    conflict.reject("Ours stays")
    report = other.merge_from("template", org="globex")
    assert "/AGENTS.md" in report.written and report.conflicts == []
    assert other.fs.cat("/tone.md") == b"Formal\n"


def _check_files_and_cards(ws):
    assert not [version for version in ws.history() if version.path == "/erased.md"]
    assert "Travel handbook" in ws.text("/handbook.docx")
    assert Toolkit(ws).call("grep", pattern="same line", glob="*.txt").paths == ["/large.txt"]
    states = fields(ws.cards.state(), "key value is_start_known")
    assert states == [["desk", "5F", True], ["employer", "Acme", False]]


def _check_conversations(ws, admin):
    ws.conversations.append("long", "user", "A repeat of the first", id=1)
    assert [message.id for message in ws.conversations.messages("long")] == ["1", "2", "3"]
    assert {seen.path for seen in ws.conversations.seen("long")} == {*READ}
    query = "SELECT id FROM vfs_proposals WHERE path = '/plan.md' ORDER BY at"
    proposals = [ws.review.get(id) for (id,) in admin.sql(query).rows]
    assert [each.status for each in proposals] == ["superseded", "approved", "pending"]
    assert ws.fs.cat("/plan.md") == b"Two\n"


def _check_sync(ws, state, folder):
    """Without its state, a sync would bring the deleted file back and report a conflict."""
    _write(folder, {"kept.md": SYNCED["kept.md"], "edited.md": "One\nTwo\n"})
    (file := _state_file(ws, folder)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(state))
    report = ws.sync(folder, path="/synced")
    assert (report.written, report.deleted) == (["/synced/edited.md"], ["/synced/deleted.md"])
