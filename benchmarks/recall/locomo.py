"""Recall on LoCoMo, whose questions and evidence were labelled by the people who made it.

Maharana et al., Evaluating Very Long-Term Conversational Memory of LLM Agents, ACL 2024. The data
is CC BY-NC 4.0, and is not part of this project.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import vfs

Sample = dict[str, Any]


class Recall(NamedTuple):
    sessions: float  # of the evidence's sessions, the percentage among the first five found
    turns: float  # of its turns, among the first ten
    unanswered: float  # of the questions


def load(path: Path) -> list[Sample]:
    """Takes locomo10.json, or a file that already lists each sample's `sessions`."""
    samples = json.loads(path.read_text("utf-8"))
    for sample in samples:
        if body := sample.get("conversation"):
            names = [name for name in body if re.fullmatch(r"session_\d+", name)]
            sample["sessions"] = [
                {"date_time": body[f"{n}_date_time"], "turns": body[n]} for n in names
            ]
    return samples


def feed(ws: vfs.Workspace, sample: Sample) -> None:
    for number, session in enumerate(sample["sessions"]):
        at = datetime.strptime(session["date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in session["turns"]:
            text, name, id = turn["text"], turn["speaker"], turn["dia_id"]
            ws.conversations.append(f"session-{number}", "user", text, name=name, at=at, id=id)


def questions(sample: Sample) -> Iterator[tuple[str, set[str]]]:
    """Those of categories 1 to 4 whose evidence names a turn, in whichever spelling."""
    turns = {turn["dia_id"] for session in sample["sessions"] for turn in session["turns"]}
    for one in sample["qa"]:
        named = re.findall(r"D:?0*(\d+):0*(\d+)", " ".join(one["evidence"]))
        if one["category"] <= 4 and (evidence := {f"D{s}:{t}" for s, t in named} & turns):
            yield one["question"], evidence


def recall(samples: list[Sample], rank: Callable[[int, str], list[str]]) -> Recall:
    """`rank` is given a sample's number and a question, and returns the ids of turns."""
    rows = []
    for number, sample in enumerate(samples):
        for question, evidence in questions(sample):
            found = rank(number, question)
            wanted = {id.partition(":")[0] for id in evidence}
            sessions = list(dict.fromkeys(id.partition(":")[0] for id in found))
            shares = (
                len(wanted.intersection(sessions[:5])) / len(wanted),
                len(evidence.intersection(found[:10])) / len(evidence),
            )
            rows.append((*shares, not found))
    return Recall(*(100 * fmean(column) for column in zip(*rows, strict=True)))
