"""The documented limits from both sides. `python -m benchmarks.limits` adds the slow ones."""

import subprocess
import sys
from pathlib import Path

from benchmarks.limits.inputs import QUICK
from benchmarks.limits.trying import Try, holds


def python(*arguments):
    root = Path(__file__).parents[1]
    return subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True)


def test_all_of_each_limit_is_taken_and_no_more():
    done = python("-m", "benchmarks.limits", "--quick")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (done.stdout.count("taken"), done.stdout.count("refused")) == (16, 32)


def test_the_cap_on_memory_is_real():
    script = """
from benchmarks.limits import inputs, trying
trying.try_sizes(inputs.QUICK["A file's bytes"]._replace(mebibytes=64), lambda: "sqlite://")"""
    assert "MemoryError" in python("-c", script).stderr


def test_a_limit_fails_if_it_is_too_tight_too_loose_or_unexplained():
    def verdict(*refusals):
        return holds(QUICK["YAML aliases"], [Try(text, 0, 0) for text in refusals])

    assert verdict(None, "At most 16", "At most 16")
    assert not verdict("At most 16", "At most 16", "At most 16")
    assert not verdict(None, None, "At most 16")
    assert not verdict(None, "At most 16", "No")
