"""Every route of the console, with each kind of visitor and with markup in every field."""

import io
import zipfile
from html.parser import HTMLParser
from typing import NamedTuple

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import vfs
from vfs._history import tagging
from vfs.agent_tools import Toolkit
from vfs.console._web.application import PAGES
from vfs.console.web import Visitor, create_app

HOST = "http://localhost"
SECRET = "ghp_" + "a1B2" * 9
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.method} {page.path}")


class Site(NamedTuple):
    url: str
    ws: vfs.Workspace
    client: TestClient
    note: str
    conversation: str

    def token(self, role="reviewer", org="acme", user=None):
        return vfs.admin(self.url).tokens.create("lee", role=role, org=org, user=user)

    def state(self):
        admin = vfs.admin(self.url)
        tokens = {"tokens": list(admin.tokens.list("acme"))}
        return {info.space: info.version for info in admin.spaces("acme")} | tokens

    def ask(self, page, token, **scope):
        """A request that does the page's work on the user's private files, if it is let through."""
        ws, note = self.ws, self.note
        latest, first = ws.history(note)[0].version, ws.history(note)[-1].version
        proposal = ws.review.pending()[0]
        fields = {
            "/decide": {"id": proposal.id, "verdict": "approve"},
            "/proposal": {"id": proposal.id, "file": proposal.paths[0], "text-0": "Edited.\n"},
            "/proposal/file": {"id": proposal.id, "path": proposal.paths[0]},
            "/files/named": {"name": note.rpartition("/")[2].removesuffix(".md")},
            "/edit": {"path": note, "text": "Edited.\n", "version": latest},
            "/files/move": {"path": note, "to": "moved.md"},
            "/files/deleted": {"path": "/user"},
            "/agents/new": {"name": "another"},
            "/files/upload": {"path": "/user"},
            "/export": {"private": "on"},
            "/history/restore": {"path": note, "version": first},
            "/history/revert": {"id": self.conversation},
            "/search": {"q": "private"},
            "/conversation": {"id": self.conversation},
            "/history/past": {"at": "prod", "path": note},
            "/releases/compare": {"tag": "prod"},
            "/releases/create": {"tag": "v2"},
            "/releases/promote": {"tag": "prod", "state": tagging.state_of(ws._settings)},
            "/releases/delete": {"tag": "prod"},
            "/template/update": {"state": 2},
            "/admin/policy": {"text": "review: true", "version": 1},
            "/admin/tokens": {"name": "kim", "role": "viewer"},
            "/admin/tokens/revoke": {"id": vfs.admin(self.url).tokens.list("acme")[0].id},
        }.get(page.path, {"path": note})
        query = {"org": ws.org, "agent": ws.agent, "user": ws.user} | scope
        query = {name: value for name, value in query.items() if value}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client.cookies.clear()
        if page.method == "GET":
            return self.client.get(page.path, params=query | fields, headers=headers)
        files = {"upload": ("new.zip", zipped())} if page.takes_files else None
        return self.client.post(page.path, params=query, data=fields, files=files, headers=headers)


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("AGENTS.md", "Imported.\n")
    return data.getvalue()


def fill(url, extra="", name="dana"):
    who = {"org": "acme", "agent": f"helper{extra}", "user": name + extra, "actor": f"lee{extra}"}
    ws, note, conversation = vfs.connect(url, **who), f"/user/note{extra}.md", f"monday{extra}"
    admin, template = vfs.admin(url), vfs.connect(url, org="acme", agent=f"template{extra}")
    template.fs.pipe_file("/plan.md", b"One.\n")
    admin.clone("acme", template.agent, ws.agent)
    ws.tag("prod", reason=f"first {extra}")
    template.fs.pipe_file(f"/news{extra}.md", b"Two.\n")
    ws.fs.pipe_file(f"/live{extra}.md", f"Live {extra}\n".encode())
    admin.set_policy("acme", None, {"rules": {"/legal/**": "readonly"}}, reason=f"why {extra}")
    admin.tokens.create(f"old{extra}", role="viewer", org="acme", user=ws.user)
    ws.fs.pipe_file(note, f"# private {extra}\n{SECRET}\n".encode())
    ws.conversations.append(conversation, "user", f"private words {extra}", name=f"Dana{extra}")
    ws.fs.pipe_file(gone := f"/user/gone{extra}.md", b"Gone.\n")
    ws.fs.rm_file(gone)
    tools = Toolkit(ws, conversation)
    tools.call("append", path=note, content=f"private {extra}\n{LINKS}", reason=f"one {extra}")
    ws.review.pending()[0].approve(f"lee{extra}")
    tools.call("write", path=f"/user/b{extra}.md", content=f"private {extra}\n", reason=f"2{extra}")
    client = TestClient(create_app(url), HOST, follow_redirects=False)
    return Site(url, ws, client, note, conversation)


LINKS = """
[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) [c](data:text/html,x) <javascript:alert(1)>
![d](https://example.com/d.png) ![e](//example.com/e.png) [[<b id=planted>]]
<script id=planted>alert(1)</script>
"""


@pytest.fixture
def site(sqlite_url):
    return fill(sqlite_url)


def shown(response):
    if response.content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(response.content))
        return "".join(archive.read(name).decode() for name in archive.namelist())
    return response.text


@every_page
def test_a_page_serves_a_reviewer_and_refuses_the_others(site, page):
    revoked = site.token()
    tokens = vfs.admin(site.url).tokens
    tokens.revoke(tokens.find(revoked).id)
    other_org, other_user, viewer = (
        site.token(org="rival"),
        site.token(user="mei"),
        site.token("viewer"),
    )
    refused = [(None, 401), ("wrong", 401), (revoked, 401), (other_org, 403), (other_user, 403)]
    refused.append((tokens.create("bot", role="agent", org="acme", agent="helper"), 401))
    if page.method == "POST":
        refused.append((viewer, 403))
    if page.for_admins:
        refused += [(viewer, 403), (site.token(), 403), (site.token("admin", "rival"), 403)]
    reviewer, before = site.token("admin" if page.for_admins else "reviewer"), site.state()

    for token, status in refused:
        response = site.ask(page, token)
        assert (response.status_code, "private words" in response.text) == (status, False)
    # Without naming the org or the user, they are in their own memory, where the ids mean nothing.
    for token, scope in ((other_org, {"org": None}), (other_user, {"user": None})):
        text = shown(site.ask(page, token, **scope))
        assert not any(word in text for word in ("private words", SECRET, "/user/b.md"))
    assert {space: version for space, version in site.state().items() if space in before} == before

    if page.method == "GET" and page.path != "/edit" and not page.for_admins:
        assert site.ask(page, viewer).status_code in (200, 303)
    is_answered = page.method == "GET" or page.path == "/admin/tokens"  # which shows the secret
    assert site.ask(page, reviewer).status_code in ((200, 303) if is_answered else (303,))
    assert page.method == "GET" or site.state() != before


def test_one_user_decides_only_their_own_private_proposals(site):
    own = site.ws.review.pending()[0]
    Toolkit(site.ws, "monday").call("write", path="/AGENTS.md", content="Be brief.\n", reason="x")
    (shared,) = (p for p in site.ws.review.pending() if p.id != own.id)
    headers = {"Authorization": f"Bearer {site.token(user='dana')}"}

    def post(page, **data):
        site.client.cookies.clear()
        return site.client.post(page, data=data, headers=headers).status_code

    assert post("/decide", id=[own.id, shared.id], verdict="approve") == 403
    assert post("/proposal", id=shared.id, file="/AGENTS.md", **{"text-0": "x"}) == 403
    assert post("/proposal", id=own.id, file="/AGENTS.md", **{"text-0": "x"}) >= 400
    for path in ("/AGENTS.md", "/org/AGENTS.md", "/user/../AGENTS.md"):
        assert post("/edit", path=path, text="Mine.\n") >= 400
    assert len(site.ws.review.pending()) == 2
    assert site.ws.fs.glob("/**/AGENTS.md") == []

    assert post("/decide", id=own.id, verdict="approve") == 303
    assert site.ws.review.get(own.id).decided_by == "lee"


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_markup_in_every_stored_field_stays_text(sqlite_url):
    markup = "'\"><img id=planted src=x onerror=alert(1)>"
    site = fill(sqlite_url, markup)
    token, escaped = site.token("admin"), 0
    for page in PAGES:
        if page.method == "GET" and "html" in (got := site.ask(page, token)).headers.get(
            "content-type", ""
        ):
            assert got.status_code == 200, page
            assert "default-src 'none'" in got.headers["content-security-policy"]
            escaped += "&lt;img id=planted" in got.text
            for tag, attributes in Elements(got.text).found:
                assert attributes.get("id") != "planted", page
                assert not any(name.startswith("on") for name in attributes), page
                assert (attributes.get("src") or "/static/").startswith("/static/"), page
                if tag == "a":
                    assert (
                        not attributes.get("href", "").lower().startswith(("javascript", "data"))
                    ), page
    assert escaped >= 10


def test_a_download_is_never_a_page(site):
    site.ws.fs.pipe_file('/a"; b.html', b"<script>alert(1)</script>")
    site.client.get("/sign-in", params={"token": site.token()})
    got = site.client.get("/files/download", params={"path": '/a"; b.html'})
    assert got.headers["content-type"] == "application/octet-stream"
    assert got.headers["content-disposition"] == "attachment; filename*=UTF-8''a%22%3B%20b.html"


def test_a_form_must_come_from_the_console(site):
    client = site.client
    client.get("/sign-in", params={"token": site.token()})
    form, csrf = {"path": "/a.md", "text": "Mine.\n"}, {"csrf": client.cookies["vfs_csrf"]}
    assert client.post("/edit", data=form).status_code == 403
    assert client.post("/edit", data=form | {"csrf": "é"}).status_code == 403
    elsewhere = {"Origin": "http://localhost:1"}
    assert client.post("/edit", data=form | csrf, headers=elsewhere).status_code == 403
    assert not site.ws.fs.exists("/a.md")
    assert client.post("/edit", data=form | csrf, headers={"Origin": HOST}).status_code == 303
    assert site.ws.fs.cat_file("/a.md") == b"Mine.\n"
    client.post("/sign-out", data=csrf)
    assert client.get("/").status_code == 401


def test_other_host_names_and_large_requests_are_refused(site):
    headers = {"Authorization": f"Bearer {site.token()}"}
    assert site.client.get("/", headers=headers | {"Host": "example.com"}).status_code == 400
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    body = b"text=" + b"a" * 8 * 2**20
    for content in (body, iter([body])):  # with a length and without
        assert site.client.post("/edit", content=content, headers=headers).status_code == 413


def test_it_mounts_in_a_host_with_its_sign_in(site):
    async def authenticate(request):
        name = request.headers.get("x-signed-in")
        return Visitor(name=name, role="reviewer", org="acme") if name else None

    host = Starlette(routes=[Mount("/memory", create_app(site.url, authenticate=authenticate))])
    client = TestClient(host, HOST)
    assert (
        client.get("/memory/", headers={"Authorization": f"Bearer {site.token()}"}).status_code
        == 401
    )
    client.headers["x-signed-in"] = "kim"
    inbox = client.get("/memory/")
    links = [
        a.get("href") or a.get("src") or a.get("action") for _, a in Elements(inbox.text).found
    ]
    own = {link for link in links if link and link.startswith("/")}
    assert len(own) > 5 and all(link.startswith("/memory/") for link in own)
    assert {client.get(link).status_code for link in own if "/static/" in link} == {200}

    id = site.ws.review.pending()[0].id
    form = {"id": id, "verdict": "approve", "csrf": client.cookies["vfs_csrf"]}
    assert "Approved 1 proposal." in client.post("/memory/decide", data=form).text
    assert site.ws.review.get(id).decided_by == "kim"


def test_a_setting_that_would_be_ignored_or_misread_is_refused(sqlite_url):
    with pytest.raises(TypeError, match="user comes from each visitor"):
        create_app(sqlite_url, user="dana")
    with pytest.raises(TypeError, match="rules comes from the app"):
        create_app(vfs.connect(sqlite_url), rules={"/hr/**": "hidden"})
    with pytest.raises(vfs.errors.ConfigurationError, match="list of host names"):
        create_app(sqlite_url, allowed_hosts="*.example.com")
    with pytest.raises(vfs.errors.InvalidInputError, match="A role is"):
        vfs.admin(sqlite_url).tokens.create("lee", role="readonly", org="acme")
