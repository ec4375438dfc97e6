"""What any release stored opens whole, and can be worked on."""

import pytest

import vfs
from tests.stored import content, content_2, samples
from vfs._search.segments import PREFIX
from vfs.agent_tools import Toolkit
from vfs.agent_tools.reflection import consolidate


@pytest.fixture
def new_place(request, tmp_path):
    made = []

    def make(kind):
        if kind == "sqlite":
            made.append(samples.InSqlite(tmp_path))
        elif kind == "postgres":
            made.append(samples.InPostgres(request.getfixturevalue("postgres")))
        elif kind == "mysql":
            made.append(samples.InMySql(request.getfixturevalue("mysql")))
        else:
            request.getfixturevalue("s3_url")  # for its keys
            made.append(samples.InBucket(request.getfixturevalue("minio")))
        return made[-1]

    yield make
    for place in made:
        vfs.admin(place.url).store.close()


@pytest.mark.parametrize(
    ("kind", "format"),
    [(kind, format) for format, kinds in samples.FROZEN_FORMATS.items() for kind in kinds],
)
def test_a_sample_opens_whole(new_place, kind, format, tmp_path):
    members, notes = samples.load(samples.path_of(format, kind))
    (place := new_place(kind)).restore(members)
    url, admin = place.url, vfs.admin(place.url)
    assert content.observe(url) == notes["seen"]
    assert admin.verify() == []
    assert admin.tokens.find(notes["token"]).name == "kim"
    admin.migrate(copy := new_place("sqlite").url)
    assert content.observe(copy) == notes["seen"]
    if format >= 2:
        assert content_2.observe(url) == content_2.observe(copy) == notes["seen_2"]
        content_2.check(url, notes, tmp_path)

    with content.workspace(url, embedder=content.embed) as ws:
        check_what_was_put_in(ws)
        check_that_work_goes_on(ws)
        if kind != "s3":  # A bucket holds no index.
            check_that_the_search_index_is_replaced(ws, format)
    assert admin.verify() == []
    assert admin.store.stored_format() == format
    if kind != "s3":
        vfs.admin((fresh := new_place(kind)).url).store.setup()
        assert fresh.layout() == place.layout(), "A change to the tables needs a step."


def check_what_was_put_in(ws):
    tools = Toolkit(ws, "c-1")
    assert ws.fs.cat(list(content.ODD_FILES)) == content.ODD_FILES
    assert ws.fs.info("/skills/book/run.sh")["executable"]
    assert ws.fs.ls("/empty") == [] and b"hunter2" not in ws.fs.cat("/AGENTS.md")
    assert ws.blame("/log.md")[33].origin.reason == "Day 33"
    assert ws.history("/left-behind.md")[0].actor == "(purged)"
    assert ws.cards.state("home city", as_of="2024-06-01")[0].value == "Leeds"
    assert "A draft" in tools.call("read", path="/scratch/draft.md").text
    assert tools.call("grep", pattern="number42").paths == ["/notes/42.md"]
    assert ws.search("number42")[0].path == "/notes/42.md"
    assert consolidate(ws, lambda prompt: "Not asked: the cursor is at the end").problems == []


def check_that_work_goes_on(ws):
    tools = Toolkit(ws, "c-1")
    ws.fs.pipe("/moved.md", b"Changed since the conversation read it\n")
    assert "changed after you read it" in tools.call("write", path="/moved.md", content="").text
    (proposal,) = ws.review.pending()
    proposal.approve()
    assert ws.fs.cat("/AGENTS.md").endswith(b"Be brief.\nBe kind.\n")
    assert sorted(ws.revert("c-1")) == ["/AGENTS.md", "/user/AGENTS.md"]
    assert ws.fs.cat("/user/AGENTS.md") == b"This is /user/AGENTS.md.\n"


def check_that_the_search_index_is_replaced(ws, format):
    def are_current():
        spaces = (info.space for info in ws.store.spaces(ws.org))
        return {k.startswith(PREFIX) for s in spaces for k in ws.store.derived_keys(s, "search/")}

    assert format > 1 or False in are_current()
    ws.reindex()
    assert are_current() == {True}
