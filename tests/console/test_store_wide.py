import json

import pytest


def test_sql(cli, any_url, monkeypatch):
    monkeypatch.setenv("VFS_STORE", any_url)
    cli("write", "a", '=HYPERLINK("x")')
    query = "SELECT path, text, -size AS n, sum(size) AS total FROM vfs_files GROUP BY 1, 2, 3"
    assert cli("sql", query).out == '/a\t=HYPERLINK("x")\t-15\t15\n'
    assert json.loads(cli("sql", query, "--json").out)[0]["total"] == 15
    assert (
        cli("sql", query, "--csv").out == 'path,text,n,total\r\n/a,"\'=HYPERLINK(""x"")",-15,15\r\n'
    )
    assert "nothing" in cli("sql", "SELECT * FROM nothing", code=1).err


def test_migrate_verify_and_status(cli, sqlite_url, terminal):
    cli("write", "a", "1"), cli("write", "a", "2"), cli("--org", "other", "write", "b", "3")
    assert "100%" in terminal("migrate", sqlite_url, "first.db")
    assert cli("migrate", sqlite_url, "copy.db", "--org", "other").out.startswith(
        "Copied 1 commit "
    )
    assert cli("--store", "copy.db", "verify").out == "No damage found.\n"
    status = json.loads(cli("status", "--json").out)
    assert (status["format"], [org["commits"] for org in status["orgs"]]) == (1, [2, 1])


@pytest.mark.parametrize("command", ["write a kiwi", "grep kiwi", "redact / kiwi --yes"])
def test_logs_hold_no_content(cli, caplog, command):
    caplog.set_level("DEBUG")
    cli("write", "b", "kiwi"), cli(*command.split())
    assert "Version 1" in caplog.text and "kiwi" not in caplog.text
