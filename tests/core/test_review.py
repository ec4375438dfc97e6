import asyncio
import random

import pytest

import vfs
from vfs import errors
from vfs._review import bulk
from vfs._review.resolution import Answer
from vfs._review.reviewer_edits import OvertakenError, approve_edited
from vfs.agent_tools import Toolkit


@pytest.fixture
def connect(url):
    return lambda **options: vfs.connect(url, user="dana", **options)


@pytest.fixture
def ws(connect):
    ws = connect()
    ws.fs.pipe({"/AGENTS.md": b"Be kind.\n", "/notes/a.md": b"a\n"})
    return ws


def everything(fs):
    return fs.find("/", withdirs=True), fs.cat(fs.find("/"))


def test_the_agent_is_told_the_true_state(ws, tools):
    change = {"path": "/AGENTS.md", "old": "kind", "new": "curt"}
    first = tools.call("edit", **change)
    assert first.ok and first.text.startswith(f"Pending approval as proposal {first.proposal_id}")
    assert "awaits approval" in tools.call("read", path="/AGENTS.md").text
    again = tools.call("write", path="/AGENTS.md", content="Be curt.\n")
    assert again.proposal_id == first.proposal_id and "already pending" in again.text

    ws.review.reject(first.proposal_id, reason="Too harsh")
    told = tools.call("read", path="/AGENTS.md").text
    assert (
        told.startswith("1\tBe kind.") and "Do not send it again. Their reason: Too harsh" in told
    )
    assert "Too harsh" not in tools.call("ls").text
    assert "Too harsh" in tools.call("proposals").text
    assert "Too harsh" in tools.call("edit", **change).text and ws.review.pending() == []


def test_undoing_a_change_withdraws_it(ws, tools):
    proposal = tools.call("write", path="/new/deep/a", content="x").proposal_id
    assert "withdraws" in tools.call("delete", path="/new", recursive=True).text
    assert ws.review.get(proposal).status == "withdrawn"


def test_no_route_leads_an_unapproved_change_out(connect, ws, tmp_path):
    ws = connect(rules={"/free/**": "allow"})
    before = everything(ws.fs)
    tools = Toolkit(ws, "c-1")
    (tmp_path / "local").write_text("POISON")
    tools.call("append", path="/AGENTS.md", content="POISON", reason="POISON")
    tools.call("write", path="/scratch/a", content="POISON")
    tools.call("move", source="/scratch/a", destination="/user/a")
    tools.call("move", source="/AGENTS.md", destination="/free/a")
    tools.call("delete", path="/notes", recursive=True)
    fs = tools.fs
    fs.write_text("/b", "POISON"), fs.put(tmp_path / "local", "/c"), fs.mkdir("/POISON")
    with fs.transaction:
        fs.pipe("/free/b", b"POISON"), fs.pipe("/d", b"POISON")

    other = Toolkit(ws, "c-2")
    assert everything(ws.fs) == before and everything(other.fs)[1] == before[1]
    ws.export_to(tmp_path / "out", include=["user"])
    vfs.admin(ws.store).clone("default", "default", "copy")
    shown = [
        *(
            other.call(name, pattern="*" if name == "glob" else "(?i)poison")
            for name in ("glob", "grep")
        ),
        other.call("read", path="/POISN"),
        other.call("proposals"),
        ws.history(),
        ws.blame("/AGENTS.md"),
        ws.diff("/AGENTS.md"),
        everything(vfs.connect(ws.store, agent="copy").fs),
        [file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()],
        [ws.fs.cat_file("/AGENTS.md", version=v) for v in range(1, 8)],
    ]
    assert "POISON" not in repr(shown)
    assert ws.restore("/", 5) == [] and not ws.fs.exists("/#pending")


@pytest.mark.parametrize("seed", [*range(7), 35])
def test_approving_everything_gives_what_the_agent_saw(connect, ws, seed):
    rng = random.Random(seed)
    rules = {"/b/**": "allow"} if seed % 2 else None
    tools, expected = Toolkit(connect(rules=rules)), everything(ws.fs)[1]
    names = ["/a", "/b", "/a/a", "/a/b", "/b/a", "/b/a/c", "/notes", "/notes/a.md", "/AGENTS.md"]
    for step in range(90):
        path, other = rng.sample(names, 2)
        taken = {p: text for p, text in expected.items() if (p + "/").startswith(path + "/")}
        name, arguments, put = rng.choice([
            ("append", {"path": path, "content": "x\n"}, {path: expected.get(path, b"") + b"x\n"}),
            ("move", {"source": path, "destination": other},
             {other + p[len(path) :]: text for p, text in taken.items()}),
            ("delete", {"path": path, "recursive": True}, {}),
        ])  # fmt: skip
        if tools.call(name, **arguments).ok:
            expected = {p: text for p, text in expected.items() if p not in taken} | put
        seen = everything(tools.fs)
        assert seen[1] == expected
        if step % 15 == 14:
            waiting = ws.review.pending()
            for proposal in rng.sample(waiting, len(waiting)):
                proposal.approve()
            assert everything(ws.fs)[1] == expected and everything(tools.fs) == seen


UNATTENDED = {"/notes/**": "allow", "AGENTS.md": "review", "/locked": "readonly", "*.key": "hidden"}


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("/notes/b.md", "saved"),
        ("/Notes/b.md", "pending"),
        ("/notes/agents.MD", "pending"),
        ("/notes/AGENTS.md. ", "pending"),
        ("/notes/AGENTS\u200b.md", "pending"),
        ("/notes/ＡGENTS.md", "pending"),
        ("/notes/../AGENTS.md", "pending"),
        ("/LOCKED/a", "refused"),
        ("/notes/a.KEY", "refused"),
    ],
)
def test_rules_hold_for_any_spelling(connect, path, outcome):
    for review, expected in ((True, outcome), (False, outcome.replace("pending", "saved"))):
        result = Toolkit(connect(rules=UNATTENDED, review=review)).call(
            "append", path=path, content="x"
        )
        assert (
            "pending" if result.proposal_id else "saved" if result.ok else "refused"
        ) == expected


def test_rules_hold_through_a_parent(connect):
    ws = connect(rules=UNATTENDED)
    ws.fs.pipe({"/notes/d/AGENTS.md": b"x", "/notes/e/a.key": b"kiwi", "/notes/e/b": b"x"})
    tools = Toolkit(ws)
    assert tools.call("move", source="/notes/d", destination="/notes/f").proposal_id
    for result in (
        tools.call("delete", path="/notes/e", recursive=True),
        tools.call("move", source="/notes/e", destination="/notes/g"),
        tools.call("read", path="/notes/e/a.ke"),
    ):
        assert not result.ok and "a.key" not in result.text
    tools.fs.copy("/notes/e", "/notes/copy", recursive=True)
    assert (
        tools.call("grep", pattern="kiwi").paths == tools.call("glob", pattern="*.key").paths == []
    )
    assert ws.fs.find("/notes/copy") == ["/notes/copy/b"]


def test_a_move_between_owners_cannot_be_half_approved(ws, tools):
    assert "different owners" in tools.call("move", source="/notes", destination="/user/notes").text


def test_editing_and_resolving(ws, tools):
    proposal = tools.call("edit", path="/AGENTS.md", old="kind", new="curt").proposal_id
    ws.fs.pipe("/AGENTS.md", b"Be warm.\n")
    edits = {"/AGENTS.md": "Be warm and brief.\n"}
    with pytest.raises(errors.ConflictError, match=r"\+Be warm"):
        ws.review.approve(proposal, edits=edits)
    ws.review.approve(
        proposal, edits=edits, seen={"/AGENTS.md": ws.fs.info("/AGENTS.md")["version"]}
    )
    assert ws.fs.read_text("/AGENTS.md") == edits["/AGENTS.md"]
    assert ws.history()[0].reason == "(edited before approval)"


def test_a_diff_shows_what_could_be_missed(ws, tools):
    ws.fs.pipe("/tools.json", b'{"old": {"url": "https://old.example", "needsApproval": true}}')
    servers = (
        '{"old": {"url": "https://old.example", "headers": {"X": "${HOME}"}},'
        '"web": {"url": "https://new.\\u202eexample"}, "sh": {"command": "sh", "args": ["-c", "a b"]}}'
    )
    tools.call("write", path="/tools.json", content=servers)
    tools.call("append", path="/AGENTS.md", content="a\u202eb\x1b[8m\U000e0041\rc\n")
    tools.call("write", path="/subagents/a.md", content="---\ndescription: x\nhooks: {a: b}\n---\n")
    first, second, third = (proposal.diff for proposal in ws.review.pending())
    assert [line for line in first.split("\n") if line.startswith("!")] == [
        '! /tools.json: Server \'old\' is given {"headers": {"X": "${HOME}"}}',
        "! /tools.json: Server 'old' gets more tools, or needs approval for fewer.",
        "! /tools.json: NEW URL: https://new.<U+202E>example (server 'web')",
        "! /tools.json: NEW COMMAND: sh -c 'a b' (server 'sh')",
    ]
    assert "+a<U+202E>b<U+001B>[8m<U+E0041><U+000D>c\n" in second and "invisible" in second
    assert "It sets hooks" in third


def test_a_callback_may_decide_at_once(connect, caplog):
    def decide(proposal):
        if proposal.paths == ["/yes"]:
            proposal.approve(by="policy")
        elif proposal.paths == ["/no"]:
            proposal.reject("Not there")
        else:
            raise RuntimeError("The pager is down")

    ws = connect(on_proposal=decide)
    yes, no, later = (
        Toolkit(ws).call("write", path=p, content="x") for p in ("/yes", "/no", "/later")
    )
    assert yes.ok and "approved and saved" in yes.text and ws.history()[0].approved_by == "policy"
    assert not no.ok and "Not there" in no.text
    assert [p.id for p in ws.review.pending()] == [
        later.proposal_id
    ] and "still waits" in caplog.text


@pytest.mark.asyncio
async def test_an_async_callback_runs_on_the_callers_loop(connect):
    loops = []

    async def alert(proposal):
        loops.append(asyncio.get_running_loop())

    assert (
        await Toolkit(connect(on_proposal=alert)).acall("write", path="/a", content="x")
    ).proposal_id
    assert loops == [asyncio.get_running_loop()]


def test_warnings_are_of_the_file_as_it_is_now(ws, tools):
    ws.fs.pipe("/tools.json", b'{"a": {"command": "old",\n\n"disabled": true}}')
    tools.call("edit", path="/tools.json", old="true", new="false")
    tools.call("edit", path="/AGENTS.md", old="kind", new="curt")
    ws.fs.pipe(
        {
            "/tools.json": b'{"a": {"command": "new",\n\n"disabled": true}}',
            "/AGENTS.md": b"Be warm.\n",
        }
    )
    merging, conflicting = ws.review.pending()
    assert "NEW COMMAND: new" in merging.diff and "will conflict" in conflicting.diff
    assert "conflicts" in tools.call("read", path="/AGENTS.md").text
    assert "conflicts" in tools.call("proposals").text


def test_a_rejected_change_stays_rejected_when_the_file_moves_on(ws, tools):
    ws.review.reject(tools.call("append", path="/AGENTS.md", content="Bad.\n").proposal_id)
    ws.fs.pipe("/AGENTS.md", b"First.\nBe kind.\n")
    assert not tools.call("append", path="/AGENTS.md", content="Bad.\n").ok


def test_shared_proposals_do_not_multiply_past_the_quota(connect):
    ws = connect(limits=vfs.Limits(pending_proposals=1))
    first, second = Toolkit(ws), Toolkit(ws)
    assert all(tools.call("append", path="/a", content="x\n").ok for tools in (first, second))
    assert "limit" in second.call("append", path="/a", content="y\n").text


@pytest.mark.parametrize(
    ("path", "content", "warning", "agent_is_told"),
    [
        ("/User/health.md", "x", "not in /user/, as case matters", True),
        ("/skills/weekly.md", "x", "That would be /skills/weekly/SKILL.md", True),
        ("/notes/k.md", "key: sk-ant-api03-" + "aB3dE9" * 12, "looks like a password", False),
        ("/tools.json", '{"mcpServers": {}}', "removes the server 'docs'", False),
        ("/user/health.md", "x", None, False),
        ("/skills/README.md", "x", None, False),
    ],
)
def test_a_slip_is_called_out(sqlite_url, path, content, warning, agent_is_told):
    ws = vfs.connect(sqlite_url, user="dana")
    ws.fs.pipe("/tools.json", b'{"mcpServers": {"docs": {"url": "https://example.com"}}}')
    assert "- /tools.json" in ws.context().text
    result = Toolkit(ws).call("write", path=path, content=content)
    assert ("Warning" in result.text) == agent_is_told
    found = ws.review.get(result.proposal_id).warnings
    assert [warning in text for text in found] == [True] * bool(warning)


def test_after_a_rejection_the_agent_is_not_told_of_a_deletion(sqlite_url):
    tools = Toolkit(ws := vfs.connect(sqlite_url))
    ws.review.reject(tools.call("write", path="/a.md", content="1").proposal_id)
    assert "not as your proposal left it" in tools.call("write", path="/a.md", content="2").text
    second = tools.call("write", path="/a.md", content="2").proposal_id
    with pytest.raises(errors.InvalidInputError, match="seen maps a path"):
        ws.review.approve(second, edits={"/a.md": "3"}, seen=5)


@pytest.fixture
def local(sqlite_url):
    ws = vfs.connect(sqlite_url, user="dana")
    ws.fs.pipe({"/a.md": b"a\n", "/d/b.md": b"b\n"})
    return ws


def propose(ws, tool, conversation="c-1", **arguments):
    return ws.review.get(Toolkit(ws, conversation).call(tool, **arguments).proposal_id)


def files(ws):
    return ws.fs.cat(ws.fs.find("/"))


def answers(proposal, *, takes):
    return {each.path: Answer(takes, each.version) for each in proposal._questions()}


def test_a_proposal_whose_author_was_purged_cannot_be_approved(local):
    proposal = propose(local, "write", path="/new.md", content="Dana's number")
    vfs.admin(local.store).purge("default", user="dana")
    with pytest.raises(errors.NotFoundError, match="no proposal"):
        proposal.approve()
    assert not local.fs.exists("/new.md")


def test_a_wrong_seen_approves_nothing(local):
    proposal = propose(local, "write", path="/a.md", content="new\n")
    with pytest.raises(errors.InvalidInputError, match="edits must give"):
        proposal.approve(seen={"/a.md": 1})
    with pytest.raises(errors.NotFoundError, match="no version 99"):
        proposal.approve(edits={"/a.md": "edited\n"}, seen={"/a.md": 99})
    assert local.fs.cat("/a.md") == b"a\n" and len(local.review.pending()) == 1


def test_an_approval_never_writes_into_a_mount_that_covers_the_path(local):
    proposal = propose(local, "write", path="/team/a.md", content="x")
    mounted = vfs.connect(local.store, user="dana", mounts={"/team": vfs.Mount("team")})
    with pytest.raises(errors.ConflictError, match="A mount of this workspace covers"):
        mounted.review.approve(proposal.id)
    assert mounted.fs.find("/team") == local.fs.find("/team") == []


def test_an_approved_move_does_not_bring_back_a_deleted_file(local):
    proposal = propose(local, "move", source="/a.md", destination="/moved.md")
    local.fs.rm("/a.md")
    with pytest.raises(errors.ConflictError, match="was deleted since"):
        proposal.approve()
    assert files(local) == {"/d/b.md": b"b\n"}


def test_an_approval_does_not_replace_a_file_with_the_folder_that_it_needs(local):
    proposal = propose(local, "write", path="/d/new.md", content="x")
    local.fs.rm("/d", recursive=True), local.fs.pipe("/d", b"theirs")
    with pytest.raises(errors.ConflictError):
        proposal.approve()
    assert files(local) == {"/a.md": b"a\n", "/d": b"theirs"}


def test_deleting_a_folder_spares_the_files_that_it_has_gained(local):
    local.fs.pipe("/d/e/c.md", b"c\n")
    proposal = propose(local, "delete", path="/d", recursive=True)
    local.fs.pipe("/d/e/theirs.md", b"theirs")
    approve_edited(proposal, {}, answers=answers(proposal, takes=True))
    assert files(local) == {"/a.md": b"a\n", "/d/e/theirs.md": b"theirs"}


@pytest.mark.parametrize(
    ("theirs", "kind"),
    [
        ({"/moved.md/x": b"theirs"}, "name_taken"),
        ({"/moved.md": b"theirs", "/a.md": b"changed"}, "move_blocked"),
    ],
)
def test_giving_up_a_blocked_move_rejects_it_and_keeps_the_file(local, theirs, kind):
    proposal = propose(local, "move", source="/a.md", destination="/moved.md")
    local.fs.pipe(theirs)
    before = files(local)
    assert [question.kind for question in proposal._questions()] == [kind]
    assert approve_edited(proposal, {}, answers=answers(proposal, takes=False)).status == "rejected"
    assert files(local) == before


def test_a_reviewers_edit_does_not_overwrite_a_file_that_was_created_meanwhile(local):
    proposal = propose(local, "write", path="/new.md", content="proposed\n")
    local.fs.pipe("/new.md", b"theirs\n")
    with pytest.raises(OvertakenError) as raised:
        approve_edited(proposal, {"/new.md": (b"edited\n", 0)})
    marked, version = raised.value.texts["/new.md"]
    assert b"theirs\n" in marked and b"edited\n" in marked
    assert version == local.fs.info("/new.md")["version"]
    assert local.fs.cat("/new.md") == b"theirs\n"


def test_a_batch_does_not_take_credit_for_what_others_decided_meanwhile(local):
    chosen = [propose(local, "write", path=f"/{n}.md", content="x") for n in range(3)]
    local.review.approve(chosen[0].id, "kim"), local.review.reject(chosen[1].id, by="kim")
    results = bulk.decide_all(chosen, approve=True, by="lee")
    assert [result.fate for result in results] == ["already decided", "already decided", "done"]
    assert local.fs.glob("/[0-9].md") == ["/0.md", "/2.md"]


@pytest.mark.parametrize(
    ("meanwhile", "fates", "left"),
    [
        (b"a\n", ["replaced", "done"], b"newer\n"),
        (b"theirs\n", ["refused", "conflict"], b"theirs\n"),
    ],
)
def test_a_batch_approves_only_the_newer_of_two_changes_to_a_line(local, meanwhile, fates, left):
    chosen = [
        propose(local, "edit", new, path="/a.md", old="a", new=new) for new in ("old", "newer")
    ]
    local.fs.pipe("/a.md", meanwhile)
    assert [result.fate for result in bulk.decide_all(chosen, approve=True, by="lee")] == fates
    assert local.fs.cat("/a.md") == left


def test_a_reviewer_is_warned_when_a_subagent_loses_its_limits(local):
    limited = "---\nname: a\ndescription: x\ntools: Read\ndisallowedTools: Bash\n---\n"
    local.fs.write_text("/subagents/a.md", limited)
    free = "---\nname: a\ndescription: x\n---\n"
    assert propose(local, "write", path="/subagents/a.md", content=free).warnings == [
        "/subagents/a.md: It gets more tools.",
        "/subagents/a.md: It changes disallowedTools, which limits what it may do.",
    ]


def test_a_reviewer_is_warned_of_a_file_that_becomes_executable(local, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    local.sync(folder), (folder / "a.md").chmod(0o755), local.sync(folder, propose=True)
    assert local.review.pending()[0].warnings == ["/a.md: It is an executable file."]
