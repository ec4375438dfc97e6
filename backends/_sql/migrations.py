"""The steps that lead from the first release's tables to today's.

A step only adds, so that earlier releases go on working beside this one. New stores take every
step too. Once released, a step is never edited or removed. On MySQL a step can be cut short and
taken again, so each of its statements must add a table, column or index, or be safe to repeat.
"""

from collections.abc import Callable
from typing import NamedTuple

from vfs.backends._sql import postgres_statistics, proposal_indexes
from vfs.backends._sql.dialect import Dialect


class Step(NamedTuple):
    name: str
    #: Gives none for a database that the step does not concern.
    statements: Callable[[Dialect], list[str]]
    #: Whether this release can work on a store that lacks the step.
    is_optional: bool = False

    @property
    def key(self) -> str:
        """The row of `vfs_meta` which says that a store has taken the step."""
        return f"step/{self.name}"


STEPS = [
    Step("refresh-statistics", postgres_statistics.add_trigger, is_optional=True),
    Step("index-proposals", proposal_indexes.create, is_optional=True),
    Step("estimate-spaces", postgres_statistics.estimate_spaces, is_optional=True),
]
