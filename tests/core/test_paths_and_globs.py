import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vfs import errors
from vfs._base.globs import compile_glob
from vfs._base.paths import normalize


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("", "/"),
        ("a//b/./c/", "/a/b/c"),
        ("a\\b", "/a/b"),
        ("/a/../b", "/b"),
        ("/so..on/...", "/so..on/..."),
        ("/cafe\u0301", "/caf\u00e9"),
        ("/" + "x" * 1023, "/" + "x" * 1023),
        ("/d" * 64, "/d" * 64),
    ],
)
def test_normalize(raw, clean):
    assert normalize(raw) == clean


@pytest.mark.parametrize(
    "raw",
    ["..", "/a/../../b", "..\\b", "a\0", "a\nb", "\x1b[2J", "\ud800", b"/a", None, "台" * 342],
)
def test_refused_paths(raw):
    with pytest.raises(errors.InvalidInputError):
        normalize(raw)


FILES = ["/top.md", "/d/in.md", "/d/.dot/x.txt", "/d/e/in.py", "/{x}", "/a+b (1).md", "/[", "/d.md"]


@pytest.mark.parametrize(
    ("pattern", "base", "matched"),
    [
        ("*.md", "/", "/top.md|/d/in.md|/a+b (1).md|/d.md"),
        ("/*.md", "/d", "/top.md|/a+b (1).md|/d.md"),
        ("./in.*", "/d", "/d/in.md"),
        ("in.{md,py}", "/d", "/d/in.md|/d/e/in.py"),
        ("{d/{e,f},q}/*", "/", "/d/e/in.py"),
        ("**/x.txt", "/", "/d/.dot/x.txt"),
        ("d/**/in.md", "/", "/d/in.md"),
        ("d/**", "/", "/d/in.md|/d/.dot/x.txt|/d/e/in.py"),
        ("d/e/", "/", "/d/e/in.py"),
        ("d\\*\\*.py", "/", "/d/e/in.py"),
        ("d?in.md", "/", ""),
        ("d[!a]in.md", "/", ""),
        ("[s-u]op.md", "/", "/top.md"),
        ("[z-a]op.md", "/", ""),
        ("{x}", "/", "/{x}"),
        ("a+b (1).md", "/", "/a+b (1).md"),
        ("[", "/", "/["),
        ("TOP.md", "/", ""),
    ],
)
def test_globs(pattern, base, matched):
    glob = compile_glob(pattern, base)
    found = [path for path in FILES if glob.matches(path)]
    assert "|".join(found) == matched
    assert all(glob.literal in path and path.startswith(glob.folder) for path in found)
    assert all(glob.name in ("", path.rpartition("/")[2]) for path in found)


def test_a_folder_name_is_not_a_pattern():
    assert compile_glob("*.md", "/v[1]").matches("/v[1]/a.md")


@settings(derandomize=True, max_examples=400, database=None)
@given(st.lists(st.sampled_from([*"ab*?", "[ab]", "[!a]"]), min_size=1), st.text("ab", min_size=1))
def test_a_segment_matches_as_in_fnmatch(tokens, name):
    pattern = "".join(tokens)
    assert compile_glob(pattern).matches(f"/{name}") == fnmatch.fnmatchcase(name, pattern)


def test_no_glob_hangs():
    assert not compile_glob("*a" * 200 + "b").matches("/" + "a" * 1000)
    assert not compile_glob("**/a/" * 30 + "b").matches("/a" * 64)
    with pytest.raises(errors.LimitError):
        compile_glob("{a,b}" * 40)
