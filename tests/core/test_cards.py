import random
from datetime import UTC, date, datetime, timedelta

import pytest

import vfs
from vfs.agent_tools import Toolkit
from vfs.errors import FormatError


@pytest.fixture
def clock(monkeypatch):
    """Set `clock.now` to move time."""

    class Clock:
        now = datetime(2026, 6, 24, 20, tzinfo=UTC)  # a Wednesday, and Thursday in Taipei

    monkeypatch.setattr("vfs._base.clock.now", lambda: int(Clock.now.timestamp() * 1e6))
    return Clock


@pytest.fixture
def ws(sqlite_url, clock):
    return vfs.connect(sqlite_url, user="dana", review=False, timezone="Asia/Taipei")


@pytest.fixture
def save(ws):
    tools = Toolkit(ws, "c-1")
    return lambda kind, name, text="", **more: tools.call(
        "save_card", kind=kind, name=name, text=text, **more
    )


def values(ws, key, as_of=None):
    return [state.value for state in ws.cards.state(key, as_of=as_of)]


def test_a_new_value_supersedes_and_a_late_one_does_not(ws, save):
    save("state", "Home City", "Leeds", values="single", date="2024-01-01")
    save("state", "my_home_cities", "Glasgow", date="yesterday")
    late = save("state", "homeCity", "York", date="March 2025")
    assert (
        late.text
        == "Wrote /user/cards/state/home-city.md. home-city is now: Glasgow (since 2026-06-24)."
    )
    assert ws.fs.cat("/user/cards/state/home-city.md").decode() == (
        "---\nkey: home-city\nvalues: single\n---\n"
        "Each value replaces those dated before it, so only the latest is current.\n\n"
        "- From 2024-01-01: Leeds\n- From 2025-03-01: York\n- From 2026-06-24: Glasgow\n"
    )
    days = ["2023-12-31", "2025-02-28", "last May", None]
    assert [values(ws, "city of home", day) for day in days] == [
        [],
        ["Leeds"],
        ["York"],
        ["Glasgow"],
    ]
    text = ws.context().text
    assert (
        "home-city (/user/cards/state/home-city.md): Glasgow (since 2026-06-24)" in text
        and "Leeds" not in text
    )


def test_a_confirmation_outranks_an_earlier_fact_learned_later(ws, save):
    save("state", "employer", "Acme", values="single", date="2020-01-01")
    save("state", "employer", "Acme")
    save("state", "employer", "Initech", date="2022-01-01")
    assert [values(ws, "employer", day) for day in ("2021-01-01", "2023-01-01", None)] == [
        ["Acme"],
        ["Initech"],
        ["Acme"],
    ]


def test_many_values_accumulate_and_end(ws, save):
    for language, day in (
        ("Python", "2020-01-01"),
        ("Rust", "2024-01-01"),
        ("python", "2019-01-01"),
    ):
        save("state", "languages", language, values="many", date=day)
    assert "cannot end" in save("state", "language", "Go", ended=True).text
    save("state", "language", "Python", ended=True, date="2025-01-01")
    assert (values(ws, "languages"), values(ws, "languages", "2024-06-01")) == (
        ["Rust"],
        ["python", "Rust"],
    )


def test_a_new_key_is_never_guessed_and_is_shown_the_old_ones(ws, save):
    save("state", "home city", "Leeds", values="single", aliases=["居住城市"])
    save("state", "employer", "Acme", values="single")
    refused = save("state", "city", "York")
    assert not refused.ok and "The keys so far: home-city, employer." in refused.text
    assert "declared single-valued" in save("state", "employer", "X", values="many").text
    assert "both" in save("state", "job", "X", aliases="employer, home city").text
    assert "future" in save("state", "employer", "X", date="tomorrow").text
    save("state", "hometown", "York", aliases=["我的居住城市"])
    assert values(ws, "Home Town") == values(ws, "目前居住的城市") == ["York"]
    assert "use that one: home-city" in save("state", "city", "Hull", values="single").text


def test_two_proposals_for_one_key_leave_one_current_value(ws):
    ws.cards.save("state", "city", "Leeds", values="single", date="2020-01-01")
    reviewed = vfs.connect(ws.store, user="dana")
    for city, day in (("Hull", "2026-01-01"), ("York", "2025-01-01")):
        Toolkit(reviewed).call("save_card", kind="state", name="city", text=city, date=day)
    assert values(ws, "city") == ["Leeds"]
    for proposal in reviewed.review.pending():
        proposal.approve()
    assert (values(ws, "city"), values(ws, "city", "2025-06-01")) == (["Hull"], ["York"])


def test_events_get_absolute_dates_in_the_users_zone_and_only_accumulate(ws, save):
    assert save("event", "Dentist", "Went yesterday.", date="Yesterday").text.endswith(
        "dated 2026-06-24."
    )
    assert "Nothing changed" in save("event", "Dentist", "Went yesterday.", date="2026-06-24").text
    assert save("event", "Dentist", "Again", date="2026-06-24").paths == [
        "/user/cards/events/2026-06-24-dentist-2.md"
    ]
    assert ws.fs.cat("/user/cards/events/2026-06-24-dentist.md").endswith(
        b"Went yesterday (2026-06-24).\n"
    )
    assert save("event", "出差", date="上週").text.endswith("dated 2026-06-15 to 2026-06-21.")
    assert ws.search("what happened on 2026-06-18?")[0].path.endswith("出差.md")


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("03/04/2026", "day could come first"),
        ("Friday", "any week's"),
        ("3 May", "no year"),
        ("a few days ago", "no number"),
        ("the day before 2026-05-03", "before or after"),
        ("2026-02-30", "not a date"),
        ("soon", "not a date"),
        (None, "needs its date"),
    ],
)
def test_an_ambiguous_date_is_refused_with_the_reason(ws, save, given, why):
    assert why in save("event", "Trip", date=given).text and ws.fs.find("/user") == []


def test_knowledge_has_normalised_tags_links_sources_and_a_clock(ws, save, clock):
    save(
        "knowledge",
        "Token expiry",
        "Fifteen minutes.",
        tags=["JWT = JSON Web Token"],
        links=["Key rotation"],
    )
    save("knowledge", "Key rotation", "Quarterly.", tags="json_web_tokens, Security", half_life=30)
    path = "/user/cards/knowledge/key-rotation.md"
    assert ws.fs.cat(path).decode() == (
        "---\ntitle: Key rotation\nconfirmed: 2026-06-25\naliases:\n- json-web-token\n"
        "tags:\n- jwt\n- security\nsources:\n- c-1\nhalf_life: 30\n---\nQuarterly.\n"
    )
    assert "linked from" in next(hit for hit in ws.search("expiry") if hit.path == path).why[0]
    assert ws.audit() == []

    clock.now += timedelta(91)
    other = Toolkit(ws, "c-2")
    assert (
        "Read" in other.call("save_card", kind="knowledge", name="key rotation", text="Never.").text
    )
    assert "Possibly outdated" in other.call("read", path=path).text
    assert "possibly outdated" in other.call("search", query="quarterly").text
    other.call("save_card", kind="knowledge", name="key rotation")
    assert "outdated" not in other.call("read", path=path).text and b"- c-1\n- c-2\n" in ws.fs.cat(
        path
    )


def test_a_shared_card_does_not_show_a_users_conversation(ws, save):
    assert b"c-1" not in ws.fs.cat(
        save("knowledge", "VAT", "Twenty percent.", shared=True).paths[-1]
    )


def test_search_prefers_and_labels_and_fades(ws, save, clock):
    save("state", "home city", "Leeds", values="single", date="2024-01-01")
    save("state", "home city", "Glasgow", date="2026-03-01")
    now, then = ws.search("which city is home?")
    assert ("Glasgow" in now.text, now.superseded_on, then.superseded_on) == (
        True,
        None,
        date(2026, 3, 1),
    )
    assert "Leeds" in ws.search("home city as of May 2025")[0].text
    assert "SUPERSEDED on 2026-03-01" in Toolkit(ws).call("search", query="Leeds").text
    save("knowledge", "A", "The parking code is blue.", half_life=7)
    save("knowledge", "B", "The parking code is blue.", half_life=3650)
    clock.now += timedelta(60)
    assert [hit.path[-4:] for hit in ws.search("parking code")] == ["b.md", "a.md"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("state/a.md", "Leeds", "starts with frontmatter"),
        ("state/a.md", "---\nkey: a\n---\n", "values.*missing"),
        ("state/a.md", "---\nkey: a\nvalues: one\n---\n", "line 3.*single"),
        ("state/a.md", "---\nkey: a\nvalues: many\n---\n- From last year: x", "line 5.*real dates"),
        (
            "state/a.md",
            "---\nkey: a\nvalues: many\n---\n- From 2026-01-02 until 2025-01-01: x",
            "in order",
        ),
        ("events/a.md", "---\ntitle: a\ndate: yesterday\n---\n", "absolute date"),
        (
            "knowledge/a.md",
            "---\ntitle: a\nconfirmed: 2026-01-01\nhalf_life: 0\n---\n",
            "number of days",
        ),
    ],
)
def test_a_broken_card_is_refused(ws, name, text, cause):
    with pytest.raises(FormatError, match=cause):
        ws.fs.pipe(f"/user/cards/{name}", text.encode())


def test_a_card_as_a_person_saves_it(ws, save):
    text = "\ufeff---\r\nKey: Home City\r\nValues: Single\r\n---\r\nMy remark\r\n* from 2024-1-5: Leeds\r\n"
    ws.fs.pipe("/user/cards/state/Where.md", text.encode())
    ws.confirm("/user/cards/state/Where.md")
    save("state", "home-city", "York", date="2025-01-01")
    assert values(ws, "home city", "2025-06-01") == ["York"] and values(ws, "home city") == [
        "Leeds"
    ]
    assert b"My remark" in ws.fs.cat("/user/cards/state/Where.md")


def test_cards_can_be_withheld(sqlite_url):
    assert "no tool" in Toolkit(vfs.connect(sqlite_url, cards=False)).call("save_card").text


SPELLINGS = {
    "home city": [
        "Home City",
        "home_city",
        "homeCity",
        "the user's home city",
        "city of home",
        "居住城市",
        "我的居住城市",
        "目前居住的城市",
    ],
    "employer": [
        "Employer",
        "current employer",
        "my employers",
        "ＥＭＰＬＯＹＥＲ",
        "雇主",
        "我的僱主",
    ],
    "job title": ["job-title", "Job Title", "jobtitle", "title of job", "職稱", "当前职称"],
}


def test_two_years_of_ageing(sqlite_url, clock, tmp_path):
    rng, start = random.Random(7), date(2026, 6, 25)
    ws = vfs.connect(sqlite_url, user="dana", review=False, timezone="Asia/Taipei")
    told = {key: {} for key in SPELLINGS}  # the value that began on each day
    writes = 0

    def call(tool, **arguments):
        nonlocal writes
        writes += 1
        result = Toolkit(ws, f"c-{writes // 5}").call(tool, **arguments)
        assert result.ok, result.text

    def check(ws, today):
        assert sorted(state.key for state in ws.cards.state()) == [
            "employer",
            "home-city",
            "job-title",
        ]
        context = ws.context(budget=2000)
        assert context.tokens <= 2000
        for key, facts in told.items():
            for day in [
                today,
                *(start + timedelta(rng.randint(0, (today - start).days)) for _ in range(6)),
            ]:
                assert values(ws, rng.choice(SPELLINGS[key]), day) == [
                    facts[max(d for d in facts if d <= day)]
                ]
            assert f"{key.replace(' ', '-')}.md): {facts[max(facts)]} (since" in context.text

    for key, spellings in SPELLINGS.items():
        chinese = next(one for one in spellings if "\u4e00" <= one[0] <= "\u9fff")
        call("save_card", kind="state", name=key, text="first", values="single", aliases=[chinese])
        told[key][start] = "first"
    for age in range(1, 731):
        clock.now += timedelta(1)
        today = start + timedelta(age)
        call(
            "save_card",
            kind="event",
            name=f"Meeting {age}",
            date=rng.choice(["yesterday", "今天", "上週"]),
        )
        call("append", path=f"/user/notes/topic-{rng.randrange(40)}.md", content=f"Point {age}.\n")
        key, value = rng.choice(list(SPELLINGS)), rng.choice(["Leeds", "台北", "Acme", "York"])
        day = today - timedelta(rng.choice([0, rng.randrange(age)]))  # half are learned late
        if rng.random() < 0.3:
            value, day = told[key][max(told[key])], today  # said again
        if rng.random() < 0.8 and day not in told[key]:
            when = None if day == today else str(day)
            call("save_card", kind="state", name=rng.choice(SPELLINGS[key]), text=value, date=when)
            told[key][day] = value
        if age % 73 == 0:
            check(ws, today)
    assert writes > 2000 and not [f for f in ws.audit() if f.kind in ("similar-keys", "invalid")]

    ws.export_to(tmp_path / "out", include=["user"])
    back = vfs.connect(tmp_path / "back.db", user="dana", timezone="Asia/Taipei")
    back.import_from(tmp_path / "out", into_mounts=True)
    check(back, today)
