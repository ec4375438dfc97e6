"""Postgres reads about as many rows as a call needs, however unlike its spaces are in size."""

import time

import pytest

import vfs
from vfs.agent_tools import Toolkit
from vfs.backends import SqlStore

FILES = [f"/notes/{number}.md" for number in range(8000)]
ROUNDS = 12  # From the sixth, Postgres may keep one plan for any arguments.


def rows_read(postgres, url, call):
    """A session's counts are certain to be published only once it has ended."""
    schema = url.rpartition("=")[2]
    sessions = f"SELECT count(*) FROM pg_stat_activity WHERE application_name = '{schema}'"
    rows = f"""SELECT coalesce(
        (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = '{schema}') +
        (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = '{schema}'), 0)"""
    before = int(postgres.psql(rows))
    store = SqlStore(f"{url}&application_name={schema}")
    call(store)
    store.close()
    while int(postgres.psql(sessions)):
        time.sleep(0.01)
    return int(postgres.psql(rows)) - before


@pytest.mark.parametrize(("users", "is_analyzed"), [(1, False), (1, True), (1500, True)])
def test_a_large_space_is_not_scanned(postgres, postgres_url, users, is_analyzed):
    def fill(store):
        ws = vfs.connect(store, review=False)
        for start in range(0, len(FILES), 4):
            ws.fs.pipe(dict.fromkeys(FILES[start : start + 4], b"A note.\n"))
        Toolkit(ws, "monday").call("write", path="/rare.md", content="A quokka.\n")
        Toolkit(ws).call("grep", pattern="quokka")  # which builds the index
        for user in range(users):
            vfs.connect(store, user=str(user)).fs.pipe("/user/AGENTS.md", b"Be brief.\n")

    def work(store):
        ws = vfs.connect(store, user="0", review=False)
        agent = vfs.Space.of_agent(ws.org, ws.agent)
        for _ in range(ROUNDS):
            assert Toolkit(ws).call("grep", pattern="quokka").paths == ["/rare.md"]
            assert len(ws.fs.cat(FILES[:10])) == 10
            assert len(ws.history("/notes", limit=5)) == 5
            said = store.log(agent, "/", recursive=True, conversation="monday")
            assert [revision.path for revision in said] == ["/rare.md"]

    rows_read(postgres, postgres_url, fill)
    if is_analyzed:
        schema = postgres_url.rpartition("=")[2]
        names = ("entries", "changes", "commits", "spaces", "grep_pages")
        postgres.psql(f"ANALYZE {', '.join(f'{schema}.vfs_{name}' for name in names)}")
    assert 0 < rows_read(postgres, postgres_url, work) / ROUNDS < len(FILES) / 4


@pytest.mark.parametrize("wanted", [{"after": 0}, {"conversation": "monday"}], ids=str)
def test_a_filtered_log_does_not_pair_each_change_with_each_commit(postgres, postgres_url, wanted):
    files = FILES[:2000]

    def fill(store):
        toolkit = Toolkit(vfs.connect(store, review=False), "monday")
        for path in files:
            toolkit.call("write", path=path, content="A note.\n")

    def work(store):
        ws = vfs.connect(store)
        agent = vfs.Space.of_agent(ws.org, ws.agent)
        for _ in range(ROUNDS):
            assert len(store.log(agent, "/notes", recursive=True, **wanted)) == len(files)

    rows_read(postgres, postgres_url, fill)
    assert 0 < rows_read(postgres, postgres_url, work) / ROUNDS < len(files) * 10
