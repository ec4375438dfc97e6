"""A seeded agent memory: Markdown files of about 2 KB, 100 to a folder.

A file's text follows from the seed, its number and its revision. So a memory of any size can be
streamed, and any answer checked, without holding the files.
"""

import random
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

TARGET_FILES = 10_000  # the size for which the targets are set
FILES_PER_FOLDER = 100
FEWEST_FILES = 2 * FILES_PER_FOLDER  # enough to hold a skill
FILES_WITH_RARE_WORD = 5

RARE_WORD = "zephyrquokka"
RARE_REGEX = rf"codename\s+{RARE_WORD}-\d+"
COMMON_WORD = "preference"  # in two files of three
CHINESE_PAIR = "日程"  # too short for a trigram of characters
SKILL_GLOB = "**/SKILL.md"

_SHELVES = ("journal", "skills", "reference")
_STOP_WORDS = ("the", "of", "and", "to", "a", "in", "is", "that", "for", "was", "with", "as", "by")
_HANZI_WORDS = (
    *(CHINESE_PAIR, "客户", "报告", "预算", "合同", "发布", "反馈"),
    *("服务器", "风险", "进度", "邮件", "设计", "决定", "文档"),
)
_VOCABULARY_SIZE = 20_000
_PROSE_WORDS = 200_000


class Match(NamedTuple):
    path: str
    line: int
    text: str


class Workload:
    def __init__(self, files: int, seed: int = 0) -> None:
        self.files = files
        self.seed = seed
        self._rare = frozenset(random.Random(seed).sample(range(files), FILES_WITH_RARE_WORD))

    def folder(self, number: int) -> str:
        """The folder that holds file `number`."""
        group = number // FILES_PER_FOLDER
        subject = "主题" if group % 7 == 3 else "subject"
        return f"/{_SHELVES[group % len(_SHELVES)]}/{subject}-{group:04d}"

    def path(self, number: int) -> str:
        folder = self.folder(number)
        if folder.startswith("/skills/") and number % FILES_PER_FOLDER == 0:
            return f"{folder}/SKILL.md"
        return f"{folder}/{'笔记' if _is_chinese(number) else 'note'}-{number:07d}.md"

    def stamp(self, number: int, revision: int) -> str:
        """The line that an edit replaces. It is in no other file and no other revision."""
        return f"Checked: file {number:07d}, pass {revision:06d}."

    def text(self, number: int, revision: int = 0) -> str:
        rng = random.Random(f"{self.seed}/{number}")
        chinese_share = 0.6 if _is_chinese(number) else 0.02
        body = [
            self._chinese_line(rng) if rng.random() < chinese_share else self._latin_line(rng)
            for _ in range(2 + int(rng.lognormvariate(2.9, 0.7)))
        ]
        planted = [self.stamp(number, revision)]
        if rng.random() < 2 / 3:
            planted.append(f"- A {COMMON_WORD} for {self._words(rng, 5)}")
        if number in self._rare:
            planted.append(f"- Under codename {RARE_WORD}-{number} {self._words(rng, 4)}")
        for line in planted:
            body.insert(rng.randint(0, len(body)), line)
        title = self._words(rng, 4)
        head = f"# {title}"
        if self.path(number).endswith("/SKILL.md"):
            name = self.folder(number).rpartition("-")[2]
            head = f"---\nname: subject-{name}\ndescription: About {title}\n---\n{head}"
        return f"{head}\n\n" + "\n".join(body) + "\n"

    def contents(self, numbers: range | None = None) -> dict[str, bytes]:
        numbers = range(self.files) if numbers is None else numbers
        return {self.path(number): self.text(number).encode() for number in numbers}

    def batches(self, size: int) -> Iterator[dict[str, bytes]]:
        for start in range(0, self.files, size):
            yield self.contents(range(start, min(start + size, self.files)))

    def listing(self, number: int) -> list[str]:
        """The sorted paths in the folder of file `number`."""
        first = number - number % FILES_PER_FOLDER
        return sorted(map(self.path, range(first, min(first + FILES_PER_FOLDER, self.files))))

    def skills(self) -> list[str]:
        firsts = map(self.path, range(0, self.files, FILES_PER_FOLDER))
        return sorted(path for path in firsts if path.endswith("/SKILL.md"))

    def matches(self, word: str) -> list[Match]:
        """The sorted lines that hold a word. Edits change neither them nor their numbers."""
        return sorted(
            Match(self.path(number), row, line)
            for number in (self._rare if word == RARE_WORD else range(self.files))
            for row, line in enumerate(self.text(number).splitlines(), start=1)
            if word in line
        )

    def _words(self, rng: random.Random, count: int) -> str:
        start = rng.randrange(_PROSE_WORDS - count)
        return " ".join(_prose(self.seed)[start : start + count])

    def _latin_line(self, rng: random.Random) -> str:
        markup = rng.choice(("", "", "- ", "- ", "1. ", "\n## "))
        return markup + self._words(rng, rng.randint(7, 19))

    def _chinese_line(self, rng: random.Random) -> str:
        return "".join(rng.choices(_HANZI_WORDS, k=rng.randint(6, 16))) + "。"


def _is_chinese(number: int) -> bool:
    return number % 10 == 5


@cache
def _prose(seed: int) -> list[str]:
    """Made-up words at the frequencies of a language (Zipf's law), for lines to be cut from."""
    rng = random.Random(seed)
    starts = [*"bcdfghjklmnprstvwyz", "ch", "fl", "gr", "ph", "pr", "qu", "sh", "sp", "th"]
    vowels = [*"aaeeiioou", "ee", "ia", "oa"]
    ends = ["", "", "", "", *"dklmnprst", "nd", "st"]
    syllables = ["".join(parts) for parts in product(starts, vowels, ends)]
    vocabulary = dict.fromkeys(_STOP_WORDS)
    while len(vocabulary) < _VOCABULARY_SIZE:
        length = 1 if len(vocabulary) < 250 else rng.randint(2, 3)  # frequent words are short
        vocabulary["".join(rng.choices(syllables, k=length))] = None
    weights = [1 / rank for rank in range(1, _VOCABULARY_SIZE + 1)]
    return rng.choices(list(vocabulary), weights, k=_PROSE_WORDS)
