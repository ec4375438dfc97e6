import json

import vfs


def test_context_and_prompts(cli, tmp_path):
    cli("write", "/AGENTS.md", "Be brief.")
    assert cli("context").out.startswith("# Your memory\n")
    assert (
        cli("context", "--costs").out == "18\t/AGENTS.md\n44 of 8,000 tokens; 0 files left out.\n"
    )
    assert json.loads(cli("context", "--json", "--budget", 500).out)["costs"] == {"/AGENTS.md": 18}
    cli("prompts", "own")
    (tmp_path / "own/memory.md").write_text("Mine")
    assert "Kept own/memory.md" in cli("prompts", "own").out
    assert cli("context", "--prompt", "--prompts", "own").out.startswith("Mine\n\n# Your memory")


def test_conversations(cli, sqlite_url):
    cli("write", "/AGENTS.md", "Be brief.")
    vfs.connect(sqlite_url).conversations.append("c", "user", "Hello\nuser", name="Dana")
    cli("context", "--conversation", "c")
    assert cli("conversations").out.split("\t")[1] == "c"
    assert " user Dana\n    Hello\n    user\n" in cli("conversations", "c").out
    assert cli("conversations", "c", "--seen").out.endswith("\tcontext\t1\t/AGENTS.md\n")
    assert "Nothing is recorded" in cli("conversations", "d", code=1).err
    assert "--yes" in cli("gc", "--conversations", "0s", code=1).err
    assert "1 conversation." in cli("gc", "--conversations", "0s", "--yes").out
    assert json.loads(cli("conversations", "--json").out) == []


def test_tokens(cli):
    created = cli("--user", "dana", "token", "create", "laptop")
    assert "only for the user dana" in created.err
    secret = created.out.strip()
    listed = cli("token", "list").out
    assert listed.split("\t")[1:6] == ["laptop", "agent", "default", "default", "dana"]
    assert secret.startswith("vfs_") and secret not in listed
    cli("token", "revoke", listed.split("\t")[0])
    assert "no token" in cli("token", "revoke", listed.split("\t")[0], code=1).err


def test_search_and_reindex(cli):
    cli("write", "/a.md", "The walrus sleeps.")
    assert cli("search", "sleeping walruses").out.endswith(
        "words #1: sleeping, walruses)\n    The walrus sleeps.\n"
    )
    assert json.loads(cli("search", "walrus", "--json").out)[0]["line"] == 1
    assert "Nothing matches" in cli("search", "narwhal", code=1).err
    assert cli("reindex").out == "Indexed 1 passage of 1 file; embedded 0.\n"
