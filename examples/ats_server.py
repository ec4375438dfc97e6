"""A toy applicant tracking system, as an MCP server on standard input and output."""

from mcp.server.mcpserver import MCPServer

CANDIDATES = {"c1": "Eight years of Postgres and Python", "c2": "Figma and design systems"}

server = MCPServer("ats", log_level="WARNING")


@server.tool()
def search_candidates(skill: str) -> str:
    """List the ids of the candidates with a skill."""
    return ", ".join(id for id, about in CANDIDATES.items() if skill.lower() in about.lower())


@server.tool()
def get_candidate(id: str) -> str:
    """Describe a candidate."""
    return CANDIDATES.get(id, "There is no such candidate.")


@server.tool()
def list_applications(job: str) -> str:
    """List the ids of those who applied for a job."""
    return ", ".join(CANDIDATES)


@server.tool()
def add_note(id: str, note: str) -> str:
    """Add a note to a candidate's record."""
    return f"Noted for {id}: {note}"


@server.tool()
def delete_candidate(id: str) -> str:
    """Delete a candidate. The recruiter's tools.json gives this to no agent."""
    return f"Deleted {id}."


if __name__ == "__main__":
    server.run()
