"""The bare driver's import: a head row and a history row per file, in one durable transaction."""

import asyncio
import sqlite3
import time
from contextlib import closing

from benchmarks.databases import SQLITE_PREFIX
from benchmarks.driver import expect

_TABLES = """
    CREATE TABLE head (path text PRIMARY KEY, version integer DEFAULT 1, content {blob});
    CREATE TABLE history (
        path text, version integer DEFAULT 1, content {blob}, PRIMARY KEY (path, version));
"""
_COPIED = ("path", "content")
_BYTES_STORED = """
    SELECT sum(length(head.content) + length(history.content)) FROM head JOIN history USING (path)
"""


def load(url: str, contents: dict[str, bytes]) -> float:
    rows = list(contents.items())
    if url.startswith(SQLITE_PREFIX):
        seconds, stored = _load_sqlite(url.removeprefix(SQLITE_PREFIX), rows)
    else:
        seconds, stored = asyncio.run(_load_postgres(url, rows))
    expect("bytes in the floor's tables", stored, 2 * sum(map(len, contents.values())))
    return seconds


def _load_sqlite(file: str, rows: list[tuple[str, bytes]]) -> tuple[float, int]:
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        connection.executescript(_TABLES.format(blob="blob"))
        started = time.perf_counter()
        with connection:
            for table in ("head", "history"):
                connection.executemany(f"INSERT INTO {table} VALUES (?, 1, ?)", rows)
        return time.perf_counter() - started, connection.execute(_BYTES_STORED).fetchone()[0]


async def _load_postgres(url: str, rows: list[tuple[str, bytes]]) -> tuple[float, int]:
    import asyncpg  # an extra, which a run on SQLite can do without

    connection = await asyncpg.connect(url)
    try:
        await connection.execute(_TABLES.format(blob="bytea"))
        started = time.perf_counter()
        async with connection.transaction():
            for table in ("head", "history"):
                await connection.copy_records_to_table(table, records=rows, columns=_COPIED)
        return time.perf_counter() - started, await connection.fetchval(_BYTES_STORED)
    finally:
        await connection.close()
