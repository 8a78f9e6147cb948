"""This checkout beside the last release, in two processes that take turns at each job."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.release_jobs import jobs, write_tables
from benchmarks.timing import duration, header, row

RELEASE = os.environ.get("RELEASE", "d946510")
ROOT = Path(__file__).resolve().parents[1]
SECONDS, FEWEST_TURNS, MOST_TURNS = 4.0, 3, 40
LONG = 30.0  # seconds, beyond which a job is run only once


def released_source(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src"


def start(source: Path, tables: Path) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.release_jobs", tables],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(worker: subprocess.Popen, job: str) -> tuple[float, dict[str, float]]:
    print(job, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def compare(workers: list[subprocess.Popen], job: str) -> tuple[float, float, float]:
    """Each side's least time, and the largest difference in a result over the largest result."""
    (first, old), (second, new) = (ask(worker, job) for worker in workers)
    turns = [[first, second]]
    while min(turns[0]) < LONG and len(turns) < MOST_TURNS:
        turns.append([ask(worker, job)[0] for worker in workers])
        if len(turns) >= FEWEST_TURNS and sum(map(sum, turns[1:])) > SECONDS:
            break
    difference = max((abs(old.get(key, 0) - new.get(key, 0)) for key in old | new), default=0.0)
    before, after = map(min, zip(*turns, strict=True))
    return before, after, difference / max(map(abs, old.values()), default=1.0)


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (tables := Path(scratch, "tables")).mkdir()
        write_tables(data, tables)
        sources = released_source(Path(scratch)), ROOT / "src"
        workers = [stack.enter_context(start(source, tables)) for source in sources]
        header("Job", RELEASE, "Now", "Ratio", "Difference in the results")
        for job in jobs(tables):
            before, after, difference = compare(workers, job)
            row(
                job, duration(before), duration(after), f"{after / before:.2f}", f"{difference:.0e}"
            )
