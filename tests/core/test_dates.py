from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vfs._text import dates

WEDNESDAY = date(2026, 6, 24)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("on 2026-06-17.", "2026-06-17"),
        ("2026-06-17T09:30", "2026-06-17"),
        ("2026/6/7", "2026-06-07"),
        ("2024-02", "2024-02-01 2024-02-29"),
        ("June 17th, 2025", "2025-06-17"),
        ("the 3rd of May", "2026-05-03"),
        ("25 December", "2025-12-25"),
        ("25/12/2025", "2025-12-25"),
        ("March 3-5", "2026-03-03 2026-03-05"),
        ("from 3 to 5 March 2025", "2025-03-03 2025-03-05"),
        ("between 3 May and 9 June 2024", "2024-05-03 2024-06-09"),
        ("in March", "2026-03-01 2026-03-31"),
        ("in October", "2025-10-01 2025-10-31"),
        ("last June", "2025-06-01 2025-06-30"),
        ("the last week of February 2026", "2026-02-22 2026-02-28"),
        ("from March to May", "2026-03-01 2026-05-31"),
        ("from June 20 to June 30", "2026-06-20 2026-06-30"),
        ("from Monday to Friday", "2026-06-22 2026-06-26"),
        ("in the last week", "2026-06-17 2026-06-24"),
        ("last quarter", "2026-01-01 2026-03-31"),
        ("週二", "2026-06-23"),
        ("a budget of 2000 from Jan; step 3 may fail", ""),
        ("in 2019", "2019-01-01 2019-12-31"),
        ("last winter", "2025-12-01 2026-02-28"),
        ("Yesterday", "2026-06-23"),
        ("the day before yesterday", "2026-06-22"),
        ("last week", "2026-06-15 2026-06-21"),
        ("last weekend", "2026-06-20 2026-06-21"),
        ("next month", "2026-07-01 2026-07-31"),
        ("last Wednesday", "2026-06-17"),
        ("this Friday", "2026-06-26"),
        ("since March until June 2024", "2024-03-01 2024-06-30"),
        ("three days ago", "2026-06-21"),
        ("a year ago", "2025-01-01 2025-12-31"),
        ("the past 10 days", "2026-06-14 2026-06-24"),
        ("上週", "2026-06-15 2026-06-21"),
        ("我上个星期五去了", "2026-06-19"),
        ("上個月", "2026-05-01 2026-05-31"),
        ("前天", "2026-06-22"),
        ("十二天前", "2026-06-12"),
        ("2025年6月17日", "2025-06-17"),
        ("去年三月", "2025-03-01 2025-03-31"),
        ("去年", "2025-01-01 2025-12-31"),
        ("you may march to port 2026", ""),
        ("this may help 3 mayors", ""),
        ("2026-02-30, 2026-13, v1.2.3", ""),
        ("網上周邊商品", None),
    ],
)
def test_phrases(text, days):
    found = [
        day for period in dates.find(text, WEDNESDAY) for day in sorted({period.first, period.last})
    ]
    assert " ".join(map(str, found)) == (days or "")


@pytest.mark.parametrize(
    "text", ["03/04/2026", "Friday", "next Friday", "in March", "a few days ago"]
)
def test_what_could_mean_another_day_says_so(text):
    assert dates.find(text, WEDNESDAY)[0].doubt


PIECES = "last next this week month May 31 2026 0 999 - / to between and ago years 上 週 月 日 十 年 前 İ in".split()


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*PIECES, " ", " ", " "])), st.dates())
def test_any_text_on_any_day_gives_ordered_periods_within_it(pieces, today):
    for text in ("".join(pieces), " ".join(pieces)):
        for period in dates.find(text, today):
            assert period.first <= period.last and 0 <= period.start < period.end <= len(text)


def test_a_leap_day_that_the_later_year_lacks_starts_no_range():
    found = dates.find("29 February to 3 March 2025", date(2028, 6, 1))
    assert [str(period.first) for period in found] == ["2028-02-29", "2025-03-03"]
