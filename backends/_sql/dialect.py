"""What differs between databases, and between the drivers of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import sqlalchemy
from sqlalchemy.types import TypeEngine

from vfs.backends._sql.forms import Forms
from vfs.backends._sql.options import SqlOptions
from vfs.errors import StoreError, StoreUnavailableError, VfsError
from vfs.store import Commit, Risk, Rows, Space

if TYPE_CHECKING:
    from vfs.backends._sql.database import Connection

Row = Sequence[Any]


class ConnectionLostError(StoreUnavailableError):
    """A statement was sent and no answer came, so it may or may not have run."""


class NoAnswerError(ConnectionLostError):
    """The same, after waiting out the whole timeout."""


class ReadOnlyError(StoreError):
    """The server refused to write, as an old primary does after a switchover."""


class DeadlockError(StoreUnavailableError):
    """The server rolled a transaction back so that another could go on."""


class AlreadyThereError(StoreError):
    """A table, view, column or index cannot be made, because it exists."""


class TakenBackError(StoreError):
    """A statement failed by its own doing, and wrote nothing."""


class RawConnection(Protocol):
    """A blocking connection in autocommit mode, used by one thread at a time."""

    def run(self, sql: str, arguments: Any) -> Sequence[Row]: ...

    def run_many(self, sql: str, arguments: Iterable[Any]) -> None: ...

    def select(self, sql: str) -> Rows:
        """Run a statement that someone else wrote, as it is."""

    def is_current(self) -> bool:
        """Whether it is worth taking from the pool."""

    def close(self) -> None: ...


#: Runs one statement, as written in this package, on a connection that is being prepared.
Run = Callable[[str], Sequence[Row]]


class Dialect(ABC):
    """One database at one URL."""

    name: str  # in SQLAlchemy
    ordered_text: TypeEngine[str]
    forms: Forms
    quote = '"'  # around a schema's name
    table_options = ""
    begin: tuple[str, ...]  # starts a transaction that will write
    commit = "COMMIT"
    rollback = "ROLLBACK"
    #: Expressions that set the transaction's waits and durability, when they are selected.
    set_timeouts: tuple[str, ...] = ()
    read_only: tuple[str, ...]  # starts one that cannot
    #: `None` closes the connection instead, since the query may have changed its session.
    after_read_only: tuple[str, ...] | None = ("ROLLBACK",)
    for_update: str  # locks the selected rows until it ends
    has_tables: str  # selects a row if the store exists
    lock_for_setup: tuple[str, ...] = ()  # keeps others from changing the tables until it ends
    unlock_after_setup: tuple[str, ...] = ()  # if its end does not
    #: If not, each change to the tables is final at once, and so a set-up can stop halfway.
    has_transactional_ddl = True
    become_owner: tuple[str, ...] = ()  # makes what it creates belong to the tables' owner
    #: A null text, integer and byte string, with which a union of queries pads its rows.
    nulls = ("NULL", "NULL", "NULL")
    #: Whether a connection takes one of the few places on a server, and a statement a round trip.
    is_server = True
    #: Narrows a listing to the entries whose last segment is `:named`, if an index can.
    and_is_named = ""
    #: Selects the `path` and `version` of each pair in the JSON array `:pairs`.
    json_pairs: str

    def __init__(self, url: sqlalchemy.URL, options: SqlOptions, *, on_engine: bool) -> None:
        self.url = url
        self.on_engine = on_engine
        self.options = options

    @abstractmethod
    def compiler(self) -> sqlalchemy.Dialect:
        """Writes parameters as the driver that `connect` uses wants them."""

    @abstractmethod
    def connect(self) -> RawConnection: ...

    def commit_at_once(self, connection: "Connection", space: Space, commit: Commit) -> int | None:
        """Make a usual commit in one round trip, or write nothing and return `None`."""
        return None

    def local_folder(self) -> Path | None:
        """Return the folder of the database's file, if it is one."""
        return None

    def adapt_list(self, values: list[Any]) -> Any:
        return values

    def guarded(self, bind: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Return a function that binds the same arguments, but refuses any that cannot be sent."""
        return bind

    def check_server(self, run: Run) -> None:  # noqa: B027
        """Refuse a server or a connection on which the store would not work."""

    def check_query(self, sql: str) -> None:  # noqa: B027
        """Refuse someone else's query, if `read_only` would not keep it from writing."""

    @abstractmethod
    def explain(self, error: BaseException) -> tuple[type[VfsError], str]:
        """The kind of a driver's error, and what to do about it."""

    def before_tables(self) -> list[str]:
        return []

    def after_tables(self) -> list[str]:
        return []

    def database_exists(self) -> bool:
        """Return false if `connect` would create the database."""
        return True

    def schema_exists(self, run: Run) -> bool:
        return True

    def tune(self, run: Run) -> None:  # noqa: B027
        """Set up a connection of our own, once the store's format is known to be ours."""

    def damage(self, run: Run) -> list[str]:
        """What the database's own checks find."""
        return []

    def risks(self, run: Run) -> list[Risk]:
        """Return what is unsafe in the database's settings and grants."""
        return []

    def scrub_statistics(self, run: Run) -> None:  # noqa: B027
        """Remove erased values from what the planner knows. This runs in a transaction."""

    def scrub(self, run: Run) -> None:  # noqa: B027
        """Remove erased bytes from the database's files, as far as it allows."""
