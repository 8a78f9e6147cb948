"""Arrow's rows and their line numbers, against the standard library's."""

import csv
from io import StringIO

import numpy as np
import pytest

from sparsewise.tables.reading.splitting import split_rows, without_spaces_before_quotes
from tests.io.tables import read, saved

CELLS = ["1", "", "é", '5"', '"a,b"', '"a§b"', '""', '"a""b"', '"a\nb"', '"\r\n\r"', ' "a,b"']


@pytest.mark.parametrize("separator", [",", "\t", "^", "§"])
def test_ragged_and_quoted_rows_are_split_as_by_the_csv_module(separator):
    rng = np.random.default_rng(0)
    for _ in range(100):
        end = str(rng.choice(["\n", "\r\n", "\r"]))
        lines = [separator.join(rng.choice(CELLS, rng.integers(5))) for _ in range(6)]
        text = end.join(lines) + end * int(rng.integers(3))
        reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        expected, line = {}, 3
        for cells in reader:
            if any(cells):
                expected[line] = cells
            line = reader.line_num + 3
        body = without_spaces_before_quotes(text.encode(), separator)
        grid = split_rows(body, separator, usual_width=3, first_line=3)
        grid = grid[grid.holds_text()]
        assert {place: grid.cells(i) for i, place in enumerate(grid.places)} == expected, text


@pytest.mark.parametrize("cell", ['"4', '"4"5', '"4""', ' "4'])
def test_a_stray_quote_swallows_no_rows(tmp_path, cell):
    text = f'a,b,y\n1,"two\nlines",2\n3,{cell},5\n6,"x",7\n'
    with pytest.raises(ValueError, match="Line 4 is not valid CSV"):
        read(saved(tmp_path, text))
