import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vfs.formats import HttpServer, StdioServer, json_schema, read_skill, read_subagent, read_tools

ROOT = Path(__file__).parents[2]
SKILL = "/skills/tidy/SKILL.md"
URL = "https://example.com/mcp"


def summary(reading):
    return [(problem.severity, problem.line, problem.field) for problem in reading.problems]


SAVED = {
    "plain": lambda text: text.encode(),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    ("header", "description", "warned_at"),
    [
        ("description: Café notes", "Café notes", None),
        ("description: >-\n  Sorts the\n  post", "Sorts the post", None),
        ("description: no", "no", None),
        ("description: 2026-01-02", "2026-01-02", None),
        ("description: Sorts post: oldest first", "Sorts post: oldest first", 3),
        ("description: [beta] Sorts post", "[beta] Sorts post", 3),
        ('description: "Say "hi" first"', 'Say "hi" first', 3),
        ('description: Use it\nuser: "hi"\n<end>\nlicense: MIT', 'Use it\nuser: "hi"\n<end>', 3),
        ("description:Sorts post", "Sorts post", 3),
        ("Description: Sorts post", "Sorts post", 3),
        ("description: old\ndescription: new", "new", 4),
        ("description: Sorts\ncolour: red", "Sorts", 4),
    ],
)
def test_loose_frontmatter_loads_however_it_was_saved(header, description, warned_at, save):
    reading = read_skill(SKILL, save(f"---\nname: tidy\n{header}\n---\nBody\n"), strict=True)
    skill = reading.value
    assert (skill.name, skill.description, skill.body) == ("tidy", description, "Body\n")
    assert [p.line for p in reading.problems if p.line] == ([warned_at] if warned_at else [])


@pytest.mark.parametrize(
    ("text", "line", "field"),
    [
        ("---\nname: tidy\ndescription: x\nBody", 1, "frontmatter"),
        ("---\nname: [tidy\ndescription: x\n---\n", 2, "name"),
        ('---\nname: tidy\ndescription: "x\n---\n', 3, "description"),
        ("---\n- a list\n---\n", 2, "frontmatter"),
        ("---\nname: tidy\n\0\n---\n", 3, None),
        ("%PDF-1.4\n", 1, None),
        (f"---\ndescription: {'x' * 65536}\n---\n", 1, "frontmatter"),
        (f"---\nmetadata: {'[' * 4000}{']' * 4000}\n---\n", 2, "frontmatter"),
        ("---\na: &a [x]\nb: [" + "*a, " * 20 + "]\n---\n", 2, "frontmatter"),
    ],
    ids=range(9),
)
def test_frontmatter_that_nothing_loads(text, line, field):
    reading = read_skill(SKILL, text.encode())
    assert (reading.value, summary(reading)) == (None, [("error", line, field)])


@pytest.mark.parametrize(
    "start", ["", "---\nname: tidy\n---\n", "---\ndescription:\n---\n", "---\n"]
)
def test_a_missing_description_is_derived_unless_strict(start):
    content = f"{start}# Tidy\n\nSorts the\npost.\n\nMore.\n".encode()
    skill = read_skill(SKILL, content).value
    assert (skill.name, skill.description) == ("tidy", "Sorts the post.")
    (error,) = (
        p for p in read_skill(SKILL, content, strict=True).problems if p.severity == "error"
    )
    assert read_skill(SKILL, error.example.encode(), strict=True).problems == []


@pytest.mark.parametrize(
    ("path", "tools", "name", "names"),
    [
        ("/subagents/scout.md", "Read, Bash(git log:*)", "other", ("Read", "Bash(git log:*)")),
        ("/subagents/scout/AGENTS.md", "['Read']", "scout", ("Read",)),
        ("/subagents/scout.md", "*", "other", None),
    ],
)
def test_subagents(path, tools, name, names):
    text = f"---\nname: other\ndescription: x\ntools: {tools}\n---\n"
    subagent = read_subagent(path, text.encode()).value
    assert (subagent.name, subagent.tools) == (name, names)


def tools(value):
    return read_tools(
        "/tools.json", (value if isinstance(value, str) else json.dumps(value)).encode()
    )


@pytest.mark.parametrize(
    "shape",
    [
        {
            "mcpServers": {
                "docs": {"type": "http", "url": URL, "tools": ["a"], "needsApproval": ["a"]}
            }
        },
        {
            "inputs": [],
            "servers": {"docs": {"url": URL, "allowedTools": ["a"], "needs_approval": ["a"]}},
        },
        {"docs": {"type": " streamable-http ", "URL": URL, "tools": ["a"], "needsApproval": ["a"]}},
        {
            "tools": [{"name": "a", "mcp_server_url": URL, "mcp_server_name": "docs"}],
            "interrupt_config": {f"{URL}::a::docs": True},
        },
        f'/* x */ {{"docs": {{"url": "{URL}", // "y\n"tools": ["a",], "needsApproval": ["a"],}},}}',
    ],
)
def test_each_shape_means_the_same(shape):
    reading = tools(shape)
    assert reading.problems == []
    assert reading.value.servers == {
        "docs": HttpServer(url=URL, tools=("a",), needs_approval=("a",))
    }
    assert tools(reading.value.to_json()) == reading
    jsonschema.validate(reading.value.to_json(), json_schema("tools"))


def test_variables_stay_unexpanded(monkeypatch):
    monkeypatch.setenv("KEY", "value")
    reading = tools(
        {"s": {"command": ["run", "--token", "${KEY}"], "env": {"API_KEY": "${KEY:-}", "N": 1}}}
    )
    expected = StdioServer(
        command="run", args=("--token", "${KEY}"), env={"API_KEY": "${KEY:-}", "N": "1"}
    )
    assert (reading.value.servers["s"], reading.problems) == (expected, [])


@pytest.mark.parametrize(
    "server",
    [
        {"url": URL, "headers": {"Authorization": "Bearer hunter2hunter2"}},
        {"url": URL + "?api_key=hunter2hunter2"},
        {"command": "db", "args": ["postgres://me:hunter2hunter2@db/x"]},
        {"command": "db", "args": ["--password", "hunter2hunter2"]},
        {"command": "db", "env": {"ANY": "ghp_hunter2hunter2hunter2hunter2"}},
    ],
)
def test_a_literal_secret_draws_a_warning_that_does_not_repeat_it(server):
    (problem,) = tools({"s": server}).problems
    assert problem.severity == "warning" and "hunter2" not in str(problem)


@pytest.mark.parametrize(
    ("settings_", "line", "field"),
    [
        ('"type": "http"', 3, "mcpServers.s"),
        ('"comand": "x"', 3, "mcpServers.s"),
        ('"type": "carrier pigeon"', 4, "mcpServers.s.type"),
        ('"url": "example.com"', 4, "mcpServers.s.url"),
        ('"command": 5', 4, "mcpServers.s.command"),
        ('"command": "x",\n"args": "-y"', 5, "mcpServers.s.args"),
        ('"command": "x",\n"tools": "search"', 5, "mcpServers.s.tools"),
        ('"command": "x",\n"env": ["A=1"]', 5, "mcpServers.s.env"),
        ('"command": "x"\n"args": []', 5, "mcpServers.s.args"),
    ],
)
def test_a_broken_server_is_placed_and_has_an_example(settings_, line, field):
    reading = tools(f'{{\n"mcpServers": {{\n"s": {{\n{settings_}\n}}}}}}')
    assert (reading.value, summary(reading)) == (None, [("error", line, field)])
    assert reading.problems[0].example


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "{",
        '{"mcpServers": []}',
        '{"tools": ["a"]}',
        "[" * 10**5,
        '{"mcpServers": {"a": {"command": "x"}}, "servers": {"a": {"command": "y"}}}',
        '{"a": {"command": "x", "Command": "y"}}',
        '{"a": {"command": "x", "timeout": NaN}}',
    ],
)
def test_broken_tools(text):
    assert tools(text).value is None


seeded = settings(derandomize=True, max_examples=400, database=None, deadline=None)
KEYS = st.sampled_from(
    "mcpServers mcp servers tools command url args env type name s disabled".split()
)
JSON = st.recursive(
    st.sampled_from([None, True, 1, "", "x", "http", URL]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@seeded
@given(JSON)
def test_any_json_is_read_or_refused(value):
    reading = tools(value)
    assert (reading.value is None) == any(p.severity == "error" for p in reading.problems)


@seeded
@given(st.lists(st.sampled_from([*"\n\n \t:[]{}'\"#&*!|>?-\\x", "---\n", "name", "description: "])))
def test_any_frontmatter_is_read_or_refused(pieces):
    reading = read_subagent("/subagents/a.md", ("---\n" + "".join(pieces) + "\n---\n").encode())
    assert reading.value.description if reading.value else reading.problems


@pytest.mark.parametrize("name", ["tools", "skill", "subagent"])
def test_the_published_schemas_are_current(name):
    jsonschema.Draft202012Validator.check_schema(json_schema(name))
    assert json.loads((ROOT / f"docs/schemas/{name}.json").read_text()) == json_schema(name)


@pytest.mark.parametrize(
    ("tools", "approval", "warns"),
    [("grep", "glob", True), ("g*", "glob", False), ("grep", "g*", False)],
)
def test_approval_of_a_tool_that_is_not_chosen(tools, approval, warns):
    server = {"url": URL, "tools": [tools], "needsApproval": [approval]}
    problems = read_tools("/tools.json", json.dumps({"docs": server}).encode()).problems
    assert ["not among its tools" in str(problem) for problem in problems] == [True] * warns


@pytest.mark.parametrize("body", ["Steps.\n", "Steps.\n\n---\n\nMore.\n"])
def test_frontmatter_that_ends_in_a_long_row_of_dashes_draws_a_warning(body):
    content = f"---\nname: mail\ndescription: Sorts mail\n{'-' * 30}\n{body}".encode()
    reading = read_skill("/skills/mail/SKILL.md", content, strict=True)
    assert (reading.value.description, reading.value.body) == ("Sorts mail", body)
    assert [(problem.severity, problem.line) for problem in reading.problems] == [("warning", 4)]


def test_a_long_row_of_dashes_inside_frontmatter_hides_no_field():
    content = b"---\ndescription: Reviews\n------\ntools: Read\n---\nBody"
    assert read_subagent("/subagents/a.md", content).value.tools == ("Read",)
