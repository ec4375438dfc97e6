"""Decides when two spellings of a key, a tag or a title mean the same thing."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

from vfs._text.scripts import HAN, fold

_WORD = re.compile(rf"[{HAN}]|'|[^\W_{HAN}][^\s'+#{HAN}]*[+#]*")
_POSSESSIVE = re.compile(r"(?<=\w)['’]s(?![a-z])|(?<=s)['’](?![a-z])")
# Only what says "this user's, now", and only in front: "her city" and "user name" are other keys.
_FILLER = re.compile(r"(?:^|(?<= of ))(?:(?:the|my|current|currently|users? ') )+(?!of |')")
_NOW = "(?:目前|[当當]前|[现現]在)"
_HAN_FILLER = re.compile(f"^(?:(?:我|用[户戶]|使用者)(?:的|(?={_NOW})))?(?:{_NOW}的?)?(?=.)")
_PARTICLE = re.compile("(?<!目 )的|(?<=[项項节節科] 目 )的")  # 目的 is a word
_NOT_PLURAL = re.compile("news|series|species|diabetes|alias|.*sis")
_ALIKE = 85  # percent


def words(key: str, folding: Callable[[str], str] = fold) -> list[str]:
    folded = _HAN_FILLER.sub("", folding(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", key)).strip())
    spaced = " ' ".join(_blank_all_but("LNM", "+#", part) for part in _POSSESSIVE.split(folded))
    return _FILLER.sub("", " ".join(_WORD.findall(spaced))).replace("'", "").split()


def plain_words(key: str) -> list[str]:
    """Return a key's words in the singular, with "city of birth" as "birth city"."""
    return _plain(words(key))


def spelling(key: str) -> str:
    """Return a name as a tag or a file has it: in small letters, with its accents and script."""
    return _hyphenated(words(key, _lowered))


def stem(key: str) -> str:
    """Return a new key's file name. Most spellings share it, so racing writers meet there."""
    return _hyphenated(_plain(words(key, _lowered)))


def _lowered(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def identities(key: str) -> set[str]:
    """Return a key's normal forms, which ignore case, script, plurals and spaces.

    Two keys are the same if they share one.
    """
    own = words(key)
    forms = (" ".join(form) for form in (_plain(own), map(_singular, own)))
    return {re.sub(r"(?<!\d) | (?!\d)", "", form) for form in forms} - {""}


def title_identities(title: str) -> set[str]:
    """Return a title's normal forms, which ignore only case, script and punctuation.

    They are stricter than a key's, since a match replaces the card's text.
    """
    return {" ".join(_blank_all_but("LNMS", "#%", fold(title)).split())} - {""}


def _blank_all_but(categories: str, others: str, text: str) -> str:
    """Replace with a space each character that is not in these Unicode categories or `others`.

    A pattern for word characters would drop the marks that are the vowels of Hindi and Thai.
    """
    return "".join(
        c if c in others or unicodedata.category(c)[0] in categories else " " for c in text
    )


def _plain(own: list[str]) -> list[str]:
    """Turn "cities of birth" into "birth city". No other change of order keeps the meaning."""
    parts = reversed(_PARTICLE.sub("", " ".join(own)).split(" of "))
    return [_singular(word) for part in parts for word in part.split()] or own


def _singular(word: str) -> str:
    if _NOT_PLURAL.fullmatch(word):
        return word
    return re.sub(r"(?<=..[^su])s$|(?<=ss)es$", "", re.sub(r"(?<=..)ies$", "y", word))


def _hyphenated(own: list[str]) -> str:
    return re.sub(f"(?<=[{HAN}])-(?=[{HAN}])", "", "-".join(own))


def alike_pairs(names: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Yield the pairs whose names may mean one thing. Each list is a key and then its aliases."""
    prepared = {
        thing: (_Key.of(own[0]), {i for name in own for i in identities(name)})
        for thing, own in names.items()
    }
    for (one, (key, ours)), (other, (other_key, theirs)) in combinations(prepared.items(), 2):
        if not ours.isdisjoint(theirs) or key.is_like(other_key):
            yield one, other


def look_alike(one: str, other: str) -> bool:
    return _Key.of(one).is_like(_Key.of(other))


def numbers(key: str) -> list[str]:
    return re.findall(r"\d+", key)


class _Key(NamedTuple):
    spelling: str
    words: set[str]
    numbers: list[str]

    @classmethod
    def of(cls, key: str) -> "_Key":
        return cls(_hyphenated(words(key)), set(plain_words(key)), numbers(key))

    def is_like(self, other: "_Key") -> bool:
        """Return whether two keys differ only by one extra word or a typing error."""
        from rapidfuzz import fuzz

        if self.numbers != other.numbers:
            return False
        is_within = self.words <= other.words or other.words <= self.words
        one_word = 1 if self.spelling.isascii() else 2  # characters, in Chinese
        if is_within and len(self.words ^ other.words) <= one_word:
            return True
        return fuzz.ratio(self.spelling, other.spelling) >= _ALIKE
