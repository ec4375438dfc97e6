import asyncio
import functools
import gc
import os
import secrets
import threading

import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import vfs
from tests import variants
from tests.services import MORE_STORES, MariaDb, Minio, MySql, Postgres, find_program
from tests.stored.release import COMMIT, Release, is_in_history
from vfs._conversations import read_counts
from vfs.agent_tools import Toolkit
from vfs.backends import SqlStore

pytest.register_assert_rewrite("vfs.testing")


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is not installed, and CI may not skip it")
    pytest.skip(what)


def pytest_collection_modifyitems(config, items):
    if any("::" in argument for argument in config.args):
        return  # Tests that are asked for by name run in every variant.
    wanted, others = [], []
    for item in items:
        (wanted if variants.is_wanted(item) else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = wanted


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the frameworks' modules


def pytest_terminal_summary(terminalreporter):
    # The minimal store skips each feature on purpose.
    skipped = [r for r in terminalreporter.stats.get("skipped", ()) if "Minimal" not in r.nodeid]
    if names := sorted({report.longrepr[2].removeprefix("Skipped: ") for report in skipped}):
        terminalreporter.write_line(
            f"Skipped the tests that need {', '.join(names)}: not installed."
        )


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("VFS_", "PG", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg-data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg-cache"))


@pytest.fixture(scope="session")
def program():
    return lambda name: find_program(name) or missing(name)


def server_fixture(kind, title):
    @pytest.fixture(scope="session", name=title.lower())
    def running():
        if not kind.is_available():
            missing(title)
        with kind() as server:
            yield server

    return running


postgres = server_fixture(Postgres, "Postgres")
mysql = server_fixture(MySql, "MySQL")
mariadb = server_fixture(MariaDb, "MariaDB")


@pytest.fixture(autouse=True)
def read_counts_stay_in_their_test():
    yield
    read_counts._buffer.reset()


@pytest.fixture(scope="session")
def minio():
    if not Minio.is_available():
        missing("MinIO")
    from botocore.loaders import JSONFileLoader

    with Minio() as server, pytest.MonkeyPatch.context() as patch:
        # Or each of hundreds of clients would parse, and keep, megabytes of S3's description.
        patch.setattr(
            JSONFileLoader, "load_file", staticmethod(functools.cache(JSONFileLoader().load_file))
        )
        yield server


@pytest.fixture(scope="session")
def release(pytestconfig, tmp_path_factory):
    """The first release. `with release.start() as old` gives a process to `old.run` code in."""
    if not is_in_history():
        missing(f"commit {COMMIT} (run `git fetch --unshallow`, or use a full clone)")
    return Release(pytestconfig.cache.mkdir("release"), tmp_path_factory.mktemp("release"))


@pytest.fixture
def s3_url(minio, monkeypatch):
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return minio.url(secrets.token_hex(6))


@pytest.fixture(params=["sqlite", "postgres", "s3", *MORE_STORES])
def any_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/memory.db"


@pytest.fixture
def postgres_url(postgres):
    url = f"{postgres.url}?schema=s{secrets.token_hex(6)}"
    yield url
    vfs.connect(url).store.close()


def empty_store_fixture(server):
    @pytest.fixture(name=f"{server}_url")
    def empty_store(request):
        with request.getfixturevalue(server).empty_store() as url:
            yield url
            vfs.connect(url).store.close()

    return empty_store


mysql_url = empty_store_fixture("mysql")
mariadb_url = empty_store_fixture("mariadb")


@pytest.fixture(params=["sqlite", "postgres", *MORE_STORES])
def url(request):
    """An empty store of each SQL kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def ws(url):
    return vfs.connect(url, org="acme", agent="notes", user="dana", review=False)


@pytest.fixture
def tools(ws):
    return Toolkit(ws, "c-1")


@pytest.fixture(scope="session")
def application_loop():
    """The loop of an application that owns an async engine."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


DRIVERS = {
    "sqlite3": ("sqlite", "sqlite", None),
    "aiosqlite": ("sqlite", "sqlite+aiosqlite", None),
    "sqlite-engine": ("sqlite", "sqlite", sqlalchemy.create_engine),
    "sqlite-async-engine": ("sqlite", "sqlite+aiosqlite", create_async_engine),
    "postgres-asyncpg": ("postgres", "postgresql", None),
    "postgres-engine": ("postgres", "postgresql+psycopg", sqlalchemy.create_engine),
    "postgres-async-engine": ("postgres", "postgresql+asyncpg", create_async_engine),
}
for kind in MORE_STORES:
    DRIVERS[f"{kind}-engine"] = (kind, f"{kind}+pymysql", sqlalchemy.create_engine)


@pytest.fixture(params=DRIVERS)
def store_on_each_driver(request):
    kind, driver, make_engine = DRIVERS[request.param]
    url = sqlalchemy.make_url(request.getfixturevalue(f"{kind}_url")).set(drivername=driver)
    if make_engine is None:
        store = SqlStore(url)
        yield store
        store.close()
        return
    engine = make_engine(url.set(query={}))
    if make_engine is sqlalchemy.create_engine:
        yield SqlStore(engine, schema=url.query.get("schema"))
        engine.dispose()
        return

    async def build():
        return SqlStore(engine, schema=url.query.get("schema"))

    loop = request.getfixturevalue("application_loop")
    yield asyncio.run_coroutine_threadsafe(build(), loop).result()
    asyncio.run_coroutine_threadsafe(engine.dispose(), loop).result()
