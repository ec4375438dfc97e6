"""The search tool."""

from typing import Annotated

from vfs import Hit
from vfs._entrances.agent import AgentView
from vfs.agent_tools._results import ToolResult, page, skipped_notes, with_notices
from vfs.agent_tools._tool import tool

_MOST_HITS = 50


@tool("Find text in memory and past conversations. Include synonyms.")
def search(
    view: AgentView,
    query: Annotated[str, "Words or a question; may name a time."],
    path: Annotated[str, "File or folder."] = "/",
    limit: Annotated[int, "Default 5."] = 5,
) -> ToolResult:
    paths_proposed = view.paths_proposed()  # noted first, so that it shares the search's request
    hits = view.search(query, min(limit, _MOST_HITS), path)
    result = page(
        hits,
        1,
        limit,
        line_of=worded,
        path_of=lambda hit: hit.path,
        when_empty="Nothing matches well. Try other words, a date alone, "
        "grep for an exact one, or ls /conversations for the latest.",
    )
    result = with_notices(result, skipped_notes(hits.skipped))
    if not (proposed := paths_proposed()):
        return result
    note = f"without your changes to {', '.join(sorted(proposed))}"
    return with_notices(result, [f"Search shows only approved text, {note}."])


def worded(hit: Hit) -> str:
    """Format a hit for the model. Its text is indented, so none of it can pass for another hit."""
    label = None
    if hit.superseded_on:
        label = f"SUPERSEDED on {hit.superseded_on}"
    elif hit.stale_since:
        label = f"possibly outdated: last confirmed {hit.stale_since}"
    about = [str(hit.date), *filter(None, [hit.place, hit.speaker, label]), *hit.why]
    heading = " ".join(f"{hit.path}:{hit.line} ({' | '.join(about)})".splitlines())
    return "\n    ".join([heading, *(hit.header or "").splitlines(), *hit.text.splitlines()])
