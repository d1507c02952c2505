import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenewise.spreadsheet import csv_header, csv_row


def read(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(
    "cell", ["=1+1", "+1", "-a.jpg", "@SUM(A1)", " =1", "\ufeff=1", "\uff1d1", "\tx", "\rx"]
)
def test_a_cell_that_a_spreadsheet_would_run_is_led_by_an_apostrophe(cell):
    assert read(csv_row([cell, "a = b"])) == [[f"'{cell}", "a = b"]]


@given(st.lists(st.text().map("x{}".format), min_size=1))
def test_any_other_text_is_read_back_as_it_was(cells):
    assert read((csv_header(cells) + csv_row(cells)).encode().decode("utf-8-sig")) == [cells, cells]
