"""The views, through the real psql and sqlite3 programs."""

import re
import secrets
import subprocess
import threading
from pathlib import Path

import pytest

import vfs
from vfs.agent_tools import Toolkit

MANUAL = Path(__file__).parents[2] / "docs/sql.md"
INSERT = "INSERT INTO vfs_files (org, scope, agent, user_id, path, text) VALUES"


def documented(heading):
    section = MANUAL.read_text().split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    return "".join(re.findall(r"^```sql\n(.*?)^```", section, re.DOTALL | re.MULTILINE))


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """The stores whose views can be written."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def sql(url, program, request):
    """Gives the rows, or with `fails`, the error."""

    def run(script, fails=False):
        if url.startswith("sqlite"):
            command = [
                program("sqlite3"),
                "-bail",
                "-cmd",
                ".timeout 30000",
                url.removeprefix("sqlite:///"),
            ]
            done = subprocess.run(command, input=script, capture_output=True, text=True)
        else:
            script = f"SET search_path = {url.partition('schema=')[2]}; {script}"
            done = request.getfixturevalue("postgres").psql(script, check=False)
        assert fails is None or bool(done.returncode) == fails, done.stderr
        return done.stderr if fails or fails is None else done.stdout.splitlines()

    return run


@pytest.fixture
def filled(url):
    return fill(url)


def fill(url):
    with vfs.connect(url, org="acme", agent="notes", user="dana") as ws:
        ws.fs.pipe(
            {"/AGENTS.md": b"Use miles.\n", "/user/a.md": b"1", "/unread.md": b"", "/gone": b""}
        )
        ws.fs.pipe({"/image": b"\x89\xff", "/nul": b"a\0b"}), ws.fs.rm("/gone")
        tools = Toolkit(ws, "c-42")
        tools.call("read", path="/AGENTS.md")
        tools.call("write", path="/scratch/a", content="x")
        for path in ("/AGENTS.md", "/b.md", "/user/c.md"):
            tools.call("append", path=path, content="x\n", reason="Asked")
        first, second, _ = ws.review.pending()
        first.approve("kim"), second.reject("No")
        Toolkit(vfs.connect(url, org="acme", agent="notes", review=False)).call(
            "write", path="/y", content=""
        )
    return ws


def test_the_views(filled, sql):
    assert sql("SELECT scope, agent, user_id, path, size, text IS NULL OR NULL FROM vfs_files WHERE size BETWEEN 1 AND 3 ORDER BY size") in (
        ["user||dana|/user/a.md|1|", f"agent|notes||/image|2|{true}", f"agent|notes||/nul|3|{true}"] for true in "1t"
    )  # fmt: skip
    assert sql("SELECT action, actor, reason, conversation, approved_by FROM vfs_history WHERE path = '/AGENTS.md' ORDER BY version") == [
        "create|dana|||", "append|agent:notes|Asked|c-42|kim"
    ]  # fmt: skip
    assert sql("SELECT path, status, for_user, verdict FROM vfs_proposals ORDER BY at") == [
        "/AGENTS.md|approved|dana|", "/b.md|rejected|dana|No", "/user/c.md|pending|dana|"
    ]  # fmt: skip
    assert sql("SELECT path, reads FROM vfs_reads") == ["/AGENTS.md|1"]


def test_each_view_has_its_documented_columns(any_url):
    rows = re.findall(r"^\| `(vfs_\w+)` \| .*? \| (.*) \|$", MANUAL.read_text(), re.MULTILINE)
    assert len(rows) == 4
    for view, columns in rows:
        expected = [
            "org",
            "scope",
            "agent",
            "user_id",
            "path",
            *re.findall(r"`(\w+)`", columns),
            "space_name",
        ]
        assert list(vfs.admin(any_url).sql(f"SELECT * FROM {view}").columns) == expected


def documented_queries():
    queries = [query for query in documented("Queries").split(";\n") if query.strip()]
    assert len(queries) >= 12
    return [query + ";" for query in queries]


def test_the_documented_queries_find_something(filled, sql):
    for query in documented_queries():
        assert sql(query), query


def test_the_documented_writes(filled, sql):
    sql(documented("Writing"))
    assert filled.fs.read_text("/AGENTS.md").startswith("Use kilometres.")
    assert filled.fs.exists("/org/policies/travel.md") and not filled.fs.exists("/user/a.md")


def test_sql_and_python_leave_the_same_history(ws, sql):
    twin = vfs.connect(ws.store, org="acme", agent="twin")
    for each in (ws, twin):
        each.fs.pipe({f"/filler/{n}": b"x" for n in range(120)})
    tools = Toolkit(ws)
    assert tools.call("grep", pattern="kiwi").paths == []
    where = "WHERE agent = 'notes' AND path = '/d/e/台.md';"
    sql(f"{INSERT} ('acme', 'agent', 'notes', NULL, '/d/e/台.md', '');")
    twin.fs.pipe("/d/e/台.md", b"")
    for text in ("one", "one two", "one two", "three", "", "kiwi é"):
        sql(f"UPDATE vfs_files SET text = '{text}' {where}")
        twin.fs.write_text("/d/e/台.md", text)
    assert tools.call("grep", pattern="kiwi").paths == ["/d/e/台.md"]
    sql(f"DELETE FROM vfs_files {where}")
    twin.fs.rm("/d/e/台.md")

    def stored(each):
        pieces = each.store.export(vfs.Space.of_agent("acme", each.agent), 0, 99)
        return [(piece.version, piece.deltas) for piece in pieces]

    assert stored(ws) == stored(twin) and vfs.admin(ws.store).verify() == []
    assert ws.history()[0].actor.startswith("sql")


def test_each_row_is_one_commit(ws, sql):
    ws.fs.pipe({"/a": b"1", "/b": b"2"})
    sql("UPDATE vfs_files SET text = text || '!';")
    assert [version.version for version in ws.history()] == [3, 2, 1, 1]


def test_refused_writes(ws, sql):
    ws.fs.pipe("/d/a", b"x")
    paths = [
        "a",
        "/",
        "/a/",
        "/a//b",
        "/a/../b",
        "/./a",
        "/a\\b",
        "/a\tb",
        "/user/a",
        "/scratch",
        "/d",
        "/d/a",
        "/d/a/b",
    ]
    for statement in [
        *(
            f"{INSERT} ('acme', 'agent', 'notes', NULL, '{path}', 'x')"
            for path in [*paths, "/" + "x" * 1024, "/x" * 65]
        ),
        f"{INSERT} ('acme', 'user', NULL, 'dana', '/a', 'x')",
        f"{INSERT} ('acme', 'user', 'notes', 'dana', '/user/a', 'x')",
        f"{INSERT} (NULL, 'agent', 'notes', NULL, '/a', 'x')",
        f"{INSERT} ('acme', 'agent', 'notes', NULL, '/a', NULL)",
        f"{INSERT} ('acme', 'agent', 'notes', NULL, '/fine', 'x'), ('acme', NULL, NULL, NULL, '/a', 'x')",
        "UPDATE vfs_files SET path = '/b'",
        "UPDATE vfs_files SET org = 'other'",
        "UPDATE vfs_files SET text = NULL",
    ]:
        assert "vfs_files: " in sql(statement + ";", fails=True), statement
    assert [info.version for info in ws.store.spaces()] == [1]


def test_check_and_verify_find_what_sql_broke(ws, sql, url):
    ws.store.setup()
    sql(f"{INSERT} ('acme', 'agent', 'notes', NULL, '/tools.json', '{{');")
    assert [problem.path for problem in ws.check()] == ["/tools.json"]
    sql(f"{INSERT} ('acme', 'agent', 'notes', NULL, '/cafe\u0301', '');", fails="postgres" in url)
    assert len(vfs.admin(url).verify()) == ("postgres" not in url)


def test_an_update_that_races_with_edits_loses_none(ws, sql):
    ws.fs.pipe("/a", b"")
    done, appended = threading.Event(), []

    def agent():
        while not done.is_set():
            appended.append(Toolkit(ws).call("append", path="/a", content="a\n").ok)
            done.wait(0.002)

    (thread := threading.Thread(target=agent)).start()
    failures = [sql("UPDATE vfs_files SET text = text || 's\n';", fails=None) for _ in range(25)]
    done.set(), thread.join()
    assert all("changed meanwhile" in failure for failure in failures if failure)
    text = ws.fs.read_text("/a")
    assert (text.count("a"), text.count("s")) == (sum(appended), failures.count(""))


def test_a_postgres_row_that_changed_meanwhile_fails_the_statement(postgres, postgres_url):
    ws = vfs.connect(postgres_url)
    ws.fs.pipe("/a", b"1")
    schema = postgres_url.partition("schema=")[2]
    rival = threading.Thread(target=lambda: (
        postgres.psql("DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE objid = 4242) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$"),
        ws.fs.pipe("/a", b"2"),
    ))  # fmt: skip
    rival.start()
    # The new text is worked out only once the rival's write has landed.
    postgres.psql(f"""CREATE FUNCTION {schema}.slow() RETURNS text VOLATILE LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock(4242);
        WHILE (SELECT version FROM {schema}.vfs_files) = 1 LOOP PERFORM pg_sleep(0.01); END LOOP;
        RETURN '!'; END $$""")
    done = postgres.psql(
        f"UPDATE {schema}.vfs_files SET text = text || {schema}.slow()", check=False
    )
    rival.join()
    assert "changed meanwhile" in done.stderr and ws.fs.cat("/a") == b"2"


def test_the_documented_postgres_roles(postgres):
    name = f"d{secrets.token_hex(4)}"
    postgres.psql(f"CREATE DATABASE {name}")
    url = postgres.url.removesuffix("postgres") + name
    for org in ("acme", "rival"):
        vfs.connect(f"{url}?schema=memory", org=org).fs.pipe("/a", org.encode())
    roles = documented("Postgres roles")
    postgres.psql(re.sub(r"\b(analyst|acme_analyst)\b", rf"\1_{name}", roles), url=url)

    def as_role(role, sql):
        return postgres.psql(f"SET ROLE {role}_{name}; {sql}", url=url, check=False)

    assert (
        as_role("analyst", "SELECT text FROM memory.vfs_files ORDER BY 1").stdout == "acme\nrival\n"
    )
    assert as_role("acme_analyst", "SELECT text FROM acme.vfs_files").stdout == "acme\n"
    for role, sql in [
        ("analyst", "DELETE FROM memory.vfs_files"),
        ("analyst", "TABLE memory.vfs_entries"),
        ("acme_analyst", "TABLE memory.vfs_files"),
        ("acme_analyst", "DELETE FROM acme.vfs_files"),
    ]:
        assert "permission denied" in as_role(role, sql).stderr


def test_queries_cannot_write(store_on_each_driver):
    ws, admin = vfs.connect(store_on_each_driver), vfs.admin(store_on_each_driver)
    ws.fs.pipe("/a", b"50% :x {y}")
    for query in (
        "DELETE FROM vfs_files",
        "WITH x AS (SELECT 1) DELETE FROM vfs_files",
        "SELECT 1; COMMIT; DELETE FROM vfs_files",
        "SELECT nothing",
    ):
        with pytest.raises(vfs.VfsError):
            admin.sql(query)
    assert list(admin.sql("SELECT path FROM vfs_files WHERE text LIKE '50% :x {y}'").rows) == [
        ("/a",)
    ]
    ws.fs.pipe("/b", b"")
