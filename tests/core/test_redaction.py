import asyncio
import secrets
from datetime import timedelta

import pytest

import vfs
from vfs._files import records
from vfs._files.session import Session
from vfs.agent_tools import Toolkit
from vfs.backends import SqlStore
from vfs.backends._sql import trigrams
from vfs.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from vfs.formats._secrets import likely_secrets, mask
from vfs.store import Erasure
from vfs.testing._base import contents, filler, grep

KEY = "sk-live-4711"


@pytest.fixture
def ws(any_url):
    return vfs.connect(any_url, org="acme", agent="notes", user="dana")


def propose(ws, tool, **arguments):
    Toolkit(ws, "c-1").call(tool, reason="Asked to", **arguments)
    return ws.review.pending()[-1]


def before_each_files_pass(ws, monkeypatch, act):
    redact = ws.store.redact

    def acting_first(*arguments):
        act()
        return redact(*arguments)

    monkeypatch.setattr(ws.store, "redact", acting_first)


def test_a_proposal_that_lands_between_the_two_passes_is_erased(ws, monkeypatch):
    ws.fs.pipe("/notes/a.md", KEY.encode())
    late = iter([lambda: propose(ws, "write", path="/notes/b.md", content=KEY)])
    before_each_files_pass(ws, monkeypatch, lambda: next(late, lambda: None)())

    assert ws.redact("/notes", KEY) == ["/notes/a.md", "/notes/b.md"]
    ws.review.approve(ws.review.pending()[0].id)
    assert ws.fs.cat("/notes/b.md") == b"(redacted)"


def test_a_text_that_keeps_coming_back_is_an_error(ws, monkeypatch):
    ws.fs.pipe("/notes/a.md", KEY.encode())
    before_each_files_pass(ws, monkeypatch, lambda: ws.fs.pipe("/notes/a.md", KEY.encode()))

    with pytest.raises(ConflictError, match="keeps writing"):
        ws.redact("/notes", KEY)


def test_erasing_from_a_proposal_alone_counts_as_an_erasure(ws):
    ws.fs.pipe("/notes/a.md", b"clean")
    propose(ws, "write", path="/notes/b.md", content=KEY)

    ws.redact("/notes", KEY)
    assert [space.erasures for space in ws.store.spaces() if space.space.scope == "agent"] == [1]


def test_bytes_that_only_look_like_the_text_are_not_reported(ws):
    ws.fs.pipe("/a.bin", b"\1\2" + KEY.encode("utf-16-le"))

    assert ws.redact("/", KEY) == []
    assert len(ws.history("/a.bin")) == 1


def everything_in(ws):
    """Return every name, reason, version and record that the store would hand to a migration."""
    store = ws.store
    pieces = [p for info in store.spaces() for p in store.export(info.space, 0, info.version)]
    assert not vfs.admin(store).verify()
    return repr(pieces)


LEGACY = [
    ("cp1252", "Café with {}, déjà vu à Genève.\r\n", "José Núñez"),
    ("cp1251", "Вчера мы говорили с {} о новом проекте.\n", "Иваном"),
    ("shift_jis", "昨日は{}さんと新しい計画について話しました。\n", "山田太郎"),
    ("gbk", "昨天我们和{}讨论了新的项目计划。\n", "张伟"),
    ("utf-16", "Café with {}.\n", "José Núñez"),
]


def test_it_reaches_each_encoding_and_changes_no_other_byte(ws):
    for encoding, note, name in LEGACY:
        path, saved = f"/{encoding}/a.md", note.format(name).encode(encoding)
        ws.fs.pipe(path, saved)
        ws.fs.pipe(path, saved + saved[-2:])

        assert ws.redact(f"/{encoding}", name) == [path]
        clean = note.format("(redacted)").encode(encoding)
        assert contents(ws, path) == [clean, *[clean + saved[-2:]] * 2]


def test_it_reaches_legacy_text_in_appended_pieces_and_proposals(ws):
    for piece in ("José Núñez, ".encode(), b"caf\xe9 Jos\xe9 ", b"N\xfa\xf1ez \x81."):
        ws.fs.pipe("/a.md", piece, mode="append")
    ws.fs.pipe("/b.md", "Met José Núñez.\n".encode("cp1252"))
    propose(ws, "delete", path="/b.md")

    assert ws.redact("/", "José Núñez") == ["/a.md", "/b.md"]
    assert contents(ws, "/a.md")[:3] == [
        b"(redacted), ",
        b"(redacted), caf\xe9 ",
        b"(redacted), caf\xe9 (redacted) \x81.",
    ]
    ws.review.approve(ws.review.pending()[0].id)
    assert "Jos" not in everything_in(ws)


@pytest.mark.parametrize("may_rebuild", [True, False])
def test_grep_finds_legacy_text_that_an_older_release_indexed(ws, monkeypatch, may_rebuild):
    ws.fs.pipe({**filler(), "/a.md": "Café with José Núñez in der Straße.\n".encode("cp1252")})
    with monkeypatch.context() as older:
        older.setattr(trigrams, "searchable_text", lambda content: content.decode(errors="replace"))
        older.setattr(trigrams, "new_segment_id", lambda: secrets.randbits(46))
        assert grep(ws, "number 149") == ["/filler/0149.md"]
    if not may_rebuild:
        monkeypatch.setattr(
            "vfs.backends._sql.grep_index.GrepIndex._try_to_catch_up", lambda *_: None
        )

    assert grep(ws, "Núñez") == grep(ws, "Straße") == ["/a.md"]
    if may_rebuild:
        space = ws.store.spaces()[0].space
        assert ws.store.candidates(space, "/", [["no such words"]]) == []


def test_other_spellings_are_reported_and_can_be_erased(ws, caplog):
    ws.fs.pipe("/user/a.md", b"Diabetes")
    ws.fs.pipe("/user/a.md", b"diabetes")
    ws.fs.pipe("/user/b.md", b"clean", reason="About DIABETES")
    ws.fs.pipe({"/user/DiaBetes.md": b"named", "/user/clean.md": b"clean"})
    propose(ws, "write", path="/user/c.md", content="diaBETES")

    erased = ws.redact("/user", "diabetes")
    assert erased == ["/user/a.md"]
    assert erased.other_spellings == [f"/user/{n}.md" for n in ("DiaBetes", "a", "b", "c")]
    assert "Other spellings" in caplog.text

    assert ws.redact("/user", "diabetes", ignore_case=True).other_spellings == []
    assert "diabetes" not in everything_in(ws).lower()


def test_ignoring_case_never_erases_its_own_mark(ws):
    ws.fs.pipe({"/a.md": "Ted, TED, ted and ÉLODIE".encode(), "/Ted.md": b""})

    ws.redact("/", "élodie", ignore_case=True)
    ws.redact("/", "Ted", ignore_case=True)
    assert ws.fs.cat("/a.md").decode().startswith("█, █, █ and (redac")
    assert "LODIE" not in everything_in(ws)


@pytest.mark.parametrize(
    ("top", "renamed"),
    [("/", "/redacted-2/redacted-2.md"), ("/Bob/Bob.md", "/Bob/redacted-2.md")],
)
def test_a_proposal_follows_its_file_to_the_redacted_name(ws, top, renamed):
    ws.fs.pipe({"/Bob/Bob.md": b"Bob\n", "/key": KEY.encode()})
    ws.redact("/key", KEY)
    propose(ws, "append", path="/Bob/Bob.md", content="More\n")

    ws.redact(top, "Bob")
    ws.review.approve(ws.review.pending()[0].id)
    assert ws.fs.cat(renamed) == b"(redacted)\nMore\n"


def test_a_late_proposal_gets_the_same_name_as_its_file(ws, monkeypatch):
    ws.fs.pipe("/Bob.md", b"One\n")
    late = iter([lambda: propose(ws, "append", path="/Bob.md", content="Two\n")])
    before_each_files_pass(ws, monkeypatch, lambda: next(late, lambda: None)())

    ws.redact("/", "Bob")
    ws.review.approve(ws.review.pending()[0].id)
    assert ws.fs.cat("/redacted-1.md") == b"One\nTwo\n"


def test_a_redacted_name_never_takes_that_of_another_file(ws):
    ws.fs.pipe({"/Bob.md": b"one", "/redacted-1.md": b"two"})

    assert ws.redact("/", "Bob") == ["/redacted-2.md"]


def test_erasing_a_file_takes_its_names_reasons_proposals_and_index(ws):
    ws.fs.pipe({"/private-1.md": b"private two\n", "/kept.md": b"kept\n"})
    ws.fs.mv("/private-1.md", "/user/private-3.md")
    ws.fs.pipe("/user/private-3.md", b"private four\n", mode="append", reason="private five")
    ws.review.reject(propose(ws, "delete", path="/user/private-3.md").id)
    ws.fs.mv("/user/private-3.md", "/user/private-6.md")
    propose(ws, "append", path="/user/private-6.md", content="private seven\n")
    ws.reindex()

    names = asyncio.run(ws.aio.erase("/user/private-6.md"))
    assert names == ["/private-1.md", "/user/private-3.md", "/user/private-6.md"]
    assert "private" not in everything_in(ws)
    assert not any(ws.store.derived_keys(info.space, "search/") for info in ws.store.spaces())
    assert ws.search("private") == ws.review.pending() == []
    assert contents(ws, "/kept.md") == [b"kept\n"]


def test_erasing_a_file_spares_others_that_had_its_names(ws):
    ws.fs.pipe("/b.md", b"moved on")
    ws.fs.mv("/b.md", "/c.md")
    ws.fs.pipe("/a.md", b"private")
    ws.fs.mv("/a.md", "/b.md")
    ws.fs.pipe("/a.md", b"newcomer\n")
    ws.fs.rm("/b.md", reason="private")
    propose(ws, "append", path="/a.md", content="more\n")

    ws.erase("/b.md")
    assert "private" not in everything_in(ws)
    assert set(contents(ws, "/c.md")) == {b"moved on"}
    ws.review.approve(ws.review.pending()[0].id)
    assert ws.fs.cat("/a.md") == b"newcomer\nmore\n"


def test_erase_takes_only_a_file(ws):
    ws.fs.pipe({"/notes/a.md": b"a", "/conversations/b": b"b"})
    ws.fs.mv("/notes/a.md", "/notes/b.md")
    for path, error in (("/notes", InvalidInputError), ("/notes/a.md", NotFoundError)):
        with pytest.raises(error):
            ws.erase(path)
    for path in ("/", "/user", "/nothing"):
        with pytest.raises((InvalidInputError, NotFoundError)):
            ws.erase(path)
    assert contents(ws, "/notes/b.md") == [b"a", b"a"]
    assert ws.erase("/conversations/b") == ["/conversations/b"]


def test_a_store_that_erases_only_texts_says_what_it_left(sqlite_url):
    class TextsOnly(SqlStore):
        def redact(self, space, reaches, erasure, author, at):
            return super().redact(space, reaches, Erasure(erasure.text), author, at)

    ws = vfs.connect(TextsOnly(sqlite_url))
    ws.fs.pipe("/a.md", b"Diabetes, type 2")

    assert ws.redact("/", "diabetes", ignore_case=True) == ["/a.md"]
    with pytest.raises(StoreError, match="history keeps the content"):
        ws.erase("/a.md")


BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
ROW = "MIIEowIBAAKCAQEA7b2Qk9xXxLw3Zr5Tn8Vd1Hs6Jf4Gy0Uc+Pm/Ke2Ri9Oa7Wq3B"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("", f"{BEGIN}\n" + f"{ROW}\n" * 9 + f"ab==\n{END}", "\nThanks"),
        ("", f"{BEGIN}\n" + f"{ROW}\n" * 9 + "Qk9x2w==", "\n\nDana likes tea\nand walks"),
        ("", f"{BEGIN}\n" + f"{ROW}\n" * 9 + ROW, "\nNotes\nDana likes tea"),
        ("", f"{BEGIN}\nMIIEowIBAAKCAQEA7b2Q", f"\n\nIt should close with\n{END}"),
        ("", f"{BEGIN}\r\nProc-Type: 4,ENCRYPTED\r\n\r\nMIIEowIBAAKCAQEA7b2Q", "\r\nTea"),
        ('"', f"{BEGIN}\\nMIIEowIBAAKCAQEA7b2Q\\nab==\\n{END}", '\\n"'),
        ("> ", f"{BEGIN}\n> MIIEowIBAAKCAQEA7b2Q\n> ab==\n> {END}", "\n> Tea"),
        ("", f"{BEGIN} MIIEowIBAAKCAQEA7b2Q ab== {END}", " and tea"),
        ("password=", "k9Qz7Lm2pW", "。然后我们去喝茶"),
        ("(`token=", "k9Qz7Lm2pW", "`), then tea"),
        ("Password=", "k9Qz7Lm2pW", ";Server=db"),
        ("Her password: ", "k9Qz7Lm2pW!", ", she said"),
        ('password: "', "k9Qz7Lm2pW", " and no closing quote"),
        ("Bearer ", "k9Qz7Lm2pWk9Qz7Lm2pW", ". Then tea"),
        ("", "eyJhbGciOiJIUzI1.eyJzdWIiOiIx", ". Then tea"),
    ],
)
def test_a_secret_ends_where_the_prose_resumes(before, secret, after):
    assert likely_secrets(before + secret + after) == {len(before): secret}
    assert mask(before + secret + after) == f"{before}[secret]{after}"


def test_prose_about_a_key_is_no_secret():
    assert likely_secrets(f"It starts with {BEGIN}\nand it ends with {END}") == {}


@pytest.fixture
def local(sqlite_url):
    return vfs.connect(sqlite_url, org="acme", agent="notes", user="dana")


def test_a_blank_text_or_a_mistyped_path_is_an_error_and_erases_nothing(local):
    local.fs.write_text("/a.md", f"A {KEY}\n")
    for text in ("", " ", "\n", "a\0b", KEY.encode()):
        with pytest.raises(InvalidInputError, match="exact text"):
            local.redact("/", text)
    with pytest.raises(NotFoundError):
        local.redact("/typo.md", KEY)
    assert local.fs.read_text("/a.md") == f"A {KEY}\n"


def test_an_erasure_does_not_show_its_text_to_a_log():
    assert KEY not in repr(Erasure(KEY))


def test_it_reaches_the_fields_that_a_later_release_stored_with_a_proposal(local):
    propose(local, "write", path="/a.md", content="Harmless.\n")
    mount = local._settings.mounts.require("/")
    (record,) = records.load(mount, records.keys(mount, "#pending"))
    record.fields["quotes"] = [{"text": f"It is {KEY}", "line": 7}]
    record.fields["edits"][0]["about"] = KEY
    Session.of_space(mount).change(lambda draft: records.put(draft, mount, record))

    local.redact("/", KEY)
    (kept,) = records.load(mount, records.keys(mount, "#pending"))
    assert kept.fields["quotes"] == [{"text": "It is (redacted)", "line": 7}]
    assert KEY not in everything_in(local)


def test_a_proposed_move_keeps_the_name_that_lies_outside_the_redacted_folder(local):
    local.fs.write_text(f"/in/{KEY}.md", "Text.\n")
    local.fs.write_text(f"/out/{KEY}.md", "Other.\n")
    propose(local, "move", source=f"/out/{KEY}.md", destination="/in/b.md")
    local.redact("/in", KEY)
    local.review.pending()[0].approve()
    assert local.fs.read_text("/in/b.md") == "Other.\n"
    assert KEY not in str(local.fs.find("/")) and len(local.fs.find("/")) == 2


def test_another_spelling_is_found_in_a_file_whose_start_was_pruned(local):
    local.fs.write_text("/a.md", f"{KEY.upper()}\n")
    local.fs.pipe_file("/a.md", b"More.\n", "append")
    vfs.admin(local.store).gc(history=timedelta(0))
    local.redact("/", KEY, ignore_case=True)
    assert local.fs.read_text("/a.md") == "(redacted)\nMore.\n"
    assert KEY.upper() not in everything_in(local)


def test_an_agent_hears_the_verdict_on_a_proposal_that_a_redaction_replaced(local):
    propose(local, "write", path="/a.md", content=f"It is {KEY}\n")
    local.redact("/", KEY)
    assert "rejected" not in Toolkit(local, "c-1").call("ls").text
    local.review.pending()[0].reject("Not for memory")
    assert "Not for memory" in Toolkit(local, "c-1").call("ls").text


def test_erasing_from_a_space_that_is_already_gone_leaves_it_gone(local):
    store, space = local.store, vfs.Space.of_agent("acme", "gone")
    assert store.anonymise(space, "acme", "dana") == store.prune(space, 2**60) == 0
    store.purge(space, 1)
    assert store.describe(space) is None
