"""From nothing to a working agent, and finding, showing, moving and restoring its files."""

import io
import re
import zipfile
from html import unescape
from pathlib import Path

import pytest

import vfs
from tests.console.browsing import PICTURE, propose
from tests.console.forms import Person

SAMPLES = Path(__file__).parents[1] / "documents" / "samples"


@pytest.fixture
def ws(sqlite_url):
    ws = vfs.connect(sqlite_url, org="acme", agent="notes")
    ws.fs.pipe({"/AGENTS.md": b"Be brief.\n", "/d/a.md": b"a\n", "/d/e/b.md": b"b\n"})
    return ws


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return ("mine.zip", data.getvalue())


def rows(page):
    return [unescape(name) for name in re.findall(r'grow" href="[^"]*">([^<]*)', page.html)]


def marked(page):
    assert page.html.count('id="line"') == 1
    found = re.findall("<mark[^>]*>(.*?)</mark>", page.html, re.DOTALL)
    return unescape(re.sub("<[^>]*>", "", " ".join(found)))


def test_from_an_empty_store_to_an_agent_with_every_part(url):
    ws = vfs.connect(url, org="acme", agent="support")
    first = Person(ws).open("/", agent="")
    for page in (first, *map(first.follow, ("Files", "Health", "Create your first agent"))):
        assert "Create your first agent" in page.text and "default" not in page.html
    page = page.press("Create", name=" support ")
    page = page.follow("Edit its instructions").press("Save", text="Answer kindly.\n")
    page = page.press("Add a skill", name="Résumé check").press("Save")
    page = page.press("Add a subagent", name="Researcher").press("Save")
    page = page.follow("Add its tools").press("Save")
    assert "Edit its tools" in page.text and ws.check() == []
    context = ws.context().text
    assert "Answer kindly." in context and "resume-check" in context
    assert ws.fs.isfile("/subagents/researcher/AGENTS.md")
    page.follow("resume-check").press("Move", to="cv-check")
    assert "cv-check" in ws.context().text and ws.check() == []
    assert {version.actor for version in ws.history()} == {"kim"}


def test_an_agent_from_a_template_or_a_zip(ws):
    form = Person(ws).open("/agents/new")
    assert (
        "3 files from notes"
        in form.press("Create", name="b", start="template", template="notes").text
    )
    assert [space.agent for space in vfs.admin(ws.store).copies("acme", "notes")] == ["b"]
    form.press("Create", zipped({"AGENTS.md": "Zipped.\n"}), name="c", start="zip")
    assert "Zipped." in vfs.connect(ws.store, org="acme", agent="c").context().text

    taken = form.press("Create", zipped({"new.md": "x"}), name="notes", start="zip")
    assert "already an agent" in taken.text and not ws.fs.exists("/new.md")
    assert "Choose a file" in form.press("Create", name="d", start="zip").text
    own = Person(ws, user="dana").client
    own.get("/memory/files")
    sent = {"name": "e", "csrf": own.cookies["vfs_csrf"]}
    assert own.post("/memory/agents/new", data=sent).status_code == 403


@pytest.mark.parametrize(
    ("upload", "said"),
    [
        (("mine.zip", b"no zip"), "mine.zip is not a zip file."),
        (zipped({}), "mine.zip holds no files."),
        (zipped({"AGENTS.md": "Other.\n"}), "Tick “Replace files that exist”"),
        (zipped({"USER.md": "Tea.\n", "org/a.md": "a"}), "upload them there"),
    ],
)
def test_an_import_speaks_of_the_page_and_the_uploaded_file(ws, upload, said):
    text = Person(ws).open("/files").press("Import", upload).text
    assert said in text and not re.search(r"--\w|upload\.zip", text)


@pytest.mark.parametrize(
    "policy", [{"limits": {"org_bytes": 20}}, {"checks": {"/**": {"name": "style"}}}], ids=str
)
def test_a_refusal_names_no_command(ws, policy):
    proposal = propose(ws, "write", path="/b.md", content="More than there is room for.\n")
    vfs.admin(ws.store).set_policy(ws.org, None, policy)
    kim, text = Person(ws), "More than there is room for."
    for page in (
        kim.open("/edit", path="/AGENTS.md").press("Save", text=text),
        kim.open("/files").press("Upload", ("c.md", text.encode())),
        kim.open("/proposal", id=proposal.id).press("Approve as proposed"),
        kim.open("/agents/new").press("Create", name="another"),
    ):
        assert "Ask whoever runs the console" in page.text
        assert not re.search(r"--\w|vfs \w|org_bytes|named_checks", page.text)


@pytest.mark.parametrize(
    ("path", "typed", "now"),
    [
        ("/d/a.md", " c.md ", "/d/c.md"),
        ("/d/a.md", "/d/e", "/d/e/a.md"),
        ("/d/a.md", "/new/", "/new/a.md"),
        ("/d", "/f", "/f/e/b.md"),
    ],
)
def test_renaming_and_moving(ws, path, typed, now):
    assert "Moved" in Person(ws).open("/files", path=path).press("Move", to=typed).text
    assert ws.fs.isfile(now) and not ws.fs.exists(path)
    assert rows(Person(ws).open("/files/deleted")) == []


@pytest.mark.parametrize(("typed", "named"), [("refunds", "refunds"), ("No: not #1", "old")])
def test_renaming_a_skill_renames_it_in_its_file(ws, typed, named):
    text = "\ufeff---\r\nname: {}\r\ndescription: Use for old orders.\r\n---\r\nname: old\r\n"
    ws.fs.pipe("/skills/old/SKILL.md", text.format("old").encode())
    Person(ws).open("/files", path="/skills/old").press("Move", to=typed)
    assert ws.fs.cat_file(f"/skills/{typed}/SKILL.md").decode() == text.format(named)


def test_a_bad_tag_name_is_corrected_on_the_page(ws):
    page = Person(ws).open("/releases")
    assert "older versions of vfs cannot open it" in page.text
    page = page.press("Add the tag", tag="Live version", reason="First")
    assert "cannot name a tag" in page.text
    page.press("Add the tag", tag="live")
    assert [(tag.name, tag.reason) for tag in ws.tags()] == [("live", "First")]


def test_joiners_in_words_and_emoji_are_not_spelt_out(ws):
    ws.fs.pipe("/a.txt", (text := "👩\u200d💻 می\u200cخواهم").encode() + " a\u200db".encode())
    assert f"{text} a<U+200D>b" in Person(ws).open("/files", path="/a.txt").text


def test_a_move_replaces_nothing_and_stays_within_what_may_be_changed(ws):
    page = Person(ws).open("/files", path="/d/a.md")
    assert "already exists" in page.press("Move", to="/AGENTS.md").text
    vfs.connect(ws.store, org="acme", user="dana").fs.pipe("/user/a.md", b"a")
    page = Person(ws, user="dana").open("/files", path="/user/a.md")
    assert page.press("Move", to="/a.md").status == 403


def test_a_deleted_folder_is_found_and_restored(url):
    ws = vfs.connect(url, org="acme", agent="notes")
    ws.fs.pipe({"/d/a.md": b"a", "/d/e/b.md": b"b"})
    page = Person(ws).open("/files", path="/d").press("Yes, delete")
    assert rows(page) == ["d", "d/a.md", "d/e", "d/e/b.md"]
    page.press("Find", q="B.MD").press("Restore")
    assert ws.fs.find("/d") == ["/d/e/b.md"]
    page.press("Restore")
    assert ws.fs.find("/d") == ["/d/a.md", "/d/e/b.md"]
    assert rows(Person(ws).open("/files").follow("Deleted files")) == []


def test_anything_in_a_large_folder_is_a_few_steps_away(ws):
    ws.fs.pipe({f"/many/{n:03}.md": b"." for n in range(160)} | {"/many/zoo/Café 1.md": b"."})
    page = Person(ws).open("/files", path="/many")
    assert rows(page)[:2] == ["zoo", "000.md"]
    assert rows(page.follow("3").follow("2"))[0] == "049.md"
    assert rows(Person(ws).open("/files", path="/many", page=99))[-1] == "159.md"
    assert rows(page.press("Find", q="1 cafe")) == ["zoo/Café 1.md"]
    assert rows(page.press("Find", q=".md").follow("Next"))[0] == "050.md"
    ws.fs.rm("/many/zoo", recursive=True)
    assert rows(page.press("Find"))[0] == "000.md" and not rows(page.press("Find", q="cafe"))


def test_a_wikilink_finds_an_alias_but_prefers_a_name(ws):
    ws.fs.pipe("/b/jwt.md", b"---\naliases: [JSON Web Token, a]\n---\nSigned.\n")
    ws.fs.pipe("/z.md", b"[[json web token]] [[a]] [[nothing]]")
    page = Person(ws).open("/files", path="/z.md")
    assert "Signed." in page.follow("json web token").text
    assert "Signed." not in page.follow("a").text
    assert page.follow("nothing").status == 404


MARKDOWN = """\
---
title: Top
tags: x
---
# Head

one
two *b*

- item

| a | b |
|---|---|
| c | d |

```
code
<more>
```
"""


def test_a_file_opens_at_a_line(ws):
    long = "".join(f"row {n} {'.' * 60}\n" for n in range(1, 10_001))
    ws.fs.pipe({"/a.md": MARKDOWN.replace("\n", "\r\n").encode(), "/long.md": long.encode()})
    ws.fs.pipe("/a.txt", b"one\n<two>\nthree")
    person = Person(ws)
    wanted = {2: "Top", 5: "Head", 6: "one", 8: "two b", 10: "item", 14: "c d", 18: "<more>"}
    assert {n: marked(person.open("/files", path="/a.md", line=n)) for n in wanted} == wanted
    assert marked(person.open("/files", path="/a.txt", line=2)) == "<two>"
    assert marked(person.open("/files", path="/long.md", line=9999)).startswith("row 9999 ")
    assert "<mark" not in person.open("/files", path="/a.md", line=99).html


@pytest.mark.parametrize("name", ["handbook.docx", "handbook.pdf"])
def test_a_document_shows_as_its_text_and_opens_at_a_line(ws, name):
    ws.fs.pipe(f"/{name}", (SAMPLES / name).read_bytes())
    line = next(n for n, row in enumerate(ws.text(name).split("\n"), 1) if "报销" in row)
    assert "报销" in marked(Person(ws).open("/files", path=name, line=line))


def test_only_an_image_is_served_as_one(ws):
    ws.fs.pipe({"/a.png": PICTURE, "/b.png": b"<svg onload='alert(1)'/>"})
    person = Person(ws)
    source = unescape(
        re.search('<img src="([^"]*download[^"]*)', person.open("/files", path="/a.png").html)[1]
    )
    assert person.client.get(source).headers["content-type"] == "image/png"
    other = person.client.get(source.replace("a.png", "b.png"))
    assert other.headers["content-type"] == "application/octet-stream"
