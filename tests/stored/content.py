"""What goes into a sample of any format, and what users can see of it. The first release runs it."""

import hashlib
import json
from datetime import timedelta

import vfs
from vfs.agent_tools import Toolkit
from vfs.agent_tools.reflection import consolidate

SKILL = "---\nname: book\ndescription: Book a trip\n---\nAsk for dates first.\n"
NOTES = {
    f"/notes/{n}.md": f"# Note {n}\n{f'Hotel number{n} is near the station. ' * 20}\n".encode()
    for n in range(105)  # enough that both indexes are saved
}
ODD_FILES = {
    "/台北/café.md": "\ufeff一\r\n二\r\n".encode(),
    "/image.bin": bytes(range(256)),
    "/empty.txt": b"",
}


def embed(texts):
    return [[text.count(letter) + 1.0 for letter in "aeinost"] for text in texts]


def workspace(url, **more):
    mounts = {"/team": vfs.Mount("travel"), "/common": vfs.Mount(vfs.Space.shared("common"))}
    given = {"org": "acme", "agent": "trips", "user": "dana", "timezone": "UTC", **more}
    return vfs.connect(url, mounts=mounts, **given)


def fill(url, folder):
    """Use every feature that stores something. Returns a token's secret."""
    admin = vfs.admin(url, actor="operator")
    _erased_history(url, admin)
    with workspace(url, embedder=embed) as ws:
        _files(ws, folder)
        _conversation(ws)
        ws.cards.save("state", "home city", "Leeds", values="single", date="2024-01-01")
        ws.cards.save("state", "home city", "York", date="2025-02-01")
        ws.cards.save("event", "Kyoto trip", "Booked.", date="2025-06-17", tags=["JP = Japan"])
        ws.cards.save("knowledge", "Rail pass", "Buy it before leaving.", links=["Kyoto trip"])
        ws.confirm("/AGENTS.md")
        consolidate(ws, lambda prompt: '{"changes": []}')
        if not url.startswith("s3"):  # which keeps its indexes outside the bucket
            assert Toolkit(ws, "c-1").call("grep", pattern="number42").paths == ["/notes/42.md"]
            ws.reindex()
    admin.tokens.create("old", role="viewer", org="acme")
    admin.tokens.revoke(admin.tokens.list()[0].id)
    return admin.tokens.create("kim", role="reviewer", org="acme")


def _erased_history(url, admin):
    with workspace(url, org="other") as ws:
        for text in (b"first\n", b"second\n"):
            ws.fs.pipe("/pruned.md", text)
        Toolkit(ws, "c-0").call("write", path="/expired.md", content="Too late\n")
    admin.gc(history=timedelta(0), proposals=timedelta(0))
    with workspace(url, user="gone") as ws:
        ws.fs.pipe("/user/AGENTS.md", b"Private\n")
        ws.fs.pipe("/left-behind.md", b"By someone who left\n")
    admin.purge("acme", user="gone")


def _files(ws, folder):
    (script := folder / "agent/skills/book/run.sh").parent.mkdir(parents=True)
    script.write_text("#!/bin/sh\n"), script.chmod(0o755)
    script.with_name("SKILL.md").write_text(SKILL)
    ws.import_from(folder / "agent", reason="Imported")
    fs = ws.fs
    fs.pipe(NOTES | ODD_FILES)
    fs.pipe("/AGENTS.md", b"Plan trips.\nThe code is hunter2.\n")
    ws.redact("/", "hunter2")
    fs.pipe("/tools.json", b'{"mcpServers": {"rail": {"url": "https://example.com/mcp"}}}')
    fs.pipe("/subagents/scout.md", b"---\nname: scout\ndescription: Finds hotels\n---\nLook.\n")
    for path in ("/org/policy.md", "/team/plan.md", "/common/terms.md", "/user/AGENTS.md"):
        fs.pipe(path, f"This is {path}.\n".encode())
    for number in range(34):  # past one checkpoint on S3
        fs.pipe_file("/log.md", b"Entry %d\n" % number, "append", reason=f"Day {number}")
    fs.mv("/notes/0.md", "/moved.md"), fs.mv("/notes/1.md", "/user/moved.md")
    fs.rm("/notes/2.md"), fs.mkdir("/empty")
    fs.pipe("/notes/3.md", b"A mistake\n")
    ws.restore("/notes/3.md", ws.history("/notes/3.md")[-1].version)


def _conversation(ws):
    ws.conversations.append("c-1", "user", "Book Kyoto.", name="Dana", at="2025-06-17T09:30", id=1)
    ws.conversations.append("c-1", "assistant", "Done.\n## user", at="2025-06-18T10:00", id=2)
    tools = Toolkit(ws, "c-1")
    tools.system_prompt()
    tools.call("read", path="/moved.md")
    tools.call("write", path="/scratch/draft.md", content="A draft\n")
    ws.review.approve(_propose(tools, "/user/AGENTS.md", "Use trains.\n"), by="kim")
    ws.review.reject(_propose(tools, "/rejected.md", "No\n"), reason="Not that")
    _propose(tools, "/AGENTS.md", "Be brief.\n"), _propose(tools, "/AGENTS.md", "Be kind.\n")
    _propose(tools, "/withdrawn.md", "Never mind\n")
    tools.call("delete", path="/withdrawn.md")


def _propose(tools, path, content):
    return tools.call("append", path=path, content=content, reason="Asked").proposal_id


def observe(url):
    """Only named fields of public calls, so that a later release may add others."""
    admin = vfs.admin(url)
    seen = {
        "spaces": [[*info.space, info.version, info.size] for info in admin.spaces()],
        "tokens": fields(admin.tokens.list(), "id name role org agent user created_at"),
        "proposals": sorted(
            admin.sql(
                "SELECT id, path, status, actor, reason, conversation, decided_by, verdict "
                "FROM vfs_proposals"
            ).rows
        ),
        "reads": sorted(admin.sql("SELECT org, scope, path, r.reads FROM vfs_reads r").rows),
        "acme": _observe_workspace(workspace(url)),
        "other": _observe_workspace(workspace(url, org="other")),
    }
    return json.loads(json.dumps(seen, default=str))


def _observe_workspace(ws):
    fs, history, conversations = ws.fs, ws.history(), ws.conversations.list()
    written = (v for v in history if v.action != "delete" and not fs.isdir(v.path))
    return {
        "entries": {
            path: [info[key] for key in "type size version mtime actor executable".split()]
            for path, info in fs.find("/", withdirs=True, detail=True).items()
            if info.get("version")
        },
        "contents": {path: short_hash(content) for path, content in fs.cat(fs.find("/")).items()},
        "history": fields(history, "path version action actor reason conversation approved_by at"),
        "versions": [short_hash(fs.cat_file(v.path, version=v.version)) for v in written],
        "pending": fields(ws.review.pending(), "id paths reason conversation user at"),
        "state": fields(ws.cards.state(), "key value since"),
        "conversations": {
            each.id: [
                fields(ws.conversations.messages(each.id), "role text name at id"),
                fields(ws.conversations.seen(each.id), "path version how"),
            ]
            for each in conversations
        },
    }


def fields(items, names):
    return [[getattr(item, name) for name in names.split()] for item in items]


def short_hash(content):
    return hashlib.sha256(content).hexdigest()[:12]
