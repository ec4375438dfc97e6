import functools
import multiprocessing
import os
import signal
import subprocess
from datetime import timedelta
from unittest.mock import Mock

import pytest

import vfs
from vfs import errors
from vfs._operations import migration
from vfs.agent_tools import Toolkit
from vfs.backends import SqlStore


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(migration, "_STEP", 4)


def populate(url):
    old = vfs.connect(url, org="other")
    for text in (b"1", b"12", b"3"):
        old.fs.pipe("/pruned", text)
    vfs.admin(url).gc(history=timedelta(0))
    with vfs.connect(url, org="acme", user="dana") as ws:
        ws.fs.pipe(
            {f"/many/{n}": b"%d" % n for n in range(450)} | {"/big": bytes(range(256)) * 900}
        )
        for n in range(9):
            ws.fs.pipe_file("/big", b"sk-1 %d" % n, "append", reason="台北")
        ws.fs.mv("/many/1", "/user/1"), ws.fs.mv("/many/2", "/moved"), ws.fs.mkdir("/empty")
        ws.redact("/", "sk-1")
        tools = Toolkit(ws, "c-1")
        tools.call("read", path="/moved")
        for path in ("/scratch/a", "/scratch/a", "/a", "/b", "/user/c"):
            tools.call("append", path=path, content="x\n")
        first, second, _ = ws.review.pending()
        first.approve(), second.reject("No")
    return ws


def state(url):
    """All that users can see, through the API and not the migration's own stream."""
    found = {"spaces": [info[:6] for info in vfs.admin(url).spaces()]}
    for org in ("acme", "other"):
        ws = vfs.connect(url, org=org, user="dana")
        tools, history = Toolkit(ws, "c-1"), ws.history()
        some = [v for v in history if v.action != "delete" and not v.path.startswith("/many")]
        found[org] = [
            ws.fs.find("/", withdirs=True, detail=True),
            ws.fs.cat(ws.fs.find("/")),
            history,
            [ws.fs.cat_file(v.path, version=v.version) for v in some],
            [(p.id, p.at, p.diff) for p in ws.review.pending()],
            tools.call("proposals").text,
            tools.call("grep", pattern="x", path="/scratch").text,
            ws.store.read_counts(vfs.Space.of_agent(org, "default")),
        ]
    return found


def migrate_until_killed(source, target, steps):
    def die(done, total, seen=[]):  # noqa: B006
        seen.append(done)
        if len(seen) == steps:
            os.kill(os.getpid(), signal.SIGKILL)

    child = multiprocessing.get_context("fork").Process(
        target=lambda: vfs.admin(source).migrate(target, progress=die)
    )
    child.start(), child.join()
    assert child.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("killed", [False, True])
def test_from_sqlite_through_every_store_and_back(
    sqlite_url, mysql_url, postgres_url, s3_url, tmp_path, killed
):
    def released(url):
        return vfs.connect(url, org="acme").tags(), vfs.admin(url).policy("acme")

    populate(sqlite_url).tag("v1")
    vfs.admin(sqlite_url).set_policy("acme", None, {"rules": {"/hr/**": "hidden"}})
    expected, tags_and_policy, source = state(sqlite_url), released(sqlite_url), sqlite_url
    assert all(tags_and_policy)
    assert expected["acme"][-1][0][:2] == ("/moved", 1)
    for target in (mysql_url, postgres_url, s3_url, tmp_path / "back.db"):
        for steps in (1, 2) if killed else ():
            migrate_until_killed(source, target, steps)
        vfs.admin(source).migrate(target)
        assert state(target) == expected and vfs.admin(target).verify() == []
        assert released(target) == tags_and_policy
        assert vfs.admin(source).migrate(target).commits == 0
        source = target


def test_a_rerun_copies_what_is_new_and_what_was_erased(any_url, tmp_path):
    ws = populate(source := tmp_path / "source.db")
    admin = vfs.admin(source)
    admin.migrate(any_url)
    ws.fs.pipe("/new", b"key-2")
    assert admin.migrate(any_url).commits == 1
    ws.redact("/new", "key-2")
    admin.purge("other")
    report = admin.migrate(any_url)
    assert (report.recopied, report.purged) == (1, 1) and state(any_url) == state(source)


def test_a_target_that_has_diverged_is_refused_and_can_be_copied_back(url, tmp_path):
    ws, copy = vfs.connect(source := tmp_path / "source.db"), vfs.connect(url)
    ws.fs.pipe("/a", b"1")
    vfs.admin(source).migrate(url)
    copy.fs.pipe("/a", b"2")
    with pytest.raises(errors.ConflictError, match="diverged"):
        vfs.admin(source).migrate(url)
    assert vfs.admin(url).migrate(source).commits == 1
    ws.fs.pipe("/a", b"ours"), copy.fs.pipe("/a", b"theirs")
    with pytest.raises(errors.ConflictError, match="diverged"):
        vfs.admin(source).migrate(url)
    assert copy.fs.cat("/a") == b"theirs"


def test_one_org_and_a_mistaken_source(sqlite_url, tmp_path):
    populate(sqlite_url)
    vfs.admin(sqlite_url).migrate(backup := tmp_path / "backup.db", org="other")
    for source, error in ((tmp_path / "typo.db", FileNotFoundError), (backup, ValueError)):
        with pytest.raises(error):
            vfs.admin(source).migrate(backup)
    assert vfs.admin(backup).orgs() == ["other"]


def test_a_bad_copy_is_noticed(sqlite_url, tmp_path, monkeypatch):
    vfs.connect(sqlite_url).fs.pipe("/a", b"right")
    target = SqlStore(f"sqlite:///{tmp_path}/copy.db")
    ingest = target.ingest

    def garbling(info, pieces, *rest, **options):
        wrong = (p._replace(deltas=[d._replace(data=b"wrong") for d in p.deltas]) for p in pieces)
        ingest(info, wrong, *rest, **options)

    monkeypatch.setattr(target, "ingest", garbling)
    with pytest.raises(errors.StoreError, match="differs"):
        vfs.admin(sqlite_url).migrate(target)


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        ("DELETE FROM {entries} WHERE path = '/d/a'", "Version 3 of /d/a is damaged"),
        ("DELETE FROM {entries} WHERE path = '/d'", "folder that should hold it"),
        (
            "UPDATE {entries} SET content = substr(content, 1, 1) WHERE path = '/d/a'",
            "should hold 2",
        ),
        ("UPDATE {changes} SET replaced = substr(replaced, 1, 1)", "Version 1 of /d/a is damaged"),
        ("DELETE FROM {commits} WHERE version = 2", "commits between 1 and 3"),
        ("UPDATE {spaces} SET size = 7", "its total says 7"),
    ],
)
def test_verify_says_what_is_damaged(ws, harm, said):
    for text in (b"11", b"22", b"33"):
        ws.fs.pipe("/d/a", text)
    ws.store._database.query(harm)
    assert said in " ".join(damage.problem for damage in vfs.admin(ws.store).verify())


def test_a_source_that_lost_data_never_shrinks_its_copy(any_url, tmp_path):
    ws = vfs.connect(source := tmp_path / "source.db", user="dana")
    ws.fs.pipe("/a", b"1")
    ws.store._database.query(f"VACUUM INTO '{tmp_path}/old.db'")
    for path in ("/user/a", "/a"):
        ws.fs.pipe(path, b"2")
        vfs.admin(source).migrate(any_url)
        with pytest.raises(errors.ConflictError, match="diverged"):
            vfs.admin(tmp_path / "old.db").migrate(any_url)


def test_a_purge_is_carried_over_and_never_undone(any_url, tmp_path):
    ws, admin = vfs.connect(tmp_path / "a.db", user="dana"), vfs.admin(tmp_path / "a.db")
    for text in (b"before", b"after"):
        admin.purge("default", user="dana")
        ws.fs.pipe("/user/a", text)
        admin.migrate(any_url)
    assert len(vfs.connect(any_url, user="dana").history()) == 1
    vfs.admin(any_url).purge("default", user="dana")
    with pytest.raises(errors.ConflictError, match="diverged"):
        admin.migrate(any_url)


def test_pruning_is_not_divergence(sqlite_url, tmp_path):
    ws, copy = vfs.connect(sqlite_url), vfs.connect(tmp_path / "copy.db")
    ws.fs.pipe({"/a": b"", "/b": b""}), ws.fs.rm("/b")
    vfs.admin(ws.store).gc(history=timedelta(0))
    vfs.admin(ws.store).migrate(copy.store)
    copy.fs.pipe("/c", b"")
    assert vfs.admin(copy.store).migrate(ws.store).commits == 1


def test_a_resumed_migration_finishes_erasing(sqlite_url, tmp_path):
    ws, copy = vfs.connect(sqlite_url), tmp_path / "copy.db"
    ws.fs.pipe("/a", b"sk-123")
    vfs.admin(sqlite_url).migrate(copy)
    ws.redact("/a", "sk-123")
    with pytest.raises(ZeroDivisionError):
        vfs.admin(sqlite_url).migrate(copy, progress=lambda done, total: 1 / 0)
    vfs.admin(sqlite_url).migrate(copy)
    assert b"sk-123" not in subprocess.check_output(["cat", *tmp_path.glob("copy.db*")])


def test_verify_finds_text_that_is_not(sqlite_url):
    admin = vfs.admin(sqlite_url)
    admin.store._database.query(
        "INSERT INTO vfs_files (org, scope, path, text) VALUES ('a', 'org', '/org/a', CAST(x'ff' AS text))"
    )
    assert "not UTF-8" in admin.verify()[0].problem


@pytest.mark.parametrize("is_purged", [False, True])
def test_a_write_to_the_target_during_a_migration_is_kept(sqlite_url, tmp_path, is_purged):
    ws, admin = vfs.connect(sqlite_url, user="dana"), vfs.admin(sqlite_url)
    copy = vfs.connect(tmp_path / "copy.db", user="dana")
    ws.fs.pipe({"/a": b"1", "/user/a": b"1"}), admin.migrate(copy.store)
    ws.fs.pipe({"/a": b"2", "/user/a": b"2"})

    def meanwhile(done, total):
        if copy.fs.cat("/user/a") == b"1":
            copy.fs.pipe("/user/a", b"theirs")
            if is_purged:
                admin.purge("default", user="dana")

    with pytest.raises(errors.ConflictError, match="diverged"):
        admin.migrate(copy.store, progress=meanwhile)
    assert copy.fs.cat("/user/a") == b"theirs"


def test_a_user_who_is_purged_during_a_migration_is_not_copied(sqlite_url, tmp_path):
    admin, copy = vfs.admin(sqlite_url), vfs.connect(tmp_path / "copy.db", user="dana")
    vfs.connect(sqlite_url).fs.pipe("/a", b"1")
    vfs.connect(sqlite_url, user="dana").fs.pipe("/user/a", b"private")
    purge = functools.cache(lambda: admin.purge("default", user="dana"))
    assert admin.migrate(copy.store, progress=lambda *_: purge()).spaces == 1
    assert copy.fs.find("/") == ["/a"]


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        ("DELETE FROM {commits} WHERE version = 2", "commits after 1 are missing"),
        ("DELETE FROM {entries} WHERE path LIKE '#pending%'", "is missing"),
        ("UPDATE {entries} SET version = 2 WHERE path = '/a'", "does not match"),
    ],
)
def test_verify_notices_that_the_newest_data_is_lost(sqlite_url, harm, said):
    ws = vfs.connect(sqlite_url)
    ws.fs.pipe("/a", b"1"), Toolkit(ws).call("write", path="/b", content="2")
    ws.store._database.query(harm)
    assert said in " ".join(damage.problem for damage in vfs.admin(ws.store).verify())


@pytest.mark.parametrize("call", ["spaces", "list"])
def test_verify_takes_an_outage_neither_for_health_nor_for_damage(sqlite_url, monkeypatch, call):
    admin = vfs.admin(sqlite_url)
    vfs.connect(admin.store).fs.pipe("/a", b"1")
    monkeypatch.setattr(admin.store, call, Mock(side_effect=errors.StoreUnavailableError("Down.")))
    with pytest.raises(errors.StoreUnavailableError):
        admin.verify()


def test_a_migration_that_erasures_keep_overtaking_says_so(sqlite_url, tmp_path, monkeypatch):
    def overtaken(*arguments, **options):
        ingest(*arguments, **options)
        ws.fs.pipe("/a", b"sk-123"), ws.redact("/", "sk-123")

    ws, target = vfs.connect(sqlite_url), vfs.connect(tmp_path / "copy.db").store
    ws.fs.pipe("/a", b"1")
    ingest = target.ingest
    monkeypatch.setattr(migration, "_TRIES", 2)
    monkeypatch.setattr(target, "ingest", overtaken)
    with pytest.raises(errors.ConflictError, match="keeps being erased"):
        vfs.admin(sqlite_url).migrate(target)


def test_a_backup_follows_a_purge_that_a_write_overtook(any_url, tmp_path, monkeypatch):
    ws, backup = vfs.connect(any_url, user="dana"), vfs.admin(tmp_path / "backup.db").store
    admin, purge = vfs.admin(ws.store), ws.store.purge
    ws.fs.pipe({"/a": b"kept", "/user/b": b"early"})

    def overtaken(space, at):
        if space.scope == "user":
            ws.fs.pipe_file("/user/b", b"late")
            admin.migrate(backup)
        purge(space, at)

    monkeypatch.setattr(ws.store, "purge", overtaken)
    admin.purge("default", user="dana")
    assert admin.migrate(backup).purged == 1
    assert not vfs.connect(backup, user="dana").fs.exists("/user/b")
