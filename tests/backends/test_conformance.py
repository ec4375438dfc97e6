import subprocess
from pathlib import Path

import pytest
import sqlalchemy

from vfs.testing import StoreTests


class TestSqlStore(StoreTests):
    @pytest.fixture
    def store(self, store_on_each_driver):
        return store_on_each_driver

    @pytest.fixture
    def stored_bytes(self, store, request):
        url = sqlalchemy.make_url(store.url)
        if url.get_backend_name() == "sqlite":
            file = Path(url.database)
            # Through another process: closing a file here would drop this one's SQLite locks.
            return lambda: subprocess.check_output(["cat", *file.parent.glob(f"{file.name}*")])
        return lambda: dump(request.getfixturevalue("postgres"), url.query["schema"])


def dump(postgres, schema):
    tables = postgres.psql(f"SELECT tablename FROM pg_tables WHERE schemaname = '{schema}'").split()
    selects = "".join(f"TABLE {schema}.{table};" for table in tables)
    return postgres.psql(f"SET bytea_output = escape; {selects}").encode()
