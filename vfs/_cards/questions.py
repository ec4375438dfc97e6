"""Decides, with no model, which cards a question in everyday English or Chinese asks for.

A card answers a question if the question has a phrase that asks for it, and says nothing else. So
"where do I live now" asks for the home city, and "where does the config live" does not.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

import Stemmer

from vfs._base.forks import cached_property
from vfs._cards import common_keys, keys, timeline
from vfs._cards.common_keys import CommonKey, listed
from vfs._text import dates
from vfs._text.date_phrases import Days
from vfs._text.scripts import HAN, fold
from vfs.formats._cards import Card, Value

Phrase = tuple[str, ...]  # of stems and Chinese characters

_UNIT = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_ADVERB = re.compile(r"(?!family|supply|assembly|italy)[a-z]{4,}ly$")

_SELF = "i, me, my, mine, myself, user, 我, 俺, 本人, 自己, 用户, 使用者"
_OURSELVES = "we, us, our, 我们, 咱, 咱们"
_OWNING = "my, our, user s, my current, my last, my previous, 我, 我的, 现在的, 目前的"
_WHEN = (
    "when, how long, what date, what year, which year, "
    "什么时候, 啥时候, 何时, 多久, 哪年, 哪一年, 几年, 哪天, 哪一天, 几月, 日期"
)
_EARLIER = (
    "before, previous, previously, prior, former, formerly, used to, use to, earlier, last, ex, "
    "my old, past, 以前, 之前, 从前, 先前, 原来, 原先, 过去, 曾经, 上一, 上个, 上家, 前任, 旧"
)
_EVER = "have i, ever, history, over the years, so far, 过, 历史, 历任"
_NEAR_A_DATE = (
    "after, start, beginning, middle, end, early, late, spring, summer, autumn, winter, "
    "之后, 以后, 以来, 年初, 初, 底, 末, 春天, 夏天, 秋天, 冬天"
)
_IN_A_CALENDAR = (
    "plan, see, happen, busy, free, need, prepare, expect, attend, important, big, meeting, "
    "deadline, few, couple, two, three, week, month, "
    "干, 忙, 空, 准备, 重要, 会议, 两, 三, 天, 周, 星期, 月"
)
# These say nothing of what a question is about.
_FILLER = """a about actual again all already also am an and any anything anywhere are around as at
    back be been being by called can check could current currently d day days did do does doing
    during exact exactly find for from get give go going got had has have hello hey hi how in info
    information into is it just kind know latest like list ll look lot m many moment much name new
    now nowadays of ok okay on one or place please presently present quick re really recall
    remember remind right s say should show since so some something sort still stuff t tell
    thanks that the then there these thing think this those time to today told type until up use
    ve was were what whats when where wheres which while who whom whos whose will with would yet
    的 了 是 在 吗 呢 吧 啊 呀 嘛 啦 哦 来着 有 没 不 什么 啥 甚么 哪 里 儿 边 些 个 位 家 座 份
    种 款 辆 只 间 所 一 谁 几 多少 怎么 怎样 如何 现 目前 当前 如今 眼下 此刻 最近 当时 那 这
    时 时候 期间 还 都 也 就 到底 究竟 请 问 告诉 知道 记得 提醒 帮 查 看 说 想 下 给 为 跟
    和 与 对 于 从 到 去 要 会 能 可以 地方 名字 叫 着 做 用 号 正 事 事情 已经 开始 具体 平时
    是否 东西 一共 其实 大概 还是 依然 仍然"""


class Answer(NamedTuple):
    path: str
    value: Value | None  # of a state
    reason: str


class _Reading(NamedTuple):
    """A key as words that a question must have, and a common key that it must also ask for."""

    words: list[Phrase]
    common: CommonKey | None = None
    is_related: bool = False  # to that common key, and not one of its names


class _Match(NamedTuple):
    """How well a question asks for a card. The greater is the better."""

    is_direct: bool  # it does not merely ask for a related key
    words: int  # that ask for it
    places: tuple[int, ...]  # of all the words that are about its key


def _phrase(text: str) -> Phrase:
    # A stemmer is cheap to make, and not safe to share between threads.
    return tuple(Stemmer.Stemmer("english", 0).stemWords(_UNIT.findall(fold(text))))


@functools.lru_cache(maxsize=4096)
def _cues(field: str) -> list[list[Phrase]]:
    return [[*map(_phrase, cue.split("+"))] for cue in listed(field)]


class Question:
    def __init__(self, text: str, today: date, periods: Sequence[Days], user: str | None) -> None:
        for period in reversed(dates.find(text, today)):
            text = f"{text[: period.start]} , {text[period.end :]}"
        self._units, self._today, self._periods = _phrase(text), today, periods
        self._places: dict[str, list[int]] = {}
        for place, unit in enumerate(self._units):
            self._places.setdefault(unit, []).append(place)
        self._self = self._said(_SELF) | self._find(_phrase(user or ""))
        self._has_user = user is not None
        self._neutral = self._self.union(
            *map(self._said, (",".join(_FILLER.split()), _OURSELVES, _WHEN, _EARLIER, _EVER))
        )
        # "You" is the assistant in "do you know where I work", but the subject without the "I".
        self._neutral |= self._said("you, 你, 您") if self._self else set()
        self._neutral |= self._said(_NEAR_A_DATE) if periods else set()
        adverbs = (
            place for place, word in enumerate(_UNIT.findall(fold(text))) if _ADVERB.match(word)
        )
        self._neutral.update(adverbs)

    def _find(self, phrase: Phrase) -> set[int]:
        """Return the places of a phrase's words, wherever the question has it."""
        starts = self._places.get(phrase[0], ()) if phrase else ()
        return {
            place
            for start in starts
            if self._units[start : start + len(phrase)] == phrase
            for place in range(start, start + len(phrase))
        }

    def _said(self, field: str) -> set[int]:
        """Return the places of the cues in a list that the question has."""
        found = (self._find_all(cue) for cue in _cues(field) if cue[0][0] in self._places)
        return set[int]().union(*filter(None, found))

    def _says_only(self, explained: set[int]) -> bool:
        return len(explained | self._neutral) == len(self._units)

    def states(self, cards: dict[str, Card]) -> list[Answer]:
        """Return the values that the question asks for, the best card's first."""
        if self._self and self._has_user:  # a shared card is not about this user
            cards = {path: card for path, card in cards.items() if path.startswith("/user/")}
        found = {path: max(own) for path, card in cards.items() if (own := [*self._matches(card)])}
        ranked = sorted(sorted(found), key=found.__getitem__, reverse=True)
        return [
            Answer(path, value, f"asks for {cards[path].name}; {how}")
            for path in ranked
            if found[path].is_direct == found[ranked[0]].is_direct
            for value, how in self._values(cards[path], set(found[path].places))
        ]

    def _matches(self, card: Card) -> Iterator[_Match]:
        """Yield each way in which the question asks for a card."""
        readings = _readings((card.name, *card.aliases))
        for reading in readings:
            if (asking := self._find_all(reading.words)) is None:
                continue
            explained, is_direct = set[int](), not reading.is_related
            if common := reading.common:
                cued = self._said(common.names) | self._said(common.asked_by)
                explained = self._said(common.related)
                # A related name asks only as in "my role", since many questions have such words.
                if not cued and is_direct and self._owns(explained):
                    cued, is_direct = explained, False
                if not cued:
                    continue
                asking |= cued
                # "Which country do I live in" picks a related key by its name.
                if own := self._find_all(readings[0].words):
                    asking, is_direct = asking | own, True
            if asking - self._self and self._says_only(
                explained.union(asking, *map(self._named, card.values))
            ):
                yield _Match(is_direct, len(asking), (*asking, *explained))

    def _find_all(self, phrases: list[Phrase]) -> set[int] | None:
        found = [*map(self._find, phrases)]
        return set[int]().union(*found) if all(found) else None

    def _owns(self, places: set[int]) -> bool:
        return any(place + 1 in places for place in self._said(_OWNING))

    def _named(self, value: Value) -> set[int]:
        return self._find(_phrase(value.text))

    def _values(self, card: Card, of_key: set[int]) -> list[tuple[Value, str]]:
        """Return the card's values for the time that is asked about, each with the reason."""
        today, every = self._today, timeline.periods(card)[::-1]
        if self._periods:
            # A date with no year has a past reading and a future one. A state has the past one.
            begun = [days for days in self._periods if days[0] <= today] or self._periods
            then = {value for days in begun for value in timeline.during(card, *days)}
            if every and every[-1].is_undated and max(days[1] for days in begun) < every[-1].since:
                return [(every[-1], "the earliest value, whose start is unknown")]
            return [(value, "true at that time") for value in every if value in then]
        begun_values = [value for value in every if value.since <= today]
        named = [value for value in begun_values if self._named(value)]
        if self._said(_EARLIER) - of_key:  # the "last" of "last name" is no time
            by = named[0].since if named else today
            return [(v, "an earlier value") for v in every if v.until and v.until <= by]
        if named and self._said(_WHEN):
            return [(value, "the value that it names") for value in named]
        now = [(value, "true now") for value in every if timeline.holds(value, today)]
        past = [value for value in begun_values if not timeline.holds(value, today)]
        is_ever = bool(self._said(_EVER) - of_key)
        return now + [(value, "an earlier value") for value in past if is_ever or value in named]

    @cached_property
    def coming_days(self) -> list[Days]:
        """The days whose events the question may ask for. It is empty if it asks for none."""
        today, is_cued = self._today, bool(self._said(common_keys.COMING_UP))
        is_past_tense = self._said("did, was, were, had, 了, 过")
        if not self._periods:
            is_ahead = is_cued and not is_past_tense and not self._said(_EARLIER)
            return [(today, date.max)] if is_ahead else []
        return [
            (max(first, today), last)
            for first, last in self._periods
            if first > today or (last >= today and (is_cued or not is_past_tense))
        ]

    @cached_property
    def _about_events(self) -> set[int]:
        return self._said(f"{common_keys.COMING_UP}, {_IN_A_CALENDAR}")

    @property
    def asks_for_all_events(self) -> bool:
        return bool(self.coming_days) and self._says_only(self._about_events)

    def events(self, cards: dict[str, Card]) -> list[Answer]:
        """Return the coming events that the question asks for, soonest first."""
        found = []
        for path, card in sorted(cards.items(), key=lambda item: (item[1].day, item[0])):
            if any(timeline.happens_in(card, *days) for days in self.coming_days):
                title = (self._find((unit,)) for unit in _phrase(card.name))
                if self._says_only(self._about_events.union(*title)):
                    reason = f"asks what is coming up; {card.name} is on {card.day}"
                    found.append(Answer(path, None, reason))
        return found


@functools.lru_cache(maxsize=1024)
def _readings(names: tuple[str, ...]) -> list[_Reading]:
    """Read each name whole, and as someone's common key, as "sister's home city" is."""
    found = []
    for words in map(keys.plain_words, names):
        found.append(_Reading(_phrases(words)))
        for start in range(len(words)):
            owner, rest = _phrases(words[:start]), " ".join(words[start:])
            found += (_Reading(owner, common) for common in common_keys.named(rest))
            found += (_Reading(owner, common, True) for common in common_keys.related(rest))
    return found


def _phrases(words: Iterable[str]) -> list[Phrase]:
    return [phrase for word in words if (phrase := _phrase(word))]
