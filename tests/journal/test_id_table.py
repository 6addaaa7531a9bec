from hypothesis import given
from hypothesis import strategies as st

from bernstein.journal.id_table import IdTable

NAMES = tuple("abcdefghijklmnop")
PIECES = st.builds(lambda start, end: NAMES[start:end], st.integers(0, 16), st.integers(0, 16))


@given(st.lists(st.lists(PIECES).map(lambda pieces: sum(pieces, ()))))
def test_any_lists_come_back_as_they_were(lists):
    writer = IdTable()
    stored = [writer.pack(names) for names in lists]
    assert list(map(IdTable(writer.ids).unpack, stored)) == lists
