"""Split columns that are parted by spaces, whether or not they are lined up."""

import csv
import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from sparsewise.data.names import key
from sparsewise.tables.reading.grid import Row
from sparsewise.tables.reading.header import ROWS_TO_FIND_HEADER
from sparsewise.tables.reading.margins import NOTE, is_rule

SPACE = " "
LINES_TO_TRY = 200  # below each line that may be the header
MOST_TRIES = 8
TWO_NUMBERS = re.compile(r"[-+]?[\d.,]+ +[-+]?(\d*[.,]\d+|\d\d?|\d{4,})( .*)?")


def spaced_rows(text: str, wanted: Collection[str]) -> list[Row]:
    """The rows from the likeliest header on, or none if spaces make no table."""
    numbered = enumerate(re.split("\r\n?|\n", text), start=1)
    lines = [(n, line.rstrip().expandtabs()) for n, line in numbered if line.strip()]
    keys = set(map(key, wanted))
    padded = [f" {key(line.replace(chr(34), ' '))} " for _, line in lines[:ROWS_TO_FIND_HEADER]]
    named = [sum(f" {name} " in line for name in keys) for line in padded]
    tries = [i for i, count in enumerate(named) if count == max(named)][:MOST_TRIES]

    def merit(start: int) -> tuple[bool, int, int]:
        header, *rows = _split(lines[start : start + LINES_TO_TRY])
        rows = [row for row in rows if row.filled > 1]
        fitting = sum(len(row.cells) - len(header.cells) in (0, 1) for row in rows)
        return (2 * fitting > len(rows), header.matches(keys), header.filled)

    if not tries:
        return []
    start = max(tries, key=merit)
    most_rows_fit, _, n_names = merit(start)
    return _split(lines[start:]) if most_rows_fit and n_names > 1 else []


def _split(lines: list[tuple[int, str]]) -> list[Row]:
    words = [next(csv.reader([line], delimiter=SPACE, skipinitialspace=True)) for _, line in lines]
    if words[0][:1] == ["#"] and len(words[0]) == len(words[:2][-1]) + 1:  # as NumPy writes names
        return _split([(lines[0][0], lines[0][1].replace("#", SPACE, 1)), *lines[1:]])
    end = _end_of_table(lines)
    body = [i for i in range(end) if not is_rule(words[i])]
    if len({len(words[i]) for i in body}) > 1:  # a gap, or a space within a name or a value
        cuts = _cuts([lines[i][1] for i in body])
        fixed = {i: [lines[i][1][a:b].strip() for a, b in pairwise(cuts)] for i in body}
        cells = {cell for row in fixed.values() for cell in row}
        if len(cuts) > 2 and not any('"' in c or TWO_NUMBERS.fullmatch(c) for c in cells):
            words = [fixed.get(i, row) for i, row in enumerate(words)]
    words[end:] = [[line.strip()] for _, line in lines[end:]]
    return [Row(SPACE, n, cells) for (n, _), cells in zip(lines, words, strict=True)]


def _end_of_table(lines: list[tuple[int, str]]) -> int:
    """Where notes begin, whose words would otherwise run across the columns."""
    for i in range(max(len(lines) - ROWS_TO_FIND_HEADER, 2), len(lines)):
        place, line = lines[i]
        apart = place > lines[i - 1][0] + 1
        if NOTE.match(line.strip()) or (apart and not re.search(r"\d(\s|$)", line)):
            return i
    return len(lines)


def _cuts(lines: list[str]) -> list[int]:
    """Where each column starts, and the last ends: at places that are blank in every line."""
    used = np.zeros((2, max(map(len, lines)) + 1), bool)  # by the header, and below it
    for i, line in enumerate(lines):
        used[min(i, 1), : len(line)] |= np.frombuffer(line.encode("utf-32-le"), np.uint32) > 32
    fields = np.flatnonzero(np.diff(used.any(axis=0), prepend=False)).reshape(-1, 2).tolist()
    cuts = {start for start, _ in fields}
    firsts = [line[slice(*fields[0])].strip() for line in lines[1:]]
    has_row_names = all(firsts) and len(set(firsts)) == len(firsts)  # which have no heading
    for k, (start, stop) in enumerate(fields):
        named = used[0, start:stop].any()
        filled = used[1, start:stop].any()
        if not (named and filled) and (k or named or not has_row_names):  # one word of several
            if k + 1 < len(fields) and fields[k + 1][0] == stop + 1:
                cuts.discard(stop + 1)
            elif k and fields[k - 1][1] == start - 1:
                cuts.discard(start)
    return [*sorted(cuts), used.shape[1]]
