"""The benchmark's workload, checks and arithmetic. Nothing here depends on speed."""

import re
from collections import Counter
from posixpath import dirname

import pytest

from benchmarks import report
from benchmarks.driver import Driver, WrongAnswerError
from benchmarks.ours import Ours
from benchmarks.results import Comparison, Table, percentile
from benchmarks.timing import interleave
from benchmarks.workload import (
    CHINESE_PAIR,
    COMMON_WORD,
    FEWEST_FILES,
    RARE_REGEX,
    RARE_WORD,
    Workload,
)

WORKLOAD = Workload(1000)


@pytest.fixture(scope="module")
def texts():
    return {path: content.decode() for path, content in WORKLOAD.contents().items()}


def test_the_seed_decides_the_text():
    assert Workload(1000).text(7) == WORKLOAD.text(7) != Workload(1000, seed=1).text(7)


def test_files_are_about_two_kilobytes_and_a_hundred_to_a_folder(texts):
    assert 1800 < sum(len(text.encode()) for text in texts.values()) / 1000 < 2300
    assert list(Counter(map(dirname, texts)).values()) == [100] * 10
    assert WORKLOAD.listing(345) == sorted(p for p in texts if dirname(p) == WORKLOAD.folder(345))


def test_each_skill_folder_has_one_skill(texts):
    folders = {dirname(path) for path in texts if path.startswith("/skills/")}
    assert WORKLOAD.skills() == sorted(f"{folder}/SKILL.md" for folder in folders)
    assert Workload(FEWEST_FILES).skills()


@pytest.mark.parametrize(
    ("word", "fewest", "most"),
    [(RARE_WORD, 5, 5), (COMMON_WORD, 620, 710), (CHINESE_PAIR, 200, 400)],
)
def test_search_words_are_as_frequent_as_intended(texts, word, fewest, most):
    holding = {path for path, text in texts.items() if word in text}
    assert fewest <= len(holding) <= most
    assert {match.path for match in WORKLOAD.matches(word)} == holding


def test_the_regex_finds_the_rare_word(texts):
    found = {path for path, text in texts.items() if re.search(RARE_REGEX, text)}
    assert found == {match.path for match in WORKLOAD.matches(RARE_WORD)}


def test_a_revision_changes_only_the_stamp(texts):
    old, new = WORKLOAD.stamp(42, 0), WORKLOAD.stamp(42, 1)
    assert "".join(texts.values()).count(old) == 1
    assert WORKLOAD.text(42, 1) == WORKLOAD.text(42).replace(old, new)


def test_batches_add_up_to_the_whole():
    workload = Workload(250)
    batches = list(workload.batches(100))
    assert [len(batch) for batch in batches] == [100, 100, 50]
    assert batches[0] | batches[1] | batches[2] == workload.contents()


def test_right_answers_pass_and_wrong_ones_abort(tmp_path):
    workload, memory = Workload(FEWEST_FILES), Ours(str(tmp_path / "memory.db"))
    memory.load(workload)
    driver = Driver(memory, workload)
    interleave(1, driver.ls, driver.glob, driver.grep_regex, driver.replace, driver.create)
    driver.edit(0)
    driver.verify()
    memory.workspace.fs.pipe(workload.path(0), f"{RARE_WORD}\n".encode())
    for trial in (driver.grep_rare, lambda: driver.read(0), lambda: driver.edit(0)):
        with pytest.raises(WrongAnswerError):
            trial()


def test_trials_take_turns_to_go_first():
    clock = iter(range(6))
    assert interleave(3, lambda: next(clock), lambda: next(clock)) == [[0, 3, 4], [1, 2, 5]]


def test_percentiles_go_by_nearest_rank():
    assert percentile(range(200, 0, -1), 99) == 198
    assert percentile([1, 9, 2], 99) == 9
    assert percentile([4], 99) == 4


@pytest.mark.parametrize(
    ("target", "verdict"), [(0.6, "met"), (0.5, "met"), (0.49, "missed"), (None, "")]
)
def test_the_verdict_bounds_the_ratio_of_medians(target, verdict):
    row = Comparison("read", [1, 2, 900], "peer", [4, 4, 5], target)
    assert (row.ratio, row.verdict) == (0.5, verdict)


def test_a_row_is_shown_in_milliseconds():
    table = Table("Title", [Comparison("read", [0.001, 0.002, 1.5], "peer", [0.008], 0.2)])
    shown = report.markdown(table, "SQLite")
    assert "| read | 2 | 1,500 | peer | 8 | 8 | 3 / 1 | 0.25 | 0.2 | missed |" in shown
