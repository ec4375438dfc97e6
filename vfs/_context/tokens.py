"""What text costs in a prompt. An estimate, since every model has its own tokeniser."""

from collections.abc import Iterable

_ASCII_CHARS_PER_TOKEN = 4


def estimate(text: str) -> int:
    """The cost of a whole is never more than the sum of its parts' costs."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // _ASCII_CHARS_PER_TOKEN) + len(text) - plain


def fitting(rows: Iterable[str], budget: int) -> int:
    """How many of the first rows the budget covers."""
    count = 0
    for row in rows:
        if (budget := budget - estimate(row)) < 0:
            break
        count += 1
    return count


def share(needs: list[int], budget: int) -> list[int]:
    """Give each its need or an equal part, whichever is less, and pass on what is spare."""
    shares = [0] * len(needs)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], max(budget, 0) // (len(needs) - done))
        budget -= shares[index]
    return shares
