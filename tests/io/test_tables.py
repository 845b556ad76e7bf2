import csv
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordant.errors import InputError
from affordant.io.tables import read_table, write_table

cells = st.text('ab é剪,;"\t|', min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(cells, cells), max_size=4),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_spreadsheets_habits_change_nothing(tmp_path_factory, rows, delimiter, ending, encoding):
    text = StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
    writer.writerows([["A title"], [], ["Object ", "CANNOT", ""], ["", ""], *rows, []])
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    assert read_table(path, "object", "cannot") == [{"object": a, "cannot": b} for a, b in rows]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x,y\n1,2", "columns a, b"), ("a,b\n1,2,3", "line 2: more cells"), ("a,b,A", "two columns are called a")],
)
def test_a_wrong_table_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.csv", "a", "b")


def test_a_repeated_column_hides_nothing(tmp_path):
    (tmp_path / "t.csv").write_text("a,note,note\n1,2,3")
    assert read_table(tmp_path / "t.csv", "a") == [{"a": "1", "note": "2", "note 2": "3"}]


def test_labels_are_not_written_as_formulas(tmp_path):
    write_table(tmp_path / "t.csv", ["name", "value"], [["=1+1", -2.5]])
    assert read_table(tmp_path / "t.csv", "name") == [{"name": "'=1+1", "value": "-2.5"}]
