"""`--feature-groups`: a file or a dict that says which columns enter the model together."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparsewise.data.names import counted, key, listed
from sparsewise.tables.matching import positions
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.delimited import as_text
from sparsewise.tables.reading.files import read_bytes, read_file
from sparsewise.tables.reading.options import as_texts

Pairs = list[tuple[str, str]]  # a column, and its group

GROUP_NAME = re.compile(r"(?i)group|pathway")
FORMS = "a table of two columns, with a column's name and its group in each row, or a .gmt file"


def column_groups(given: Any, names: list[str], notes: list[str]) -> dict[str, str]:
    """The group of each of `names` that has one."""
    if isinstance(given, Mapping):
        pairs = [
            (name, str(group)) for group, members in given.items() for name in as_texts(members)
        ]
    elif isinstance(given, str | os.PathLike):
        pairs = _read_pairs(Path(given).expanduser(), names)
    else:
        raise ValueError(f"--feature-groups takes a dict from group to columns, or {FORMS}.")
    members = list(dict.fromkeys(name for name, _ in pairs))
    found, groups = positions(names, members), dict[str, str]()
    if not found:
        raise ValueError(
            f"--feature-groups names none of the table's variables, such as {listed(names, 3)}. "
            f"Give {FORMS}."
        )
    for member, group in pairs:
        if member in found and groups.setdefault(name := names[found[member]], group) != group:
            raise ValueError(
                f"--feature-groups has {name!r} in both {groups[name]!r} and {group!r}. Groups "
                "cannot overlap: keep it in one, or give each group a copy of the column."
            )
    notes.append(
        f"--feature-groups puts {counted(len(groups), 'column')} in "
        f"{counted(len(set(groups.values())), 'group')}, and {len(names) - len(groups)} in none."
    )
    if lacking := [member for member in members if member not in found]:
        notes.append(f"--feature-groups also names {listed(lacking)}, which are no variables here.")
    return groups


def _read_pairs(file: Path, names: list[str]) -> Pairs:
    if not file.is_file():
        raise ValueError(f"--feature-groups {file} is no file; check its name.")
    if ".gmt" in map(str.lower, file.suffixes):  # a set's name, a description, and its members
        lines = (line.split("\t") for line in (as_text(read_bytes(file), None) or "").splitlines())
        return [(name.strip(), line[0]) for line in lines for name in line[2:] if name.strip()]
    cells = read_file(file, (), Reading())
    # The first row may or may not be a header, and the names may stand on either side.
    known, sides = set(map(key, names)), []
    if isinstance(cells, Cells):
        sides = [[name, *cells.column(j)] for j, name in enumerate(cells.names)]
    sides = sorted((s for s in sides if any(s[1:])), key=lambda s: -len(known & set(map(key, s))))
    if len(sides) > 2:
        sides[1:] = [side for side in sides[1:] if GROUP_NAME.search(side[0])]
    if len(sides) != 2:
        raise ValueError(
            f"--feature-groups must be {FORMS}. If {file.name} has more columns, head one 'group'."
        )
    members, groups = sides
    pairs = list(zip(members, groups, strict=True))[key(members[0]) not in known :]
    spellings: dict[str, str] = {}
    return [
        (name, spellings.setdefault(key(group), group)) for name, group in pairs if name and group
    ]
