"""Chromium drives `vfs serve`. The tests share the server, and each has an org of its own."""

import re
import secrets
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

import vfs
from tests.conftest import missing
from tests.console import browsing
from tests.console.browsing import SECRET, propose
from vfs.agent_tools import Toolkit
from vfs.console._web.application import PAGES

expect.set_options(timeout=20_000)

RULES = "# Rules\n\nShortlists have five names.\n\nWrite plainly.\n"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('console')}/memory.db"
    vfs.connect(url).fs.pipe("/AGENTS.md", b"Another org's.\n")
    return url


@pytest.fixture(scope="module")
def address(store):
    with browsing.serving(store) as address:
        yield address


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[no_names, "--disable-gpu"])


@pytest.fixture
def ws(store):
    ws = vfs.connect(store, org=f"org-{secrets.token_hex(4)}", agent="recruiter", user="dana")
    ws.fs.pipe("/AGENTS.md", RULES.encode())
    return ws


@pytest.fixture(scope="module")
def windows(browser, address):
    """Two people's, kept between tests since opening one takes longer than most of those."""
    return [browser.new_context(base_url=address).new_page() for _ in range(2)]


@pytest.fixture
def sign_in(windows, address, ws):
    """Any script error, breach of the content policy or outside request fails the test."""
    used, faults = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: "Security Policy" in said.text and faults.append(said.text),
        "request": lambda sent: sent.url.startswith(f"{address}/") or faults.append(sent.url),
    }

    def sign_in(name, user=None, scheme="light", width=1200, role="reviewer"):
        used.append(page := windows[len(used)])
        for event, listener in listeners.items():
            page.on(event, listener)
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(link_for(ws, name, user, role))
        return page

    yield sign_in
    for page in used:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        page.goto("about:blank")
        page.unroute_all()
        page.context.clear_cookies()
    assert faults == []


@pytest.fixture
def page(sign_in):
    return sign_in("Kim")


def link_for(ws, name, user=None, role="reviewer"):
    token = vfs.admin(ws.store).tokens.create(name, role=role, org=ws.org, user=user)
    return f"/sign-in?token={token}"


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).click()


def open_menu(within, name):
    within.locator("summary", has_text=name).click()


def says(page, text):
    expect(page.locator(".said")).to_contain_text(text)
    page.wait_for_load_state()


def text_of(ws, path="/AGENTS.md"):
    return ws.fs.cat_file(path).decode()


def selection(area):
    return area.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")


def shorten(ws):
    return propose(ws, "edit", path="/AGENTS.md", old="five", new="three", reason="Too many")


def notes(ws, *names):
    return [propose(ws, "write", path=f"/{n}.md", content=f"{n}\n", reason=n) for n in names]


def statuses(ws, proposals):
    return [ws.review.get(one.id).status for one in proposals]


def stop_news(page):
    """So that the page stays as it is, as it does between two polls."""
    page.route(re.compile("since="), lambda route: route.fulfill(status=204))


def run_animations(page, speed):
    """At speed 0, every page stays in the moment at which it appeared."""
    session = page.context.new_cdp_session(page)
    session.send("Animation.enable")
    session.send("Animation.setPlaybackRate", {"playbackRate": speed})
    return session


def middle_of_first(page, name):
    box = page.get_by_role("button", name=name, exact=True).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class TestOneActForEachDecision:
    """The second half of each act arrives just when the next proposal has taken the place."""

    @pytest.fixture
    def inbox(self, browser, address, ws):
        contexts = []

        def inbox(**options):
            contexts.append(browser.new_context(base_url=address, **options))
            page = contexts[-1].new_page()
            page.goto(link_for(ws, "Kim"))
            return page

        yield inbox
        for context in contexts:
            context.close()

    def decided(self, page, ws, proposals):
        """Reject the last one on purpose, which is answered after anything sent before it."""
        last = page.get_by_role("article").last
        last.get_by_label("Why not?").press("Enter")
        expect(page.get_by_role("article", name="last")).to_have_count(0)
        return statuses(ws, proposals[:-1])

    @pytest.mark.parametrize(
        ("button", "status", "options"),
        [
            ("Approve", "approved", {}),
            ("Approve", "approved", {"has_touch": True}),
            ("Reject", "rejected", {"java_script_enabled": False}),
        ],
    )
    def test_a_double_click_or_tap(self, inbox, ws, button, status, options):
        proposals = notes(ws, "one", "two", "last")
        page = inbox(**options)
        page.get_by_role("button", name=button, exact=True).first.click(trial=True)
        run_animations(page, 0)
        act = page.touchscreen.tap if "has_touch" in options else page.mouse.click
        act(*middle_of_first(page, button))
        says(page, "1 proposal.")
        act(*middle_of_first(page, button))
        assert self.decided(page, ws, proposals) == [status, "pending"]

    def test_a_slow_double_click(self, inbox, ws):
        proposals = notes(ws, "one", "two", "last")
        page = inbox()
        press(page.get_by_role("article").first, "Approve")
        says(page, "Approved 1")
        page.get_by_role("button", name="Approve", exact=True).first.hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert self.decided(page, ws, proposals) == ["approved", "pending"]

    def test_a_key_that_bounces(self, inbox, ws):
        proposals = notes(ws, "one", "two", "last")
        page = inbox()
        run_animations(page, 0)
        page.keyboard.type("ja")
        says(page, "Approved 1")
        page.keyboard.type("a")
        assert self.decided(page, ws, proposals) == ["approved", "pending"]

    @pytest.mark.parametrize("key", ["a", "Enter"])
    def test_a_held_key(self, inbox, ws, key):
        proposals = notes(ws, "one", "two", "last")
        page = inbox()
        approve = page.get_by_role("button", name="Approve", exact=True).first
        approve.focus()
        page.keyboard.down(key)
        says(page, "Approved 1")
        approve.hover()
        approve.focus()
        page.keyboard.down(key)
        page.keyboard.up(key)
        assert self.decided(page, ws, proposals) == ["approved", "pending"]


class TestInbox:
    def test_a_proposal_arrives_is_approved_and_reaches_the_context(self, page, ws):
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        ws.conversations.append("monday", "user", "Three at most, please.")
        shorten(ws)

        card = page.get_by_role("article", name="Too many")
        expect(card.locator("del")).to_have_text("five")
        expect(card.locator("ins")).to_have_text("three")
        expect(card).to_contain_text("Three at most, please.")
        expect(page.get_by_text("Nothing is waiting")).to_be_hidden()
        assert "three names" not in ws.context().text

        press(card, "Approve")
        says(page, "Approved 1 proposal.")
        assert "three names" in ws.context().text
        assert ws.history("/AGENTS.md")[0].approved_by == "Kim"

    def test_rejecting_with_a_reason(self, page, ws):
        proposal = shorten(ws)
        page.reload()
        page.get_by_role("article").get_by_label("Why not?").fill("五個剛好")
        press(page, "Reject")
        says(page, "Rejected 1 proposal.")
        assert ws.review.get(proposal.id).verdict == "五個剛好"
        assert text_of(ws) == RULES

    def test_by_keyboard(self, page, ws):
        proposals = notes(ws, "one", "two", "three")
        page.reload()
        page.keyboard.type("jjjka")
        says(page, "Approved 1")
        assert statuses(ws, proposals) == ["pending", "approved", "pending"]

        page.keyboard.type("rask Jake, extra\n")  # every key, as part of a reason
        says(page, "Rejected 1")
        assert ws.review.get(proposals[2].id).verdict == "ask Jake, extra"

        page.keyboard.type("aje")  # the one that was skipped is not next in line for that "a"
        expect(page.get_by_label("Text of /one.md")).to_have_value("one\n")
        assert statuses(ws, proposals) == ["pending", "approved", "rejected"]

    def test_several_at_once(self, page, ws):
        proposals = notes(ws, "one", "two", "three", "four", "five")
        page.reload()
        expect(page.get_by_text("Approve selected")).to_be_hidden()
        page.keyboard.type("jxjjx")
        press(page, "Approve selected")
        says(page, "Approved 2 proposals.")

        for name in ("two", "five"):
            page.get_by_role("article", name=name).get_by_role("checkbox").check()
        page.get_by_label("Why reject them?").press_sequentially("Noise\n")
        press(page, "Reject selected")
        says(page, "Rejected 2 proposals.")
        expected = ["approved", "rejected", "approved", "pending", "rejected"]
        assert statuses(ws, proposals) == expected
        assert ws.review.get(proposals[1].id).verdict == "Noise"

    def test_the_place_the_ticks_and_the_reasons_are_kept(self, page, ws):
        proposals = notes(ws, *(f"n{n:02}" for n in range(24)))
        page.goto("/?by_agent=recruiter")
        page.keyboard.type("jxn")
        cards = page.get_by_role("article")
        expect(cards).to_have_count(4)
        cards.nth(3).get_by_role("checkbox").check()
        cards.nth(2).get_by_label("Why not?").fill("Half a thought")
        press(cards.nth(1), "Approve")
        says(page, "Approved 1")
        expect(cards.locator("h2")).to_have_text(["n20", "n22", "n23"])
        expect(cards.nth(1)).to_be_focused()
        expect(cards.nth(1).get_by_label("Why not?")).to_have_value("Half a thought")
        expect(page.locator("#ticked")).to_have_text("2 selected, 1 not on this page")

        follow(cards.first, "Edit")
        press(page, "Approve with these edits")
        expect(cards.locator("h2")).to_have_text(["n22", "n23"])
        page.wait_for_load_state()
        page.keyboard.type("*")
        cards.first.get_by_role("checkbox").uncheck()
        expect(page.locator("#ticked")).to_have_text("21 selected, 20 not on this page")
        page.keyboard.type("s\n")
        says(page, "Approved 21 proposals.")
        assert [one.id for one in ws.review.pending()] == [proposals[22].id]
        expect(page.get_by_text("Approve selected")).to_be_hidden()

    def test_the_live_list_agrees_with_the_count_until_access_ends(self, page, ws):
        notes(ws, *(f"n{n:02}" for n in range(21)))
        expect(page.locator("#count")).to_have_text("21")
        expect(page.locator("#matches")).to_contain_text("1–20 of 21")
        expect(page.get_by_role("link", name="Next")).to_be_visible()
        tokens = vfs.admin(ws.store).tokens
        tokens.revoke(tokens.list(ws.org)[0].id)
        expect(page.get_by_text("your access has ended")).to_be_visible()
        expect(page.get_by_text("Still trying")).to_be_hidden()

    def test_edit_and_approve(self, page, ws):
        shorten(ws)
        page.reload()
        follow(page, "Edit")
        area = page.get_by_label("Text of /AGENTS.md")
        expect(area).to_have_value(RULES.replace("five", "three"))
        area.fill(RULES.replace("five", "two"))
        press(page, "Approve with these edits")
        says(page, "Approved with your edits.")
        assert text_of(ws) == RULES.replace("five", "two")

    @pytest.mark.parametrize("second", ["Approve", "Reject"])
    def test_two_reviewers_race(self, sign_in, ws, second):
        proposal = propose(ws, "append", path="/AGENTS.md", content="Be brief.\n")
        kim, lee = sign_in("Kim"), sign_in("Lee")
        stop_news(lee)
        press(kim, "Approve")
        says(kim, "Approved 1")
        press(lee, second)
        says(lee, re.compile("already.* approved"))
        assert text_of(ws) == RULES + "Be brief.\n"
        assert ws.review.get(proposal.id).decided_by == "Kim"

    def test_what_is_decided_elsewhere_stays_in_place_and_is_closed(self, sign_in, ws):
        first, _ = notes(ws, "one", "two")
        page = sign_in("Kim")
        first.approve("Lee")
        cards = page.get_by_role("article")
        expect(cards).to_contain_text(["Decided or changed elsewhere", "Approve"])
        expect(cards.first.get_by_role("checkbox")).to_be_disabled()
        expect(page.locator("#count")).to_have_text("1")

    def test_a_conflict_is_resolved_on_the_page(self, page, ws):
        proposal = shorten(ws)
        ws.fs.pipe("/AGENTS.md", RULES.replace("five", "four").encode())
        page.reload()
        follow(page, "Resolve")
        area = page.get_by_label("Text of /AGENTS.md")
        expect(area).to_have_value(re.compile("<<<<<<<.*four.*three.*>>>>>>>", re.DOTALL))
        press(page, "Approve with these edits")
        expect(page.get_by_role("alert")).to_contain_text("conflict marks")

        area.fill(RULES.replace("five", "three or four"))
        press(page, "Approve with these edits")
        says(page, "Approved with your edits.")
        assert text_of(ws) == RULES.replace("five", "three or four")
        assert statuses(ws, [proposal]) == ["approved"]

    def test_edits_are_kept_when_someone_else_decides_first(self, page, ws):
        proposal = shorten(ws)
        page.goto(f"/proposal?id={proposal.id}")
        page.get_by_label("Text of /AGENTS.md").fill("Mine.\n")
        proposal.approve("Lee")
        press(page, "Approve with these edits")
        expect(page.get_by_role("alert")).to_contain_text("Lee")
        expect(page.get_by_label("Text of /AGENTS.md")).to_have_value("Mine.\n")
        assert text_of(ws) == RULES.replace("five", "three")


class TestFiles:
    def test_switching_agent_and_user(self, page, ws, store):
        vfs.connect(store, org=ws.org, agent="writer").fs.pipe("/style.md", b"Short.\n")
        ws.fs.pipe("/user/tea.md", b"Oolong.\n")
        follow(page, "Files")
        page.wait_for_load_state()
        with page.expect_navigation():
            page.get_by_role("combobox", name="Agent").select_option("writer")
        expect(page.locator(".rows")).to_contain_text("style.md")
        with page.expect_navigation():
            page.get_by_role("combobox", name="User").select_option("dana")
        tree = page.get_by_role("navigation", name="Files")
        follow(tree, "user")
        follow(tree, "tea.md")
        expect(page.get_by_role("article")).to_have_text("Oolong.")

    def test_links_lead_to_files_and_images_do_not_load(self, page, ws):
        ws.fs.pipe("/jobs/台北 職缺.md", b"# Taipei\n\nBack to [[index|the list]].\n")
        ws.fs.pipe(
            "/notes/index.md",
            "[Job](<../jobs/台北 職缺.md>) [Site](https://example.com/) "
            "![Logo](https://example.invalid/logo.png)\n".encode(),
        )
        page.goto("/files?path=/notes/index.md")
        follow(page, "Job")
        expect(page.get_by_role("heading", name="Taipei")).to_be_visible()
        follow(page, "the list")
        expect(page.get_by_role("link", name="Site")).to_have_attribute(
            "href", "https://example.com/"
        )
        expect(page.locator("article img")).to_have_count(0)

    def test_a_format_error_shows_at_its_line(self, page, ws):
        typed = '{\n  "docs": {\n    "url": "example.com"\n  }\n}\n'
        page.goto("/files?user=dana")
        follow(page, "New file")
        page.get_by_label("Path").fill("/tools.json")
        (area := page.locator("textarea")).fill(typed)
        page.get_by_label("Why, for the history").fill("Docs")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Line 3")
        expect(area).to_be_focused()
        expect(area).to_have_value(typed)
        assert selection(area) == '    "url": "example.com"'
        expect(page.locator(".typing .wrong")).to_have_text('"url": "example.com"')
        assert not ws.fs.exists("/tools.json")

        page.keyboard.type('"url": "https://example.com"')
        press(page, "Save")
        says(page, "Saved.")
        assert "https://example.com" in text_of(ws, "/tools.json")
        latest = ws.history("/tools.json")[0]
        assert (latest.actor, latest.reason) == ("Kim", "Docs")

    def test_a_change_to_other_lines_is_merged(self, page, ws):
        page.goto("/edit?path=/AGENTS.md")
        page.locator("textarea").fill(RULES.replace("five", "two"))
        ws.fs.pipe("/AGENTS.md", RULES.replace("plainly", "kindly").encode())
        press(page, "Save")
        says(page, "Saved.")
        assert text_of(ws) == RULES.replace("five", "two").replace("plainly", "kindly")

    def test_a_collision_keeps_both_sides(self, page, ws):
        page.goto("/edit?path=/AGENTS.md")
        (area := page.locator("textarea")).fill(RULES.replace("five", "two"))
        ws.fs.pipe("/AGENTS.md", RULES.replace("five", "four").encode())
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Someone changed the same lines")
        expect(area).to_have_value(re.compile("four names.*two names", re.DOTALL))
        assert text_of(ws) == RULES.replace("five", "four")

        area.fill(RULES.replace("five", "three"))
        press(page, "Save")
        says(page, "Saved.")
        assert text_of(ws) == RULES.replace("five", "three")

    def test_a_side_is_chosen_with_a_button_and_enter_only_saves(self, page, ws):
        ws.fs.pipe("/a.md", b"\xef\xbb\xbfone\r\ntwo\rstill two\r\n")
        page.goto("/edit?path=/a.md")
        (area := page.locator("textarea")).fill(area.input_value().replace("one", "mine"))
        ws.fs.pipe("/a.md", ws.fs.cat_file("/a.md").replace(b"one", b"theirs"))
        press(page, "Save")
        expect(page.get_by_role("group", name="Both changed line 1")).to_be_visible()
        page.get_by_label("Why, for the history").press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("conflict marks")
        press(page, "Keep this: what you typed")
        expect(area).to_have_value("mine\ntwo\nstill two\n")
        press(page, "Save")
        says(page, "Saved.")
        assert ws.fs.cat_file("/a.md") == b"\xef\xbb\xbfmine\r\ntwo\rstill two\r\n"

    def test_a_file_opens_with_its_line_in_view(self, page, ws):
        ws.fs.pipe("/long.md", "".join(f"- Item {n}\n" for n in range(1, 501)).encode())
        page.goto("/files?path=/long.md&line=400")
        expect(page.locator("mark")).to_have_text("Item 400")
        expect(page.locator("mark")).to_be_in_viewport()

    def test_typing_outlives_the_sign_in(self, page, ws):
        page.goto("/edit?path=/AGENTS.md")
        page.locator("textarea").fill("Mine.\n")
        page.context.clear_cookies()
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("signed out")
        expect(page.locator("textarea")).to_have_value("Mine.\n")

        page.request.get(link_for(ws, "Kim"))  # as another tab would
        press(page, "Save")
        says(page, "Saved.")
        assert text_of(ws) == "Mine.\n"

    def test_typing_outlives_a_path_that_is_not_allowed(self, sign_in, ws):
        page = sign_in("Dana", user="dana")
        page.goto("/edit?folder=/user")
        page.get_by_label("Path").fill("/tea.md")
        page.locator("textarea").fill("\nOolong.\n")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("You may not change /tea.md.")
        page.get_by_label("Path").fill("/user/tea.md")
        press(page, "Save")
        says(page, "Saved.")
        assert text_of(ws, "/user/tea.md") == "\nOolong.\n"

    def test_line_numbers_follow_wrapped_text_as_it_is_typed(self, page, ws):
        ws.fs.pipe("/long.md", ("Some words, 一些字。 " * 40 + "\n\n").encode() * 20)
        page.goto("/edit?path=/long.md&line=3")
        page.keyboard.type("one\n\ntwo")
        page.keyboard.press("Delete")
        area = page.locator("textarea")
        assert "one\n\ntwo\nSome" in area.input_value()
        assert page.locator(".typing > div").text_content() == area.input_value() + "\n"
        assert area.evaluate("area => area.scrollHeight - area.clientHeight") == 0

    def test_upload_and_download(self, page, ws):
        content = bytes(range(256))
        page.goto("/files")
        open_menu(page, "Upload")
        page.get_by_label("Files to put here").set_input_files(
            {"name": "履歷 1.pdf", "mimeType": "application/pdf", "buffer": content}
        )
        press(page, "Upload")
        says(page, "Uploaded 履歷 1.pdf.")
        assert ws.fs.cat_file("/履歷 1.pdf") == content

        follow(page.locator(".rows"), "履歷 1.pdf")
        with page.expect_download() as download:
            follow(page, "Download")
        assert download.value.suggested_filename == "履歷 1.pdf"
        assert download.value.path().read_bytes() == content

    def test_export_and_import_into_another_agent(self, page, ws, store):
        page.goto("/files")
        open_menu(page, "Export")
        with page.expect_download() as download:
            press(page, "Download")
        with zipfile.ZipFile(download.value.path()) as archive:
            assert archive.read("AGENTS.md").decode() == RULES

        page.goto("/files?agent=copy")
        open_menu(page, "Import")
        page.get_by_label("A zip file of an agent").set_input_files(download.value.path())
        press(page, "Import")
        says(page, "Imported 1 file;")
        assert text_of(vfs.connect(store, org=ws.org, agent="copy")) == RULES

    def test_a_large_folder_comes_a_page_at_a_time(self, page, ws):
        ws.fs.pipe({f"/many/{n:03}.md": b"." for n in range(250)})
        page.goto("/files?path=/many")
        expect(page.locator(".rows li")).to_have_count(50)
        follow(page, "Page 3")
        follow(page, "Page 4")
        follow(page, "Next")
        follow(page.locator(".rows"), "249.md")
        expect(page.locator(".tree [aria-current]")).to_have_text("249.md")
        assert page.locator(".tree a").count() < 50


class TestHistory:
    def test_timeline_compare_and_restore(self, page, ws):
        shorten(ws).approve("Lee")
        ws.fs.pipe("/AGENTS.md", RULES.replace("five", "nine").encode())
        follow(page, "History")
        entry = page.locator(".timeline li", has_text="Too many")
        expect(entry).to_contain_text("approved by Lee")
        follow(entry, "/AGENTS.md")

        page.get_by_role("combobox", name="From").select_option(index=2)
        press(page, "Compare")
        expect(page.locator("del, ins")).to_have_text(["five", "nine"])
        follow(page, "All versions")
        press(page.locator(".timeline li").last, "Restore")
        says(page, "Restored version")
        assert text_of(ws) == RULES

    def test_blame_leads_to_the_conversation_which_is_undone(self, page, ws):
        ws.conversations.append("monday", "user", "Three at most, please.")
        for proposal in (shorten(ws), *notes(ws, "one")):
            proposal.approve("Lee")
        ws.fs.pipe("/AGENTS.md", text_of(ws).replace("plainly", "kindly").encode())
        page.goto("/files?path=/AGENTS.md")
        follow(page, "Who wrote it")
        follow(page.locator(".blame", has_text="three names"), "Conversation")
        expect(page.locator(".turn")).to_contain_text("Three at most, please.")

        open_menu(page, "Undo all")
        press(page, "Yes, undo all")
        says(page, "Undid its changes")
        assert text_of(ws) == RULES.replace("plainly", "kindly")
        assert not ws.fs.exists("/one.md")

    def test_a_deleted_file_is_restored(self, page, ws):
        page.goto("/files?path=/AGENTS.md")
        press(page, "Delete")
        says(page, "Deleted /AGENTS.md.")
        assert not ws.fs.exists("/AGENTS.md")
        press(page, "Restore")
        says(page, "Restored version")
        assert text_of(ws) == RULES


class TestHealth:
    def test_findings_are_fixed(self, page, ws, store):
        ws.fs.pipe("/access.md", f"The token is {SECRET}\n".encode())
        ws.fs.pipe("/plan.md", b"# Plan\n\nSee [[nothing]].\n")
        unattended = vfs.connect(store, org=ws.org, agent=ws.agent, review=False)
        Toolkit(unattended, "monday").call("append", path="/AGENTS.md", content="Rank.\n")
        follow(page, "Health")

        open_menu(page, "Erase it")
        press(page, "Yes, erase it")
        says(page, "Erased from /access.md")
        assert SECRET not in text_of(ws, "/access.md")
        press(page, "It is right")
        says(page, "Confirmed /AGENTS.md.")

        follow(page.locator("section", has_text="Broken links"), "Edit")
        expect(page.locator("textarea")).to_be_focused()
        page.keyboard.type("See [[access]].")
        press(page, "Save")
        says(page, "Saved.")
        assert text_of(ws, "/plan.md") == "# Plan\n\nSee [[access]].\n"
        follow(page, "Health")
        expect(page.get_by_text("No findings")).to_be_visible()

    def test_the_context_is_exact_and_costed(self, page, ws):
        ws.fs.pipe("/user/AGENTS.md", "面試排在下午。\n".encode())
        page.goto("/health?user=dana")
        context = ws.context()
        assert page.get_by_label("The exact context").text_content() == context.text
        bar = page.locator(".costs li", has_text="/user/AGENTS.md").locator("meter")
        expect(bar).to_have_attribute("value", str(context.costs["/user/AGENTS.md"]))
        expect(page.locator(".chart")).to_be_visible()


def test_an_admin_saves_a_policy(sign_in, ws, store):
    page = sign_in("Kim", role="admin")
    page.goto("/admin/policy")
    page.locator("textarea").fill("cards: false\n")
    press(page, "Save")
    says(page, "Saved.")
    assert vfs.admin(store).policy(ws.org) == {"cards": False}


class TestSearchAndConversations:
    def test_a_hit_has_its_reasons_and_leads_to_its_file(self, page, ws):
        ws.fs.pipe("/travel.md", b"We chose the Lakeside hotel.\n")
        follow(page, "Search")
        page.get_by_label("A question, a name or an id").fill("Which hotel?")
        page.keyboard.press("Enter")
        hit = page.get_by_role("article").first
        expect(hit.locator(".tag")).to_have_text(list(ws.search("Which hotel?")[0].why))
        follow(hit, "/travel.md:1")
        expect(page.locator(".prose")).to_have_text("We chose the Lakeside hotel.")

    def test_the_query_outlasts_a_choice_of_user_and_a_hit_opens_at_its_turn(self, page, ws):
        said = [f"Item {number} is done." for number in range(40)]
        said[30] = "The zeppelin has landed."
        ws.conversations.extend("monday", [vfs.Message("user", text) for text in said])
        page.goto("/search?q=zeppelin")
        page.get_by_role("combobox", name="User").select_option("dana")
        page.get_by_role("article").first.get_by_role("link").click()
        expect(page.locator("#found")).to_contain_text(said[30])
        expect(page.locator("#found")).to_be_in_viewport()
        assert "vfs_zone" in {cookie["name"] for cookie in page.context.cookies()}

    def test_a_transcript_is_listed_read_and_found(self, page, ws):
        ws.conversations.append("monday", "user", "面試請排在下午。", name="Dana")
        ws.conversations.append("monday", "tool_call", '{"day": 3}', name="calendar")
        ws.conversations.append("monday", "assistant", "Booked for three o'clock.")
        page.goto("/conversations?user=dana")
        follow(page, "面試請排在下午。")
        turns = ["面試請排在下午。", "Booked for three o'clock."]
        expect(page.locator(".turn .lines")).to_have_text(turns)
        open_menu(page, "Called calendar")
        expect(page.get_by_text('{"day": 3}')).to_be_visible()

        page.goto("/search?user=dana&q=面試")
        page.get_by_role("article").first.get_by_role("link").click()
        expect(page.locator(".turn .lines")).to_have_text(turns)


# A checkbox is tapped by its label, and a link in running text is exempt.
SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, select, summary")]
    .filter((one) => one.checkVisibility() && !one.matches(".skip, .prose a, p:not(.meta) > a:not([class])"))
    .map((one) => [one, (one.closest("label") ?? one).getBoundingClientRect()])
    .filter(([, box]) => Math.min(box.width, box.height) < 43.5)
    .map(([one]) => `small: ${one.outerHTML.slice(0, 60)} ${one.textContent}`)"""
SCAN = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter((one) => ["serious", "critical"].includes(one.impact))
    .flatMap((one) => one.nodes.map((node) => `${one.id}: ${node.html}`))"""


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 360)])
def test_every_page_passes_axe_and_fits_the_screen(sign_in, store, ws, scheme, width):
    axe = browsing.axe_source() or missing("npm")
    addresses = browsing.fill_every_page(store, ws.org)
    page = sign_in("Kim", scheme=scheme, width=width, role="admin")
    found = {}
    files = {"/export", "/files/download", "/files/named", "/proposal/file"}  # which are no pages
    unseen = {one.path for one in PAGES if one.method == "GET"} - files
    assert not unseen - {address.partition("?")[0] for address in addresses.values()}

    def scan(name):
        page.evaluate(axe)  # which, unlike a script tag, the content policy does not stop
        found[name] = page.evaluate(SCAN)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found[name].append("wider than the screen")
        found[name] += page.evaluate(SMALL_TARGETS) if width < 768 else []

    for name, address in addresses.items():
        assert page.goto(address).status == (404 if name == "error" else 200), name
        scan(name)
    page.goto(addresses["folder"])
    open_menu(page, "Upload")
    scan("menu")
    page.goto(addresses["inbox"])
    page.get_by_role("article", name="Shorter").get_by_role("checkbox").check()
    press(page, "Approve selected")
    says(page, "changed in the meantime")
    scan("results")
    page.goto(addresses["conflict"])
    press(page, "Approve with these edits")
    expect(page.get_by_role("alert")).to_be_visible()
    scan("refused")
    page.goto(link_for(vfs.connect(store, org=f"new-{ws.org}"), "Kim"))
    scan("no agent")
    follow(page, "Create your first agent")
    scan("first agent")
    assert {name: faults for name, faults in found.items() if faults} == {}
