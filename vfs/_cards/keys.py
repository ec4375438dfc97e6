"""One identity for the many spellings of a key or a tag."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from vfs._text.scripts import HAN, fold

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+[+#]*")
_FILLER = frozenset("a current currently her his my of s the their user users".split())
_HAN_FILLER = re.compile("^(?:我|用户|使用者)?的?(?:目前|当前|现在)?|的")
_ALIKE = 85  # percent


def words(key: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", key)
    found = _WORD.findall(_HAN_FILLER.sub("", fold(spaced)))
    return [word for word in found if word not in _FILLER] or _WORD.findall(fold(spaced))


def spelling(key: str) -> str:
    """The form in which a new key is written."""
    return re.sub(f"(?<=[{HAN}])-(?=[{HAN}])", "", "-".join(words(key)))


def identities(key: str) -> set[str]:
    """Two keys are one if they share any. Case, script, order, plurals and spaces do not count."""
    singular = [re.sub(r"(?<=..)ies$", "y", word) for word in words(key)]
    singular = [re.sub(r"(?<=..[^su])s$|(?<=ss)es$", "", word) for word in singular]
    is_han = re.search(f"[{HAN}]", key) is not None
    return {"".join(singular), "".join(singular if is_han else sorted(singular))} - {""}


def alike_pairs(names: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Of things that each have a key and then aliases, those that may be one."""
    prepared = {
        thing: (_Key.of(own[0]), {i for name in own for i in identities(name)})
        for thing, own in names.items()
    }
    for (one, (key, ours)), (other, (other_key, theirs)) in combinations(prepared.items(), 2):
        if not ours.isdisjoint(theirs) or key.is_like(other_key):
            yield one, other


def look_alike(one: str, other: str) -> bool:
    return _Key.of(one).is_like(_Key.of(other))


class _Key(NamedTuple):
    spelling: str
    words: set[str]
    numbers: list[str]

    @classmethod
    def of(cls, key: str) -> "_Key":
        return cls(spelling(key), set(words(key)), re.findall(r"\d+", key))

    def is_like(self, other: "_Key") -> bool:
        """One has a word more than the other, or they differ by a slip."""
        from rapidfuzz import fuzz

        if self.numbers != other.numbers:
            return False
        is_within = self.words <= other.words or other.words <= self.words
        one_word = 1 if self.spelling.isascii() else 2  # characters, in Chinese
        if is_within and len(self.words ^ other.words) <= one_word:
            return True
        return fuzz.ratio(self.spelling, other.spelling) >= _ALIKE
