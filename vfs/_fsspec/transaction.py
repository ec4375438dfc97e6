"""`with fs.transaction:` as one commit."""

from typing import Self

from vfs._base.ids import as_reason
from vfs._base.threads import in_worker
from vfs._files.session import Session, warn_of
from vfs._files.transactions import Transaction
from vfs.errors import InvalidInputError


class TransactionBlock:
    """Also `async with`, and `fs.transaction(reason=…)`. A nested block joins the outer one."""

    def __init__(self, session: Session, reason: str | None = None) -> None:
        self._session = session
        self._reason = as_reason(reason)
        self._started = False

    def __call__(self, *, reason: str | None = None) -> "TransactionBlock":
        return TransactionBlock(self._session, reason)

    def start(self) -> None:
        self._started = self._session.deferral() is None
        if self._started:
            Transaction(self._session, self._reason)

    def complete(self, commit: bool = True) -> None:
        transaction = self._close()
        if commit:
            warn_of(transaction.commit())

    def _close(self) -> Transaction:
        transaction = self._current()
        transaction.close()
        return transaction

    def _current(self) -> Transaction:
        transaction = self._session.deferral()
        if not isinstance(transaction, Transaction):
            raise InvalidInputError("No transaction is open in this thread or task.")
        return transaction

    def _leave(self, failed: bool) -> Transaction | None:
        """Return the transaction, if it is now to be committed."""
        if self._started:
            transaction = self._close()
            return None if failed else transaction
        if failed:
            self._current().refuse("A nested transaction failed, so nothing was written.")
        return None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if transaction := self._leave(kind is not None):
            warn_of(transaction.commit())

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if transaction := self._leave(kind is not None):
            warn_of(await in_worker(transaction.commit))
