"""Tenants are apart."""

import itertools
import uuid

import pytest

import vfs
from vfs.testing._base import Connect, Fixtures, agent, files, filler, grep

_LOOKALIKES = [
    *("desk-1", "desk_1", "desk%", "Desk-1", "desk-1 ", "desk-1/", "../desk-1"),
    *("a.b@example.com", "a-b@example.com", "\u00e9", "e\u0301", "台北", "None", "a\nb"),
]


class TenantTests(Fixtures):
    @pytest.mark.parametrize(
        ("role", "path"), [("org", "/a"), ("agent", "/a"), ("user", "/user/a")]
    )
    def test_ids_that_look_alike_are_not(self, connect: Connect, role: str, path: str) -> None:
        for name in _LOOKALIKES:
            connect(**{role: name}).fs.pipe(path, name.encode())
        for name in _LOOKALIKES:
            assert files(connect(**{role: name})) == {path: name.encode()}

    def test_ids_never_run_together(self, connect: Connect) -> None:
        for joint in ("", "/", ":", "\x1f"):
            connect(org=f"a{joint}b", agent="c").fs.pipe("/a", b"x")
            assert files(connect(org="a", agent=f"b{joint}c")) == {}

    def test_numbers_and_uuids_are_their_text(self, connect: Connect) -> None:
        connect(org=7, user=uuid.UUID(int=1)).fs.pipe("/user/a", b"x")
        assert files(connect(org="7", user=str(uuid.UUID(int=1)))) == {"/user/a": b"x"}

    def test_each_mount_has_its_own_owner(self, ws: vfs.Workspace, connect: Connect) -> None:
        everywhere = ["/a", "/conversations/a", "/org/a", "/user/a"]
        ws.fs.pipe({**filler(), **dict.fromkeys(everywhere, b"kiwi")})
        for other, visible in (
            (ws, everywhere),
            (connect(user="lee"), ["/a", "/org/a"]),
            (connect(user=None), ["/a", "/org/a"]),
            (connect(agent="mail"), ["/org/a", "/user/a"]),
            (connect(org="rival"), []),
        ):
            assert grep(other, "kiwi") == visible
            assert [entry.path for entry in agent(other).glob("a", "/")] == visible
            assert sorted(v.path for v in other.history() if "filler" not in v.path) == visible

    def test_scratch_is_apart_for_ids_that_look_alike(self, connect: Connect) -> None:
        pairs = list(itertools.product(("dana", None), ("c", "c/", "c/d", "..", "c" * 200)))
        for number, (user, conversation) in enumerate(pairs):
            agent(connect(user=user), conversation).write(f"/scratch/{number}", "x", None)
        for number, (user, conversation) in enumerate(pairs):
            listed = agent(connect(user=user), conversation).ls("/scratch")
            assert [entry.path for entry in listed] == [f"/scratch/{number}"]

    def test_reasons_in_a_shared_space_stay_with_their_user(self, connect: Connect) -> None:
        agent(connect(user="dana"), "c-9").write("/a", "x", "Dana is moving house")
        details = {
            user: [(v.reason, v.conversation) for v in connect(user=user).history("/a")]
            for user in ("dana", "lee", None)
        }
        assert details["dana"] == details[None] == [("Dana is moving house", "c-9")]
        assert details["lee"] == [(None, None)]

    def test_a_space_for_all_orgs_names_no_one_of_another(self, connect: Connect) -> None:
        mounts = {"/library": vfs.Mount(vfs.Space.shared("library"))}
        connect(mounts=mounts).fs.pipe("/library/a", b"x", reason="For the merger")
        rival = connect(org="rival", user=None, mounts=mounts)
        assert rival.fs.cat("/library/a") == b"x"
        assert "dana" not in repr(rival.history("/library/a"))
        assert "dana" not in repr(rival.fs.info("/library/a"))
        assert "merger" not in repr(rival.blame("/library/a"))
