"""Each parser gives a clear error or a sound result, whatever is done to a good input.

FUZZ_ROUNDS=100000 makes it a long run.
"""

import io
import os
import random
import re
import zipfile
from contextlib import suppress
from datetime import date

import vfs
from vfs._base import paths
from vfs._base.globs import compile_glob
from vfs._conversations import transcript
from vfs._text import dates
from vfs.errors import InvalidInputError
from vfs.formats import read_skill, read_subagent, read_tools
from vfs.formats._cards import read_card

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1000))

AWKWARD = [
    *"\0\t\n\r \"'\\/.,:-#*?!&|<>[]{}()%@~^$\ufeff\u2028\x85\ud800é\u0301İ²٣台",
    *["..", "**", "\r\n", "---\n", "- ", ": ", "? ", "<<: ", "&a ", "*a", "!!binary ", "!!set "],
    *[
        "!!int ",
        "!!float ",
        "!!timestamp ",
        "!!bool ",
        "!!omap ",
        "null",
        "true",
        "[]",
        "{}",
        "NaN",
    ],
    *[
        "0",
        "-1",
        "00",
        "31",
        "99",
        "0000",
        "0001",
        "9999",
        "1e999",
        "9" * 20,
        "9" * 5000,
        "\\ud800",
    ],
    *["0001-01-01", "9999-12-31", "2026-02-30", "+23:59", "[" * 200, "${", "http://["],
]


def mutants(*examples):
    rng = random.Random(0)
    pieces = [re.findall(r"[A-Za-z]+|\d+|.", example, re.DOTALL) for example in examples]
    own = [piece for example in pieces for piece in example]
    for _ in range(ROUNDS):
        mutant = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(mutant))
            new = rng.choices(rng.choice((AWKWARD, own)), k=rng.randint(0, 2))
            mutant[at : at + rng.choice((0, 1, 1, 3))] = new
        yield "".join(mutant)


def raw(text):
    return text.encode(errors="surrogatepass")


def check_readings(read, path, *examples):
    results = set()
    for text in mutants(*examples):
        reading = read(path, raw(text))
        errors = [problem for problem in reading.problems if problem.severity == "error"]
        assert (reading.value is None) == bool(errors), text
        results.add(bool(errors))
    assert results == {True, False}


def test_paths():
    for text in mutants("/notes/2026/a b.md", "skills/x/../y/./SKILL.md", "vfs://台北/é.md"):
        with suppress(InvalidInputError):
            path = paths.normalize(text)
            assert paths.normalize(path) == path, text
            assert path == "/" or {"", ".", ".."}.isdisjoint(path.split("/")[1:]), text


def test_globs():
    for text in mutants("**/*.md", "/notes/{a,b{c,d}}/[!a-z0-9]?.txt", r"a\*[]-][[:alpha:]]"):
        with suppress(InvalidInputError):
            glob = compile_glob(text, "/notes")
            may_leave = re.search(r"^[/\\~]|\.\.|[{,][/\\]|}/", text)
            assert may_leave or not glob.matches("/other/a.md"), text


def test_frontmatter():
    text = (
        "---\nname: a\ndescription: >\n  Does it.\ntools: [Read, b]\nmetadata: {n: 1}\n---\nBody\n"
    )
    check_readings(read_skill, "/skills/a/SKILL.md", text)
    check_readings(read_subagent, "/subagents/a.md", text)


def test_cards():
    state = "---\nkey: home\nvalues: single\naliases: [city]\n---\n- From 2026-03-01: Leeds\n"
    event = "---\ntitle: Launch\ndate: 2026-06-17\nhalf_life: 30\n---\nIt flew.\n"
    knowledge = "---\ntitle: Expiry\ntags: [jwt]\nconfirmed: 2026-06-17\n---\nAn hour.\n"
    for folder, text in (("state", state), ("events", event), ("knowledge", knowledge)):
        check_readings(read_card, f"/cards/{folder}/a.md", text)


def test_tools_json():
    check_readings(
        read_tools,
        "/tools.json",
        '{"mcpServers": {"a": {"command": "x", "args": ["-y", 1], "env": {"K": "${V}"}}}}',
        '{"mcpServers": {"b": {"type": "http", "url": "https://h:1/", "headers": {"A": "b"}}}}',
        '{"tools": [{"name": "t", "mcp_server_url": "https://h"}], "interrupt_config": {"t": true}}',
    )


def test_transcripts():
    turn = "\n## user · Dana · 2026-06-17 09:00:00+02:00 · id m%201\n\n> Hello\n>\n> there\n"
    for text in mutants(transcript.header("monday") + turn * 2):
        transcript.conversation_in(content := raw(text))
        for _, message in transcript.parse(content):
            (again,) = transcript.parse(raw(transcript.render(message)))
            assert again.message.at == message.at.replace(microsecond=0), text


def test_dates():
    examples = ["last week", "3-5 May 2026", "12 days ago", "since June 2024", "in 3 years"]
    examples += [
        "2026-06-17",
        "17/06/26",
        "上週三",
        "2026年6月17日",
        "三個月前",
        "between 2020 and 2021",
    ]
    for text in mutants(*examples, "next Friday", "the week before 1 March", "Q3 2025"):
        for period in dates.find(text, date(2028, 2, 29)):
            assert period.first <= period.last and 0 <= period.start < period.end <= len(text), text


def test_archives(tmp_path):
    with zipfile.ZipFile(good := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("AGENTS.md", "notes/台北.md"):
            archive.writestr(zipfile.ZipInfo(name), b"Be brief.\n" * 9, zipfile.ZIP_DEFLATED)
    rng, file, refused = random.Random(0), tmp_path / "agent.zip", 0
    for number in range(ROUNDS // 4):
        content = bytearray(good.getvalue())
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.choice((0, 255, rng.randrange(256)))
        file.write_bytes(content)
        ws = vfs.connect(tmp_path / "memory.db", agent=number)
        try:
            written = ws.import_from(file).written
        except InvalidInputError:
            refused += 1
            assert ws.history() == []
        else:
            assert {ws.fs.cat_file(path) for path in written} <= {b"Be brief.\n" * 9}
    assert 0 < refused < ROUNDS // 4
