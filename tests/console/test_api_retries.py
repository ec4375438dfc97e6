"""A request that is sent again with its Idempotency-Key lands once."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from unittest import mock

import pytest

from tests.console.calling import Api, code
from vfs._base import clock
from vfs._files.commits import Write
from vfs.console.api import create_app

KEY = {"Idempotency-Key": "k-1"}
LINE = "Saw a quokka.\n"
APPEND = {"action": "append", "path": "/log.md", "text": LINE}
#: The role, the route and the body of each way to add the line to the log.
WAYS = {
    "append": ("reviewer", "/files/log.md", {"content": LINE}),
    "commit": ("reviewer", "/commits", {"json": {"changes": [APPEND]}}),
    "agent": ("agent", "/files/log.md", {"content": LINE}),
    "tool": ("agent", "/tools/append", {"json": {"path": "/log.md", "content": LINE}}),
}


def started(url, review=False):
    api = Api(url, create_app(url, review=review))
    api.ws.fs.pipe("/log.md", b"# Log\n")
    return api


def restarted(api, review=False):
    """With a store object of its own, as another process would have."""
    return Api(api.url, create_app(type(api.ws.store)(api.url), review=review))


def is_replay(response):
    assert response.is_success, response.text
    return response.headers.get("idempotent-replayed") == "true"


def approved_log(api):
    for proposal in api.admin.pending():
        proposal.approve()
    return api.ws.fs.read_text("/log.md")


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_a_retry_gets_the_first_outcome_from_any_server(sqlite_url, way, review):
    api, (role, route, body) = started(sqlite_url, review), WAYS[way]
    servers = [api, api, restarted(api, review)]
    answers = [server.client(role).post(route, headers=KEY, **body) for server in servers]
    assert [*map(is_replay, answers)] == [False, True, True]
    assert approved_log(api) == f"# Log\n{LINE}"
    answers.append(api.client(role).post(route, headers=KEY, **body))
    outcomes = [
        (a.status_code, a.headers.get("etag"), *map(a.json().get, ("paths", "proposal_id")))
        for a in answers
    ]
    assert outcomes == outcomes[:1] * 4
    assert approved_log(api) == f"# Log\n{LINE}"
    assert not is_replay(api.client(role).post(route, headers={"Idempotency-Key": "k-2"}, **body))
    assert approved_log(api) == f"# Log\n{LINE * 2}"


def test_two_tries_that_race_on_two_servers_land_once(any_url):
    api = started(any_url, review=True)
    servers, commit = [api, restarted(api, review=True)], Write.commit
    for number, way in enumerate(["append", "tool"], start=1):
        role, route, body = WAYS[way]
        clients, both, arrived = [server.client(role) for server in servers], Barrier(2), []

        def together(*arguments, both=both, arrived=arrived):
            """Neither commits until both have found no receipt."""
            if len(arrived) < 2:
                arrived.append(True)
                both.wait(30)
            return commit(*arguments)

        with mock.patch.object(Write, "commit", together), ThreadPoolExecutor() as pool:
            tries = [pool.submit(client.post, route, headers=KEY, **body) for client in clients]
        assert sorted(is_replay(each.result()) for each in tries) == [False, True]
        assert approved_log(api) == f"# Log\n{LINE * number}"


def test_a_key_serves_one_request_of_one_caller(sqlite_url):
    api = started(sqlite_url)
    lee, agent = api.client("reviewer"), api.client("agent")
    assert not is_replay(lee.post("/files/log.md", content=LINE, headers=KEY))
    assert not is_replay(agent.post("/tools/append", headers=KEY, **WAYS["tool"][2]))
    for reused in [
        lee.post("/files/log.md", content="Other.\n", headers=KEY),
        lee.post("/files/org/log.md", content=LINE, headers=KEY),
        lee.put("/files/log.md", content=LINE, headers=KEY),
        agent.post("/tools/append", json={"path": "/log.md", "content": "Other."}, headers=KEY),
    ]:
        assert code(reused) == (422, "idempotency_key_reused")
    assert api.ws.fs.read_text("/log.md") == f"# Log\n{LINE * 2}"
    assert not is_replay(api.client("reviewer", org="other").post("/files/log.md", headers=KEY))
    for key, status in [("", 400), ("k" * 5000, 413)]:
        unusable = lee.post("/files/log.md", content=LINE, headers={"Idempotency-Key": key})
        assert code(unusable)[0] == status and "idempotency key" in unusable.text


def test_a_refusal_does_not_use_up_the_key_and_a_retry_is_not_refused(sqlite_url):
    lee = started(sqlite_url).client("reviewer")
    assert lee.delete("/files/a.md", headers=KEY).status_code == 404
    new = {"Idempotency-Key": "k-2", "If-None-Match": "*"}
    for method, headers in [("PUT", new), ("DELETE", KEY)]:
        first, again = (lee.request(method, "/files/a.md", headers=headers) for _ in range(2))
        assert is_replay(again) and again.json() == first.json()


def test_messages_that_are_sent_again_are_recorded_once(sqlite_url):
    api, said = started(sqlite_url), {"messages": [{"role": "user", "text": "Hello"}]}
    agent = api.client("agent", user="dana")
    answers = [agent.post("/messages?conversation=c", json=said, headers=KEY) for _ in range(2)]
    assert [*map(is_replay, answers)] == [False, True]
    assert len(api.ws.conversations.messages("c")) == 1


@pytest.mark.parametrize("review", [False, True])
def test_an_erased_text_is_in_no_receipt_and_no_retry_brings_it_back(sqlite_url, review):
    api = started(sqlite_url, review)
    agent, asked = api.client("agent"), {"path": "/quokka.md", "content": LINE}

    def send():
        return agent.post("/tools/append", json=asked, headers={"Idempotency-Key": "quokka"})

    def stored():
        with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            return str([[*database.execute(f'SELECT * FROM "{name}"')] for (name,) in [*tables]])

    assert "quokka" in send().text and "quokka" in stored()
    api.ws.erase("/quokka.md")
    assert is_replay(again := send()) and "quokka" not in again.text
    assert "#receipt" in stored() and "quokka" not in stored()


def test_gc_keeps_a_key_for_a_day_and_no_longer(sqlite_url):
    api = started(sqlite_url)
    client = api.client("reviewer")
    client.post("/files/log.md", content=LINE, headers=KEY)
    for hours, is_kept in ((23, True), (25, False)):
        with mock.patch.object(clock, "now", return_value=clock.now() + hours * 3600 * 10**6):
            api.admin.gc()
        assert is_replay(client.post("/files/log.md", content=LINE, headers=KEY)) == is_kept
    assert api.ws.fs.read_text("/log.md") == f"# Log\n{LINE * 2}"
