"""Throwaway databases to measure on, with durable commits."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from tests.services import Minio, MySql, Postgres

SQLITE_PREFIX = "sqlite:///"


class Database(Protocol):
    kind: str
    name: str

    def store_url(self, store: str) -> str:
        """A vfs store that shares no table with a store of another name."""

    def plain_url(self, store: str) -> str:
        """The same for a program other than vfs. Ask once for each name."""

    def size(self, store: str) -> int:
        """The bytes of a vfs store's tables and indexes, without the write-ahead log."""


class SqliteFiles:
    kind = "sqlite"
    name = f"SQLite {sqlite3.sqlite_version}"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def store_url(self, store: str) -> str:
        return f"{SQLITE_PREFIX}{self._folder / store}.db"

    plain_url = store_url

    def size(self, store: str) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with closing(sqlite3.connect(self._folder / f"{store}.db")) as connection:
            return int(connection.execute(query).fetchone()[0])


class PostgresServer:
    kind = "postgres"

    def __init__(self, server: Postgres) -> None:
        self._server = server
        self.name = f"Postgres {server.psql('SHOW server_version').split()[0]} on loopback"

    def store_url(self, store: str) -> str:
        return f"{self._server.url}?schema={store}"

    def plain_url(self, store: str) -> str:
        self._server.psql(f"CREATE DATABASE {store}")
        return f"{self._server.url.rpartition('/')[0]}/{store}"

    def size(self, store: str) -> int:
        tables = f"pg_class WHERE relkind = 'r' AND relnamespace = '{store}'::regnamespace"
        return int(self._server.psql(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}"))


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="vfs-benchmark-") as folder:
        yield Path(folder)


@contextmanager
def sqlite() -> Iterator[Database]:
    with temporary_folder() as folder:
        yield SqliteFiles(folder)


@contextmanager
def postgres() -> Iterator[Database]:
    if not Postgres.is_available():
        raise SystemExit("Install the Postgres server, or pass --store sqlite.")
    with Postgres(durable=True) as server:
        yield PostgresServer(server)


class MySqlServer:
    kind = "mysql"

    def __init__(self, server: MySql) -> None:
        self._server = server
        self.name = f"MySQL {server.run('SELECT version()')[0][0]} on loopback"

    def store_url(self, store: str) -> str:
        return f"{self._server.url}?schema={store}&ssl-mode=DISABLED"


@contextmanager
def mysql() -> Iterator[MySqlServer]:
    if not MySql.is_available():
        raise SystemExit("Install the MySQL server, or pass another --store.")
    # The packet has room for a proposal to change the largest file.
    with MySql(durable=True, options=["--max-allowed-packet=256M"]) as server:
        yield MySqlServer(server)


class Bucket:
    kind = "s3"
    name = "S3 on MinIO"

    def __init__(self, server: Minio, cache: Path) -> None:
        self.server, self._cache = server, cache

    def store_url(self, store: str) -> str:
        return f"{self.server.url(store)}&cache={self._cache}"


@contextmanager
def s3() -> Iterator[Bucket]:
    if not Minio.is_available():
        raise SystemExit("Install MinIO, or pass --store sqlite or --store postgres.")
    with Minio() as server, temporary_folder() as cache:
        os.environ.update(server.environment)
        yield Bucket(server, cache)


DATABASES = {"sqlite": sqlite, "postgres": postgres, "mysql": mysql, "s3": s3}
