import pytest

from tests import reference


@pytest.fixture(scope="module")
def tables():
    return reference.tables()


def test_the_generated_tables_are_current(tables):
    texts = {page.name: page.read_text() for page in reference.PAGES}
    stale = [name for name, text in texts.items() if reference.refreshed(text, tables) != text]
    assert not stale, "Run `python -m tests.reference`."


def test_each_table_stands_on_one_page(tables):
    shown = [name for page in reference.PAGES for name in reference.BLOCK.findall(page.read_text())]
    assert sorted(shown) == sorted(tables)
