import pytest

import vfs
from vfs.agent_tools import Toolkit


@pytest.fixture
def ws(sqlite_url):
    ws = vfs.connect(sqlite_url, user="dana", rules={"/cache/**": "allow"})
    ws.fs.pipe({"/a.md": b"- One\n", "/cache/b.md": b"old\n"})
    return ws


def test_an_agent_withdraws_its_own_proposal_and_no_other(ws):
    own, other = Toolkit(ws, "c-1"), Toolkit(ws, "c-2")
    id = own.call("delete", path="/a.md").proposal_id
    assert "no pending proposal" in other.call("proposals", withdraw=id).text
    assert own.call("proposals", withdraw=id).paths == ["/a.md"]
    assert (
        ws.review.get(id).status == "withdrawn" and "- One" in own.call("read", path="/a.md").text
    )


def test_taking_out_an_appended_line_withdraws_it_whichever_newline_goes(ws):
    tools = Toolkit(ws)
    tools.call("append", path="/a.md", content="- Two")
    assert "withdraws" in tools.call("edit", path="/a.md", old="\n- Two", new="").text
    assert ws.review.pending() == []


def test_edits_that_wait_together_say_which_need_not(ws):
    more = [{"path": "/cache/b.md", "old": "old", "new": "new"}]
    result = Toolkit(ws).call("edit", path="/a.md", old="One", new="1", more=more)
    assert "Sent alone, /cache/b.md would be saved at once" in result.text


def test_only_the_proposal_that_is_named_is_withdrawn(ws):
    tools = Toolkit(ws)
    kept, *others = (tools.call("write", path=f"/{n}", content="x").proposal_id for n in range(3))
    assert not tools.call("proposals", withdraw="0" * len(kept)).ok
    assert all(tools.call("proposals", withdraw=other).ok for other in others)
    assert [proposal.id for proposal in ws.review.pending()] == [kept]
