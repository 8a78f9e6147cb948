"""The time and memory of loading a large table, beside pyarrow's, each in a fresh process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.timing import duration, header, row

LONG, WIDE = (1_000_000, 50), (100, 50_000)
REPEATS = 3
# Linux's own counters, since getrusage would report the parent's peak.
PROGRAM = """
import re, sys, time
from pathlib import Path
from pyarrow import csv, parquet
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.preparation import read_table
from sparsewise.tables.table import Roles

def memory(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

file, before, wall, cpu = Path(sys.argv[1]), memory("VmRSS"), time.time(), time.process_time()
table = {call}
wall, cpu = time.time() - wall, time.process_time() - cpu
print(wall, cpu, memory("VmHWM") - before, memory("VmRSS") - before)
"""
OURS = "read_table(file, Roles(['y']), Reading())"
PARQUET = "parquet.read_table(file)"
WIDE_PARQUET = "parquet.ParquetFile(file).read()"  # read_table takes 10 GB for it
CSV = "csv.read_csv(file, csv.ReadOptions(block_size={}), csv.ParseOptions(delimiter={!r}))"


def numbers(rows: int, columns: int, gaps: float = 0.0) -> pa.Table:
    rng = np.random.default_rng(0)
    names = ["y", *(f"x{j}" for j in range(1, columns))]
    return pa.table(
        {n: pa.array(rng.normal(size=rows), mask=rng.random(rows) < gaps) for n in names}
    )


def with_text(table: pa.Table) -> pa.Table:
    rng = np.random.default_rng(1)
    for name, count in (("sex", 2), ("site", 30), ("postcode", 4000)):
        levels = pa.array([f"{name[0]}{k}x" for k in range(count)])
        table = table.append_column(name, levels.take(rng.integers(count, size=len(table))))
    return table


def files(folder: Path) -> Iterator[tuple[str, tuple[int, int], Path, str]]:
    """Each case's name, shape and file, and pyarrow's call for it."""
    binary, text, packed = folder / "a.parquet", folder / "a.csv", folder / "a.csv.gz"
    for name, shape, table in (
        ("numbers", LONG, numbers(*LONG)),
        ("1% gaps, 3 text columns", LONG, with_text(numbers(*LONG, gaps=0.01))),
        ("wide", WIDE, numbers(*WIDE)),
    ):
        parquet.write_table(table, binary)
        yield f"Parquet, {name}", shape, binary, WIDE_PARQUET if shape == WIDE else PARQUET
        csv.write_csv(table, text)
        yield f"CSV, {name}", shape, text, CSV.format(2**26 if shape == WIDE else 2**20, ",")
    shape = LONG[0] // 5, LONG[1]
    with pa.output_stream(packed) as stream:
        csv.write_csv(numbers(*shape), stream, csv.WriteOptions(delimiter=";"))
    yield "CSV, semicolons, gzip", shape, packed, CSV.format(2**20, ";")


def measure(call: str, file: Path) -> np.ndarray:
    """The least wall time, CPU time, peak memory and memory still held."""
    command = [sys.executable, "-c", PROGRAM.format(call=call), str(file)]
    runs = [subprocess.check_output(command).split() for _ in range(REPEATS)]
    return np.array(runs, float).min(axis=0)


def run(data: Path) -> None:
    header("File", "Shape", "Time", "pyarrow", "Ratio", "CPU ratio", "Peak / numbers", "Held after")
    with tempfile.TemporaryDirectory() as folder:
        for name, (rows, columns), file, call in files(Path(folder)):
            ours, theirs = measure(OURS, file), measure(call, file)
            ratios = *(ours[:2] / theirs[:2]), *(ours[2:] / (8 * rows * columns))
            times = duration(ours[0]), duration(theirs[0])
            row(name, f"{rows:,} × {columns:,}", *times, *(f"{ratio:.2f}" for ratio in ratios))
