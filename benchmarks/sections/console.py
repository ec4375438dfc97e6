"""Each page of the web console on a large store, against the same page on the demo store."""

import runpy
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from starlette.testclient import TestClient

import vfs
from benchmarks import targets
from benchmarks.databases import Database
from benchmarks.driver import expect
from benchmarks.results import Comparison, Table
from benchmarks.timing import Trial, interleave, settle, timed
from benchmarks.workload import Workload
from vfs.agent_tools import Toolkit
from vfs.console._web.application import PAGES
from vfs.console.web import create_app

_DEMO = Path(__file__).parents[2] / "examples" / "console_demo.py"
_WHO = {"org": "acme", "agent": "copy", "user": "dana"}
_ROUNDS = 9
_FILES_PER_COMMIT = 50
_FILES_PER_CONVERSATION, _FILES_PER_PROPOSAL = 5, 10
#: It sends every file, and so must grow with them.
_NOT_TIMED = {"/export"}


def run(database: Database, workload: Workload) -> Iterator[Table]:
    demo, large = (_demo(database.store_url(name)) for name in ("demo", "large"))
    conversations, proposals = (
        workload.files // each for each in (_FILES_PER_CONVERSATION, _FILES_PER_PROPOSAL)
    )
    _grow(large, workload, conversations, proposals)
    note = (
        f"The large store is the demo store with {workload.files:,} more files, {conversations:,} "
        f"conversations and {proposals:,} proposals. Each page is asked for warm, by an admin, "
        "except where a row says what came just before."
    )
    yield Table("Console", list(_compare(large, demo)), [note])


def _compare(large: str, demo: str) -> Iterator[Comparison]:
    ours, theirs = _requests(large), _requests(demo)
    settle()
    for name in ours:
        trials = [side[name] for side in (ours, theirs)]
        interleave(2, *trials)  # to warm both
        grown, small = interleave(_ROUNDS, *trials)
        yield Comparison(name, grown, "the demo store", small, targets.GROWN_PAGE)


def _demo(url: str) -> str:
    """Fill a store as the demo does, with a copy of its agent so that every page has a subject."""
    runpy.run_path(str(_DEMO))["fill"](url)
    vfs.admin(url).clone("acme", "recruiter", "copy")
    vfs.connect(url, org="acme", agent="recruiter").fs.pipe("/news.md", b"From the template.\n")
    ws = vfs.connect(url, **_WHO)
    ws.conversations.append("monday", "user", "Rank the shortlist.")
    Toolkit(ws, "monday").call("append", path="/AGENTS.md", content="Rank.\n", reason="Asked")
    return url


def _grow(url: str, workload: Workload, conversations: int, proposals: int) -> None:
    ws = vfs.connect(url, **_WHO)
    for batch in workload.batches(_FILES_PER_COMMIT):
        ws.fs.pipe(batch)
    for number in range(conversations):
        ws.conversations.append(f"talk-{number}", "user", f"Note number {number}, please.")
    for number in range(proposals):
        _propose(ws, str(number))


def _propose(ws: vfs.Workspace, name: str) -> None:
    note = {"path": f"/asked/{name}.md", "content": f"Number {name}.\n"}
    Toolkit(ws, f"talk-{name}").call("write", **note, reason=f"Request {name}")


def _requests(url: str) -> dict[str, Trial]:
    ws = vfs.connect(url, **_WHO)
    ws.tag("prod")
    ws.fs.pipe("/AGENTS.md", ws.fs.cat_file("/AGENTS.md") + b"Be brief.\n")
    token = vfs.admin(url).tokens.create("Lee", role="admin", org="acme")
    headers = {"Authorization": f"Bearer {token}"}
    client = TestClient(create_app(url), "http://localhost", headers=headers)
    file, (proposal,) = {"path": "/AGENTS.md"}, ws.review.pending(limit=1)
    queries = {
        **dict.fromkeys(("/proposal", "/proposal/file"), {"id": proposal.id} | file),
        "/allow": {"path": "/skills"},
        "/files/named": {"name": "AGENTS"},
        "/history/past": {"at": "prod"},
        "/releases/compare": {"tag": "prod"},
        "/search": {"q": "shortlist"},
        "/conversation": {"id": "monday"},
        **dict.fromkeys(("/edit", "/files/download", "/history/compare", "/history/blame"), file),
    }
    paths = [page.path for page in PAGES if page.method == "GET" and page.path not in _NOT_TIMED]
    found = {path: (path, queries.get(path, {})) for path in paths} | {
        "/files, one file": ("/files", file),
        "/history, one file": ("/history", file),
        "/history, filtered to its oldest change": ("/history", {"q": "cloned"}),
    }
    trials: dict[str, Trial] = {
        name: partial(_time, client, path, _WHO | query) for name, (path, query) in found.items()
    }
    numbers = count()
    return trials | {
        "/, first after a commit": lambda: _after_commit(ws, trials["/"], next(numbers)),
        "/, first after a decision": lambda: _after_decision(ws, trials["/"], next(numbers)),
    }


def _after_commit(ws: vfs.Workspace, view: Trial, number: int) -> float:
    view()
    ws.fs.pipe(f"/later/{number}.md", b"Later.\n")
    ws.conversations.append(f"later-{number}", "user", "Hello.")
    return view()


def _after_decision(ws: vfs.Workspace, view: Trial, number: int) -> float:
    """Approve a proposal on the first page. A new one is made first, so that they never run out."""
    _propose(ws, f"more-{number}")
    view()
    next(one for one in ws.review.pending(limit=3) if "/asked/" in one.paths[0]).approve("Lee")
    return view()


def _time(client: TestClient, path: str, query: dict[str, str]) -> float:
    seconds, response = timed(client.get, path, params=query)
    expect(f"the status of {path}", response.status_code, 200)
    return seconds
