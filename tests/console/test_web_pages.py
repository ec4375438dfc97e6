"""Releases, the past, templates, admin, search, history and health.

They are used by their links and forms, under a prefix and with the host's sign-in.
"""

import html
import re
from datetime import UTC, datetime, timedelta
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import vfs
from tests.console.browsing import SECRET, propose
from vfs._audit import audit
from vfs._context.tokens import estimate
from vfs._history import timeline
from vfs.agent_tools import Toolkit
from vfs.console.web import Visitor, create_app


class Person:
    def __init__(self, url, role="admin", user=None):
        visitor = Visitor(name="Kim", role=role, org="acme", user=user)
        console = create_app(url, authenticate=lambda request: visitor)
        self.client = TestClient(Starlette(routes=[Mount("/memory", console)]), "http://localhost")

    def open(self, page, **query):
        scope = {"agent": "notes", "user": "dana"}
        return self._show(self.client.get(f"/memory{page}", params=scope | query))

    def follow(self, label):
        (href,) = re.findall(rf'<a [^>]*href="([^"]*)"[^>]*>{re.escape(label)}</a>', self.page.text)
        return self._show(self.client.get(html.unescape(href)))

    def press(self, label, **typed):
        """Send the first form that has this button, with its hidden fields."""
        forms = re.findall(r"<form.*?</form>", self.page.text, re.DOTALL)
        form = next(form for form in forms if f">{label}</button>" in form)
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
        action = html.unescape(re.search(r'action="([^"]*)"', form)[1])
        return self._show(self.client.post(action, data=hidden | typed))

    def _show(self, response):
        self.page = response
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def connect(url, **changes):
    return vfs.connect(url, **{"org": "acme", "agent": "notes", "user": "dana"} | changes)


def test_only_what_was_compared_is_promoted(url):
    ws, kim = connect(url), Person(url)
    ws.fs.pipe({"/AGENTS.md": b"Be brief.\n", "/old.md": b"Old.\n"})
    assert "older versions of vfs cannot open it" in kim.open("/releases")
    assert "Tagged the live files as prod." in kim.press("Add the tag", tag=" prod ")
    ws.fs.pipe({"/AGENTS.md": b"Be kind.\n", "/user/own.md": b"Private.\n"})
    ws.fs.rm("/old.md")
    shown = kim.press("Add the tag", tag="prod")
    assert all(text in shown for text in ("already a tag", "Be kind.", "/old.mddeleted"))
    assert "Private." not in shown

    ws.fs.pipe("/org/unseen.md", b"Unseen.\n")
    assert "prod was not moved" in kim.press("Promote to prod")
    assert ws.at("prod").text("/AGENTS.md") == "Be brief.\n"
    ws.tag("v1", "prod")
    assert "Unseen." in kim.open("/releases/compare", tag="prod")
    kim.press("Promote to prod", reason="Kinder")
    assert ws.at("prod").text("/AGENTS.md") == "Be kind.\n"
    assert (ws.tags()[0].actor, ws.tags()[0].reason) == ("Kim", "Kinder")

    kim.open("/releases/compare", tag="prod", to="v1")
    assert "Promoted v1 to prod." in kim.press("Promote to prod")
    assert ws.at("prod").text("/AGENTS.md") == "Be brief.\n"

    dana = Person(url, "reviewer", "dana")
    assert "Add the tag" not in dana.open("/releases")
    for action in ("create", "promote", "delete"):
        form = {"tag": "prod", "csrf": dana.client.cookies["vfs_csrf"]}
        assert dana.client.post(f"/memory/releases/{action}", data=form).status_code == 403


def test_the_past_is_browsed_in_the_browsers_zone_and_restored(sqlite_url):
    ws, kim = connect(sqlite_url), Person(sqlite_url)
    ws.fs.pipe("/notes/plan.md", b"The first plan.\n")
    then = datetime.now(ZoneInfo("Pacific/Kiritimati")).replace(tzinfo=None)
    ws.fs.rm("/notes", recursive=True)
    kim.client.cookies["vfs_zone"] = "Pacific%2FKiritimati"
    kim.open("/history/past", at=then.isoformat())
    kim.follow("notes")
    assert "deleted since" in (shown := kim.follow("plan.md")) and "The first plan." in shown
    kim.press("Restore")
    assert ws.text("/notes/plan.md") == "The first plan.\n"
    assert "did not exist then" in kim.open("/history/past", at="2020-01-01T00:00", path="/notes")


def test_days_follow_the_browser_and_never_the_server(sqlite_url):
    ws, kim = connect(sqlite_url), Person(sqlite_url)
    ws.conversations.append("monday", "user", "Hello.")
    ws.fs.pipe("/a.md", b"x")
    at = ws.history("/a.md")[0].at
    for name in ("Pacific/Kiritimati", "Pacific/Pago_Pago", "../nowhere"):  # 25 hours apart
        kim.client.cookies["vfs_zone"] = name
        day = at.astimezone(UTC if name[0] == "." else ZoneInfo(name)).date()
        assert re.search(rf"\b0?{day.day} {day:%B} {day.year}", kim.open("/conversations"))
        assert "/a.md" in kim.open("/history", until=day)
        assert "/a.md" not in kim.open("/history", until=day - timedelta(days=1))


def test_a_copy_is_updated_and_its_conflict_waits(url):
    template, ws, kim = connect(url, agent="base"), connect(url), Person(url)
    template.fs.pipe({"/a.md": b"One.\n", "/b.md": b"One.\n"})
    vfs.admin(url).clone("acme", "base", "notes")
    kim.open("/releases")
    assert "up to date" in kim.follow("Look for updates")
    template.fs.pipe({"/a.md": b"Two.\n", "/b.md": b"Two.\n"})
    ws.fs.pipe("/b.md", b"Ours.\n")
    kim.open("/template")
    template.fs.pipe("/c.md", b"Unseen.\n")
    assert "nothing was updated" in kim.press("Update now")

    kim.open("/template")
    assert "Updated 2 files. Both sides changed 1 file" in kim.press("Update now")
    assert [ws.text(path) for path in ("/a.md", "/b.md")] == ["Two.\n", "Ours.\n"]
    assert "Ours." in (shown := kim.follow("Resolve")) and "Two." in shown


def test_another_orgs_template_is_offered_only_at_its_tags(sqlite_url):
    template, kim = connect(sqlite_url, org="vendor", agent="base"), Person(sqlite_url)
    template.fs.pipe("/a.md", b"One.\n")
    vfs.admin(sqlite_url).clone("vendor", "base", "notes", to_org="acme")
    template.fs.pipe("/released.md", b"Two.\n")
    assert "Nothing has been released" in kim.open("/template")
    template.tag("v2")
    template.fs.pipe("/draft.md", b"Three.\n")
    assert "no such tag" in kim.open("/template", at=datetime.now(UTC).isoformat())
    assert "/draft.md" not in kim.open("/template")
    assert "no such tag" in kim.press("Update now", at="", state="3")
    kim.open("/template")
    assert "Proposed changes to 1 file." in kim.press("Update now", propose="on")
    assert [one.paths for one in connect(sqlite_url, user=None).review.pending()] == [
        ["/released.md"]
    ]


def test_an_admin_edits_the_policy_and_loses_nothing(url):
    admin, kim = vfs.admin(url), Person(url)
    kim.open("/admin/policy", of="agent")
    shown = kim.press("Save", text="review: true\nrules:\n  /a/**: nevr\n")
    assert "Line 3" in shown and "/a/**: nevr" in shown
    assert "Only the store's operator" in kim.press("Save", text="limits: {org_bytes: 999999}")
    admin.set_policy("acme", "notes", {"cards": False})
    shown = kim.press("Save", text="rules: {/a/**: hidden}")
    assert "Someone changed the policy" in shown and "cards: false" in shown
    assert "Saved." in kim.press("Save", text="rules: {/a/**: hidden}")
    assert admin.policy("acme", "notes") == {"rules": {"/a/**": "hidden"}}
    assert (admin.policy_history("acme", "notes")[0].actor, admin.policy("acme")) == ("Kim", None)
    kim.press("Save", text=" \r\n")
    assert admin.policy("acme", "notes") is None


def test_a_token_is_shown_once_and_revoked(sqlite_url):
    tokens, kim = vfs.admin(sqlite_url).tokens, Person(sqlite_url)
    rival = tokens.find(tokens.create("Rival", role="admin", org="rival"))
    assert "Rival" not in kim.open("/admin/tokens")
    assert "Leave the user out" in kim.press("Create", name="Bot", role="admin", only_user="dana")
    kim.press("Create", name="Bot", role="agent:notes")
    (secret,) = re.findall(r"vfs_[0-9a-f]{48}", kim.page.text + str(kim.page.headers))
    assert (tokens.find(secret).agent, tokens.find(secret).org) == ("notes", "acme")
    kim.open("/admin/tokens")
    assert secret not in kim.page.text
    assert "There is no token" in kim.press("Yes, revoke", id=rival.id)
    kim.open("/admin/tokens")
    kim.press("Yes, revoke")
    assert list(tokens.list()) == [rival]


def test_one_box_finds_names_and_ids(url):
    ws, kim = connect(url), Person(url)
    ws.fs.pipe({"/jobs/Café-Zx81.md": b"x\n", "/user/zx81.png": b"\x00"})
    connect(url, agent="other", user="mei").conversations.append("Run/7f3a.9", "user", "Hello.")
    proposal = propose(ws, "write", path="/asked.md", content="x\n", reason="A tapir")
    assert "/jobs/Café-Zx81.md" in kim.open("/search", q="cafe-zx")
    assert "/user/zx81.png" in (shown := kim.open("/search", q="user/ZX")) and "Café" not in shown
    ws.fs.mv("/user/zx81.png", "/user/zx82.png")
    assert "zx82" in (shown := kim.open("/search", q="zx8")) and "zx81.png" not in shown

    kim.open("/search", q="n/7f3a")
    assert "Hello." in kim.follow("Run/7f3a.9")
    assert "Run/7f3a.9" not in Person(url, "viewer", "dana").open("/search", q="7f3a")

    assert "A tapir" in kim.open("/search", q="tapir")
    assert "A tapir" not in Person(url, "viewer", "mei").open("/search", q="tapir", user="mei")
    proposal.reject()
    assert "rejected" in kim.open("/search", q=f" {proposal.id} ")


def test_history_is_filtered_and_paged(sqlite_url):
    ws, kim = connect(sqlite_url), Person(sqlite_url)
    ws.fs.pipe("/gone.md", b"x")
    ws.fs.rm("/gone.md")
    ws.fs.pipe({f"/many/{number:02}.md": b"x" for number in range(40)})
    assert "/gone.md" not in kim.open("/history")
    assert "/gone.md" in kim.follow("Show earlier")
    assert "/many" not in (shown := kim.open("/history", action="delete")) and "/gone.md" in shown
    kim.open("/history", q="MANY dana")
    assert "/many/39.md" in (shown := kim.follow("Show earlier")) and "/gone.md" not in shown


def test_a_filtered_history_reads_only_what_is_new_and_forgets_what_is_erased(url, monkeypatch):
    monkeypatch.setattr(timeline, "_BLOCK_VERSIONS", 3)
    ws = connect(url)

    def found(words, cursor=None):
        page = timeline.page(ws._session, "/", cursor, 2, timeline.Filter(words))
        return [one.path for one in page.versions] + (
            found(words, page.cursor) if page.cursor else []
        )

    for number in range(8):
        ws.fs.pipe({f"/zelda-{number}.md": b"x", f"/other-{number}.md": b"x"})
    assert found("ZELDA") == [f"/zelda-{number}.md" for number in range(7, -1, -1)]
    ws.fs.pipe("/zelda-8.md", b"x")
    store = type(ws.store)
    with mock.patch.object(store, "log", autospec=True, side_effect=store.log) as log:
        assert found("zelda-8") == ["/zelda-8.md"]
    assert [call.kwargs["above"] for call in log.call_args_list] == [6]
    ws.erase("/zelda-0.md")
    assert found("zelda-0") == []


def test_a_leaked_key_is_found_in_history_and_erased_everywhere(url):
    ws, kim, key = connect(url), Person(url), SECRET.encode()
    ws.fs.pipe({"/edited.md": key, "/deleted.md": key, "/user/copy.md": key, "/org/now.md": key})
    held = [(one.path, one.version) for one in ws.history()]
    ws.fs.pipe({"/edited.md": b"Clean.\n", "/user/copy.md": b"Clean.\n"})
    ws.fs.rm("/deleted.md")
    assert {one.path for one in ws.audit() if one.kind == "secret"} == {path for path, _ in held}
    assert "It was deleted, but history keeps" in (shown := kim.open("/health"))
    assert SECRET not in shown
    assert "Erased from /deleted.md, 3 other files" in (shown := kim.press("Yes, erase it"))
    assert "Likely secrets" not in shown
    assert not any(SECRET in ws.text(path, version=version) for path, version in held)


def test_a_user_erases_a_key_only_from_their_own_files(sqlite_url):
    ws, dana = connect(sqlite_url), Person(sqlite_url, "reviewer", "dana")
    ws.fs.pipe(dict.fromkeys(("/shared.md", "/user/own.md"), SECRET.encode()))
    dana.open("/health")
    assert "Erased from /user/own.md and its history" in dana.press("Yes, erase it")
    assert [one.path for one in ws.audit() if one.kind == "secret"] == ["/shared.md"]


def test_health_gives_the_whole_cost_and_what_it_covered(sqlite_url):
    ws, kim = connect(sqlite_url), Person(sqlite_url)
    ws.fs.pipe({"/AGENTS.md": b"Be brief.\n", "/user/AGENTS.md": b"Be kind.\n"})
    connect(sqlite_url, user="mei").fs.pipe("/user/a.md", b"x")
    shown = kim.open("/health")
    total, tools = (
        int(re.search(rf"{label}([\d,]+)", shown)[1].replace(",", ""))
        for label in ("Tokens in each prompt", "Memory's tools: ")
    )
    assert tools > 0
    assert total - tools == pytest.approx(estimate(Toolkit(ws).system_prompt()), abs=2)
    assert "of the user dana" in shown and "files of 1 other user were not looked at" in shown
    assert "files of 2 users were not looked at" in kim.open("/health", user="")


def test_health_audits_again_only_after_a_change(sqlite_url, monkeypatch):
    ws, kim, runs, run = connect(sqlite_url), Person(sqlite_url), [], audit.audit
    monkeypatch.setattr(audit, "audit", lambda *given: runs.append(1) or run(*given))
    monkeypatch.setattr("vfs._audit.latest._KEPT_MICROS", 2**62)
    ws.fs.pipe("/a.md", b"Fine.\n")
    assert kim.open("/health") == kim.open("/health") and len(runs) == 1
    ws.fs.pipe("/a.md", b"See [b](b.md).\n")
    assert "Broken links" in kim.open("/health") and len(runs) == 2
    Toolkit(ws, "monday").call("read", path="/a.md")
    kim.open("/health")
    assert len(runs) == 3
