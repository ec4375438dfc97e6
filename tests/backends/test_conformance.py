import secrets
import subprocess
from pathlib import Path

import pytest
import sqlalchemy

import vfs
from tests.services import pgbouncer
from vfs.backends import SqlStore
from vfs.testing import StoreTests


class TestSqlStore(StoreTests):
    @pytest.fixture
    def store(self, store_on_each_driver):
        return store_on_each_driver

    @pytest.fixture
    def stored_bytes(self, store, request):
        url = sqlalchemy.make_url(store.url)
        if url.get_backend_name() == "sqlite":
            return lambda: files_like(Path(url.database))
        return lambda: dump(request.getfixturevalue("postgres"), url.query["schema"])


class TestPostgresBehindPgBouncer(StoreTests):
    edits_per_process = 10

    @pytest.fixture
    def store(self, bouncer):
        store = SqlStore(f"{bouncer}?pgbouncer=true", schema=f"s{secrets.token_hex(6)}")
        yield store
        store.close()


@pytest.fixture(scope="module")
def bouncer(postgres, program):
    program("pgbouncer")
    with pgbouncer(postgres) as url:
        yield url


class TestS3Store(StoreTests):
    edits_per_process = 25

    @pytest.fixture
    def store(self, s3_url):
        return s3_url + "&cache=none"  # so that each process has a replica of its own

    @pytest.fixture
    def stored_bytes(self, store, minio):
        def everything():
            replica = vfs.connect(store).store._open().database.dialect.file
            return b"".join(minio.objects(store).values()) + files_like(replica)

        return everything


def files_like(file):
    # Through another process: closing a file here would drop this one's SQLite locks.
    return subprocess.check_output(["cat", *file.parent.glob(f"{file.name}*")])


def dump(postgres, schema):
    tables = postgres.psql(f"SELECT tablename FROM pg_tables WHERE schemaname = '{schema}'").split()
    selects = "".join(f"TABLE {schema}.{table};" for table in tables)
    return postgres.psql(f"SET bytea_output = escape; {selects}").encode()
