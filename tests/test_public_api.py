"""Programs written against a release keep working, so a line may be added but never changed."""

from tests import public_api

PINNED = public_api.PINNED.read_text().splitlines()


def test_the_public_surface_is_as_pinned():
    now = public_api.lines()
    assert sorted(set(PINNED) - set(now)) == [], "Programs rely on these. Put them back."
    assert sorted(set(now) - set(PINNED)) == [], (
        "These would be promised for good. Make them private, or run `python -m tests.public_api`."
    )


def test_all_that_the_first_release_pinned_is_still_pinned(release):
    """So rewriting the pin cannot hide a removal."""
    promised = set()
    for line in release.read("tests/public_api.txt").splitlines():
        start, _, choices = line.rpartition(" ")  # It gave an option's choices on one line.
        promised |= {f"{start} {one}" for one in choices.split("|")} if line[0] == "$" else {line}
    assert sorted(promised - set(PINNED)) == [], "Programs rely on these. Put them back."


def test_each_store_has_the_pinned_views(any_url):
    assert list(public_api.view_columns(any_url)) == [x for x in PINNED if x.startswith("view ")]
