"""Run the benchmarks on one thread and print their tables as Markdown."""

import argparse
import os
from importlib import import_module
from pathlib import Path

SUITES = [
    "lasso",
    "defaults",
    "exact",
    "command",
    "genotypes",
    "against_adelie",
    "cores",
    "scaling",
    "startup",
    "losses",
    "many_rows",
    "logistic",
    "families",
    "survival",
    "outcomes",
    "additive",
    "growth",
    "intervals",
    "nonoverlap_speed",
    "many_classes",
    "panels",
    "metric",
    "dictionary",
    "minibatches",
    "torch_step",
    "torch_every",
    "loading",
    "release",
    "dask_scale",
    "dask_losses",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real data sets")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")

# Set before NumPy loads, and inherited by the peers that run as processes.
for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

for suite in arguments.suites or SUITES:
    print(f"\n## {suite}\n")
    import_module(f"benchmarks.{suite}").run(arguments.data)
