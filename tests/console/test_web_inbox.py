"""The inbox, conversations and signing in, as far as the server decides what happens."""

import html
import re
from datetime import UTC, datetime
from unittest import mock

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import vfs
from tests.console.browsing import PICTURE, SECRET, propose
from tests.console.test_web_access import HOST, Elements
from vfs._base.caches import Cache
from vfs.agent_tools import Toolkit
from vfs.console._web import kept
from vfs.console.web import Visitor, create_app


class Console:
    """Mounted under a prefix, with the host's sign-in."""

    def __init__(self, url):
        self.url, self.visitor = url, Visitor(name="Kim", role="admin", org="acme")
        app = create_app(url, authenticate=lambda request: self.visitor)
        self.client = TestClient(Starlette(routes=[Mount("/memory", app)]), HOST)
        self.ws = self.workspace("helper", "dana")

    def workspace(self, agent, user):
        return vfs.connect(self.url, org="acme", agent=agent, user=user)

    def get(self, page="/", /, **query):
        return self.client.get(
            f"/memory{page}", params={"user": self.visitor.user or "dana"} | query
        )

    def post(self, address, **fields):
        return self.client.post(address, data=fields | {"csrf": self.client.cookies["vfs_csrf"]})

    def decide(self, verdict, *proposals):
        self.get()
        return self.post("/memory/decide", id=[one.id for one in proposals], verdict=verdict)


@pytest.fixture
def console(sqlite_url):
    return Console(sqlite_url)


def words(response):
    main = re.sub(r"</?(ins|del)>", "", response.text.partition("<main")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def reasons(response):
    return re.findall(r'<h2 id="why-\w+">(.*?)</h2>', response.text)


def attributes(response, tag, name):
    return [
        own[name] for found, own in Elements(response.text).found if found == tag and name in own
    ]


def link(response, part):
    return next(href for href in attributes(response, "a", "href") if part in href)


def write(ws, name, conversation="monday", content="A note.\n"):
    result = Toolkit(ws, conversation).call("write", path=f"/{name}", content=content, reason=name)
    return ws.review.get(result.proposal_id)


def test_a_queue_is_narrowed_and_all_that_match_are_approved(url):
    console = Console(url)
    other = console.workspace("writer", "mei")
    for n in range(23):
        write(console.ws, f"notes/{n:02}.md", f"talk-{n % 2}")
    write(other, "tea.md", content="Prefers OOLONG.\n")
    write(other, "key.md", content=f"{SECRET}\n")

    assert reasons(console.get())[:2] == ["key.md", "notes/00.md"]
    assert reasons(console.get(order="age"))[0] == "notes/00.md"
    assert reasons(console.get(for_user="mei")) == ["key.md", "tea.md"]
    assert reasons(console.get(q="oolong prefers")) == ["tea.md"]
    assert len(reasons(console.get(conversation="talk-1"))) == 11
    assert "Nothing matches" in words(console.get(q="zeppelin"))
    grouped = console.get(order="conversation")
    assert attributes(grouped, "div", "data-name") == ["monday", "talk-0", "talk-1"]
    assert "Select these 11" in words(grouped) and "Select the 24 with no flag" in words(grouped)
    assert attributes(console.get(order="agent", page=2), "div", "data-name") == [
        "helper",
        "writer",
    ]
    assert attributes(console.get(order="file"), "div", "data-name")[0] == "/key.md"
    assert console.get(order="colour").status_code == 400

    (stamp,) = attributes(grouped, "div", "data-stamp")
    assert console.get(order="conversation", since=stamp).status_code == 204

    last = console.get(by_agent="helper", page=9)
    assert "21–23 of 23" in words(last)
    first, *_ = (a for a in attributes(last, "form", "action") if "/decide?" in a)
    back = console.post(first, id=attributes(last, "article", "data-id")[0], verdict="reject")
    assert reasons(back) == ["notes/21.md", "notes/22.md"]

    everything = max(attributes(back, "input", "value"), key=len)
    write(console.ws, "late.md")
    done = console.post(first, id=everything, verdict="approve")
    assert "Approved 22 proposals." in words(done) and reasons(done) == ["late.md"]
    assert len(console.ws.fs.ls("/notes")) == 22 and len(other.review.pending()) == 2


def test_a_user_finds_only_their_own(console):
    other = console.workspace("helper", "mei")
    write(other, "user/hers.md", "secret-talk"), write(other, "old.md").reject()
    other.conversations.append("secret-talk", "user", "Hello")
    write(console.ws, "user/mine.md")
    assert len(reasons(console.get())) == 2 and "/old.md" in words(console.get("/decided"))

    console.visitor = Visitor(name="Dana", role="reviewer", org="acme", user="dana")
    assert reasons(console.get()) == ["user/mine.md"] and "mei" not in words(console.get())
    assert reasons(console.get(for_user="mei")) == []
    assert "/old.md" not in words(console.get("/decided"))
    assert "secret-talk" not in words(console.get("/conversations", q="secret"))


def test_a_warm_page_reads_no_proposal_and_no_transcript(console, monkeypatch):
    console.ws.conversations.append("monday", "user", "Hello")
    write(console.ws, "a.md"), write(console.ws, "b.md").approve()
    pages = ("/", "/decided", "/conversations")
    before = [console.get(page).text for page in pages]
    for method in ("find_proposals", "list", "log"):
        monkeypatch.setattr(type(console.ws.store), method, None)
    assert [console.get(page).text for page in pages] == before


def test_a_decision_redraws_no_other_card_and_lists_only_its_space(console, monkeypatch):
    console.ws.fs.pipe("/AGENTS.md", b"Be brief.\n")
    console.ws.conversations.append("monday", "user", "Hello")
    first, *_ = [write(console.ws, f"{name}.md") for name in "abc"]
    console.get()
    first.approve()
    console.ws.conversations.append("tuesday", "user", "Hello")
    monkeypatch.setattr(type(console.ws.store), "find_proposals", None)
    monkeypatch.setattr(kept, "card_of", None)
    assert reasons(console.get()) == ["b.md", "c.md"]


def test_a_kept_inbox_always_equals_a_new_one(url):
    console = Console(url)
    ws, admin = console.ws, vfs.admin(url)
    ws.fs.pipe({"/AGENTS.md": b"Be brief.\n", "/a.md": b"Old.\n", "/d/x.md": b"x"})
    ws.conversations.append("monday", "user", "Call Zelda")
    for name in ("a.md", "b.md", "c.md", "e/f.md", "user/g.md"):
        write(ws, name)
    write(ws, "AGENTS.md", content="Be brief. @later\n")
    propose(ws, "delete", path="/d", recursive=True)
    earlier = vfs.Message("assistant", "Noted", at=datetime(2026, 1, 1, tzinfo=UTC))
    shown = console.get().text
    changes = (
        lambda: ws.fs.pipe("/a.md", b"Changed.\n"),
        lambda: ws.fs.pipe("/later", b"Imported now.\n"),
        lambda: ws.fs.pipe("/d/y.md", b"y"),
        lambda: ws.fs.pipe("/AGENTS.md", b"Be brief. @c.md\n"),
        lambda: ws.fs.pipe("/user/g.md", b"The first file here.\n"),
        lambda: write(ws, "b.md", "tuesday", "Newer.\n"),
        lambda: ws.review.pending()[-1].reject(),
        lambda: (write(ws, "b.md", "friday"), ws.review.pending()[0].reject()),  # with a copy
        lambda: ws.conversations.extend("monday", [earlier]),
        lambda: ws.redact("/conversations", "Zelda"),
        lambda: admin.set_policy("acme", None, {"rules": {"/b.md": "readonly"}}),
        lambda: admin.purge("acme", user="dana"),
    )
    for step, change in enumerate(changes):
        change()
        before, shown, fresh = shown, console.get().text, Console(url)
        fresh.client.cookies = console.client.cookies
        with mock.patch.object(kept, "_kept", Cache(2**20)):
            assert shown == fresh.get().text, step
        assert shown != before, step


def test_what_is_erased_leaves_the_lists(console):
    console.ws.conversations.append("monday", "user", "Call Zelda")
    write(console.ws, "a.md", content="Zelda\n")
    pages = ("/", "/conversations")
    assert all("Zelda" in words(console.get(page, q="zelda")) for page in pages)
    console.ws.redact("/", "Zelda"), console.ws.redact("/conversations", "Zelda")
    assert all("Nothing matches" in words(console.get(page, q="zelda")) for page in pages)


def test_each_of_a_batch_is_accounted_for(console):
    ws, names = console.ws, [f"/a-file-with-a-rather-long-name-{n:02}.md" for n in range(16)]
    ws.fs.pipe(dict.fromkeys(names, b"five\n"))
    batch = [propose(ws, "edit", path=name, old="five", new="three") for name in names]
    ws.fs.pipe(dict.fromkeys(names[:8], b"four\n"))

    text = words(console.decide("approve", *batch))
    assert "Approved 8 proposals. 8 could not be approved." in text
    assert all(f"{name} changed in the meantime. conflict Resolve" in text for name in names[:8])
    assert all(f"{name} approved" in text for name in names[8:])
    for verdict in ("approve", "reject"):
        again = words(console.decide(verdict, batch[-1]))
        assert "It was already approved by Kim." in again and "1 proposal." not in again


TOOLS = b'{"ats": {"url": "https://ats.example.com"}}'


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("delete", {"path": "/policies", "recursive": True}, "Deletes /policies, 12 files deletes"),
        (
            "move",
            {"source": "/policies", "destination": "/old"},
            "Moves /policies to /old, 12 files",
        ),
        ("move", {"source": "/a.md", "destination": "/b.md"}, "/a.md → /b.md moved shared 1 one"),
        ("delete", {"path": "/tools.json"}, "The agent loses every server that it names: ats."),
        ("append", {"path": "/a.md", "content": "two\nthree\n"}, "Adds 2 lines to /a.md"),
        ("append", {"path": "/a.md", "content": "a\u202eb\n"}, "to /a.md hidden text"),
        ("edit", {"path": "/a.md", "old": "one", "new": "1"}, "Changes 1 line of /a.md"),
        (
            "write",
            {"path": "/new/b.md", "content": "x\n" * 300},
            "Creates /new/b.md long /new/b.md",
        ),
    ],
)
def test_a_card_says_what_it_does(console, tool, arguments, expected):
    console.ws.fs.pipe({f"/policies/{n}.md": b"Rule.\n" for n in range(12)})
    console.ws.fs.pipe({"/a.md": b"one\n", "/tools.json": TOOLS})
    propose(console.ws, tool, **arguments)
    text = words(console.get())
    assert expected in text
    assert tool != "move" or not re.search(r"\b(deleted|new)\b", text)


def test_a_picture_is_previewed_and_other_bytes_are_a_download(console):
    console.ws.fs.pipe({"/logo.png": PICTURE, "/page.png": b"<script>\0</script>"})
    for name in ("logo", "page"):
        propose(console.ws, "move", source=f"/{name}.png", destination=f"/new-{name}.png")
    inbox = console.get()
    (source,) = (src for src in attributes(inbox, "img", "src") if "/static/" not in src)
    picture = console.client.get(source)
    assert (picture.content, picture.headers["content-type"]) == (PICTURE, "image/png")
    other = console.client.get(link(inbox, "new-page.png&side"))
    assert other.headers["content-type"] == "application/octet-stream"


def test_decided_proposals_are_found_with_what_they_changed(url):
    console = Console(url)
    console.ws.fs.pipe("/a.md", b"five\n")
    edit = propose(console.ws, "edit", path="/a.md", old="five", new="three")
    edit.approve("Lee", edits={"/a.md": "two\n"})
    console.ws.fs.pipe("/a.md", b"nine\n")
    write(console.ws, "b.md").reject("Too chatty", by="Kim")

    assert re.search(
        "Creates /b.md.*rejected by Kim.*/a.md.*by Lee", words(console.get("/decided"))
    )
    assert "/a.md" not in words(console.get("/decided", q="chatty"))
    found = console.get("/decided", status="approved")
    assert "/b.md" not in words(found)
    assert "− five 1 + two" in words(console.client.get(link(found, edit.id)))
    waiting = write(console.ws, "c.md")
    assert "Creates /c.md" in words(console.get("/decided", q=waiting.id))


def test_always_allow_shows_what_it_covers_and_then_holds(url):
    console = Console(url)
    ws, admin = console.ws, vfs.admin(url)
    admin.set_policy("acme", "helper", {"rules": {"/n[[]1]/pay.md": "readonly"}})
    ws.fs.pipe({"/n[1]/old.md": b".", "/n[1]/pay.md": b".", "/n1/other.md": b"."})
    write(ws, "n[1]/new.md")

    only = console.client.get(link(console.get(), "/allow?"))
    assert "delete 1 file at once." in words(only)
    folder = console.client.get([a for a in attributes(only, "a", "href") if "top=" in a][-1])
    assert "/n[1]/new.md /n[1]/old.md A stricter rule would still hold 1 file" in words(folder)
    assert len(admin.policy("acme", "helper")["rules"]) == 1

    done = console.post(attributes(folder, "form", "action")[-1])
    assert "helper may now change" in words(done) and reasons(done) == ["n[1]/new.md"]
    assert admin.policy_history("acme", "helper")[0].actor == "Kim"
    tools = Toolkit(ws, "tuesday")
    assert tools.call("append", path="/n[1]/old.md", content="!").proposal_id is None
    assert tools.call("append", path="/n1/other.md", content="!").proposal_id
    assert console.post("/memory/allow?path=/n[1]/pay.md").status_code == 409
    assert console.post("/memory/allow?path=/a.md&top=/").status_code == 400
    assert "tell the agent what to do" in words(console.get("/allow", path="/AGENTS.md"))

    console.visitor = Visitor(name="Lee", role="reviewer", org="acme")
    assert "/allow" not in console.get().text


def test_a_conversation_is_found_by_id_words_or_day(console):
    for n in range(33):
        at = datetime(2026, 3, 1 + n % 3, 12, tzinfo=UTC)
        console.ws.conversations.append(f"talk-{n:02}", "user", f"About Topic{n:02}", at=at)
    console.workspace("writer", "mei").conversations.append("far/away", "user", "Hello")

    def found(**query):
        return re.findall(r"talk-\d+", words(console.get("/conversations", **query)))

    assert found(q="talk-07") == found(q="topic07 about") == ["talk-07"]
    assert len(found(day="2026-03-02")) == 11
    assert found(page=2) == ["talk-02", "talk-01", "talk-00"]
    console.ws.conversations.append("talk-00", "user", "Again")
    assert found()[0] == "talk-00"
    elsewhere = console.get("/conversation", id="far/away")
    assert "Hello" in words(console.client.get(link(elsewhere, "/conversation?")))


def test_a_conversations_changes_differ_and_undo_rejects_what_waits(url):
    console = Console(url)
    ws = console.ws
    ws.fs.pipe({"/a.md": b"five\n", "/b.md": b".", "/c.md": b"."})
    for text in ("Tidy up", "Please"):
        ws.conversations.append("monday", "user", text)
    propose(ws, "edit", path="/a.md", old="five", new="three").approve()
    propose(ws, "move", source="/b.md", destination="/d.md").approve()
    propose(ws, "delete", path="/c.md").approve()
    waiting, unrelated = write(ws, "e.md"), write(ws, "f.md", "tuesday")

    page = console.get("/conversation", id="monday")
    assert "pending Creates /e.md e.md deleted /c.md moved /b.md → /d.md edited /a.md" in words(
        page
    )
    assert "after it was recorded" not in words(page)
    undone = console.post(attributes(page, "form", "action")[-1])
    assert "Rejected 1 waiting proposal." in words(undone) and ws.fs.exists("/c.md")
    assert [ws.review.get(one.id).status for one in (waiting, unrelated)] == ["rejected", "pending"]
    assert "Rejected 1" in words(console.post("/memory/history/revert?user=dana&id=tuesday"))

    (path,) = ws.conversations.list()[0].paths
    ws.fs.pipe(path, ws.fs.cat_file(path).replace(b"Tidy", b"Mess"))
    assert "changed after it was recorded" in words(console.get("/conversation", id="monday"))


def token_for(url, org="acme"):
    return vfs.admin(url).tokens.create("Kim", role="reviewer", org=org)


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [(None, "/conversations?q=a%20b"), ("//example.com", "/"), ("/\\example.com", "/")],
)
def test_signing_in_leads_to_the_wanted_page(sqlite_url, wanted, reached):
    host = Starlette(routes=[Mount("/memory", create_app(sqlite_url))])
    client = TestClient(host, HOST, follow_redirects=False)
    page = client.get("/memory/conversations?q=a%20b")
    for token in ("wrong", token_for(sqlite_url)):
        csrf, remembered = attributes(page, "input", "value")
        form = {"csrf": csrf, "next": wanted or remembered, "token": token}
        page = client.post("/memory/sign-in", data=form)
    assert page.headers["location"] == f"/memory{reached}"


def test_consoles_on_two_ports_keep_their_own_sign_ins(sqlite_url, tmp_path):
    other = str(tmp_path / "other.db")
    first, second = (
        TestClient(create_app(url), f"{HOST}:{port}")
        for url, port in ((sqlite_url, 8700), (other, 8701))
    )
    second.cookies = first.cookies.jar
    first.get("/sign-in", params={"token": token_for(sqlite_url)})
    second.get("/sign-in", params={"token": token_for(other)})
    assert (first.get("/").status_code, second.get("/").status_code) == (200, 200)
    second.post("/sign-out", data={"csrf": second.cookies["vfs_csrf"]})
    assert (first.get("/").status_code, second.get("/").status_code) == (200, 401)


def test_signing_in_to_an_org_without_memory_says_so(cli, sqlite_url, monkeypatch):
    monkeypatch.setattr("vfs.console._cli.serve._serve_on", lambda listener, app: listener.close())
    cli("init")
    done = cli("serve", "--port", "0")
    assert "no memory of the org default" in done.err and "--org NAME serve" in done.err
    write(vfs.connect(sqlite_url, org="acme"), "a.md")
    page = TestClient(create_app(sqlite_url), HOST).get(f"/{done.out.strip().split('/', 3)[3]}")
    assert "Other orgs' proposals do not appear here" in words(page)
    assert "Sign in to acme" in cli("serve", "--port", "0").err
