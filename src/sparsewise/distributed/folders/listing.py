"""Which files in a folder hold its table now. Lakehouses and reruns leave dead ones beside them."""

import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import dataset, parquet

from sparsewise.data.names import counted, listed

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

Keys = dict[str, str | None]


class Listing(NamedTuple):
    files: list[tuple[Path, Keys]]  # in order, each with the columns that its folders name
    schema: pa.Schema | None  # of a table that declares one
    notes: list[str]


def list_table(folder: Path) -> Listing:
    folder = folder.resolve()
    root = folder  # of the table, if this is one of its partitions
    while "=" in root.name:
        root = root.parent
    if (root / "_delta_log").is_dir():
        files, schema = _of_delta(root)
        listing = Listing([file for file in files if file[0].is_relative_to(folder)], schema, [])
    else:
        found = dataset.dataset(folder, schema=pa.schema([]), format="parquet").files
        paths = list(map(Path, found))
        notes = list[str]()
        places = {root, *(parent for path in paths for parent in path.parents)}
        for place in sorted(place for place in places if place.is_relative_to(root)):
            _refuse_lakehouses(place, folder)
            if (place / "_metadata").is_file():
                paths = _without_stale(paths, place, folder, notes)
        listing = Listing([(path, _keys(path.relative_to(root))) for path in paths], None, notes)
    listing.files.sort(key=lambda file: _in_counting_order(file[0]))
    return listing


def _in_counting_order(path: Path) -> list[int | str]:
    """part.2 comes before part.10, as in Dask."""
    return [int(text) if k % 2 else text for k, text in enumerate(re.split(r"(\d+)", str(path)))]


def _keys(path: Path) -> Keys:
    """As they are written, so that `store=002` means the same in every folder."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if text == NO_VALUE else unquote(text) for key, text in pairs}


def _of_delta(root: Path) -> tuple[list[tuple[Path, Keys]], pa.Schema]:
    if find_spec("deltalake") is None:
        raise ValueError(
            f"{root.name} is a Delta Lake table, and its log says which files count. Install "
            "sparsewise with its extra: '.[delta]'."
        )
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(root)
        live = table.to_pyarrow_dataset()  # which refuses what the files alone would misstate
    except DeltaError as error:
        raise ValueError(
            f"The Delta Lake table {root.name} cannot be read from its files, as one with deletion "
            f"vectors or renamed columns cannot ({str(error).split(' Read the')[0].strip('.')}). "
            "Write a copy of it as plain Parquet."
        ) from None
    names = table.metadata().partition_columns
    files = []
    for file in live.get_fragments():
        values = dataset.get_partition_keys(file.partition_expression)
        keys = {n: None if values.get(n) is None else str(values[n]) for n in names}
        files.append((root / file.path, keys))
    return files, live.schema


def _refuse_lakehouses(place: Path, folder: Path) -> None:
    if (place / "_delta_log").is_dir():
        raise ValueError(f"{folder.name} holds the Delta Lake table {place}. Give that folder.")
    top = place.parent if place.name == "data" else place
    iceberg = any((top / "metadata").glob("*.metadata.json*"))
    if iceberg or (place / ".hoodie").is_dir():
        raise ValueError(
            f"{top.name} is an {'Iceberg' if iceberg else 'Apache Hudi'} table, whose files hold "
            "rows that were since deleted or replaced. Write its current rows as plain Parquet or "
            "as a Delta Lake table, and give that folder."
        )


def _without_stale(paths: list[Path], place: Path, folder: Path, notes: list[str]) -> list[Path]:
    """`_metadata` lists the row groups that its writer wrote."""
    index = place / "_metadata"
    summary = parquet.read_metadata(index)
    sizes = Counter[Path]()
    for group in map(summary.row_group, range(summary.num_row_groups)):
        sizes[place / group.column(0).file_path] += group.num_rows
    if not sizes or place in sizes:  # it has only the schema, or names no files
        return paths
    found = {p: parquet.read_metadata(p).num_rows for p in paths if p.is_relative_to(place)}
    stale = {path for path, count in found.items() if count and path not in sizes}
    changed = [p for p in sizes if p.is_relative_to(folder) and found.get(p) != sizes[p]]
    changed += sorted(path for path in stale if path.stat().st_mtime > index.stat().st_mtime)
    if changed:
        raise ValueError(
            f"_metadata in {place.name} does not describe {changed[0].name} as it is now, so which "
            "files make up the table is in doubt. Delete _metadata if all of them do, or else "
            "write the table again to an empty folder."
        )
    if stale:
        names = listed(sorted(path.name for path in stale))
        notes.append(
            f"Left out {counted(len(stale), 'file')} that _metadata does not list: {names}."
        )
    return [path for path in paths if path not in stale]
