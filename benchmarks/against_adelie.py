"""Paths to 1,000 variables on 4 GB of mapped genotypes, beside adelie on its genotype matrix."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import sparsewise as sw
from benchmarks import external, problems
from benchmarks.timing import cpu_time, duration, header, row
from sparsewise.design.dense import DenseDesign

SHAPE = (20_000, 200_000)
COVARIATES = 10
VARIABLES = 1000
FAMILIES = {"squared": "gaussian", "logistic": "binomial"}


def _ours(X: np.ndarray, y: np.ndarray, loss: str) -> tuple[float, sw.Path, list[float]]:
    """With the time of each screening pass."""
    passes, one_pass = [], DenseDesign.bound_products

    def counted(*arguments: object) -> tuple[np.ndarray, ...]:
        start = time.process_time()
        bounds = one_pass(*arguments)
        passes.append(time.process_time() - start)
        return bounds

    def solve(X: np.ndarray, most: int) -> sw.Path:
        factors = np.arange(X.shape[1]) >= COVARIATES
        return sw.l1_path(X, y, loss, penalty_factor=factors, max_features=COVARIATES + most)

    solve(X[:, :500], 20)  # compile
    with patch.object(DenseDesign, "bound_products", counted):
        start = time.process_time()
        path = solve(X, VARIABLES)
        return time.process_time() - start, path, passes


def _adelie(folder: Path, y: np.ndarray, family: str, end: float) -> str:
    np.save(folder / "y.npy", y)
    script = Path(__file__).with_name("run_adelie_genotypes.py")
    command = [external.ADELIE_PYTHON, script, folder, COVARIATES, family, end]
    return subprocess.check_output(list(map(str, command)), text=True)


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "X.npy")
        X = np.lib.format.open_memmap(file, "w+", np.int8, SHAPE, fortran_order=True)
        amounts = problems.genotypes(X, COVARIATES)
        X.flush()
        X = np.load(file, mmap_mode="r")
        rate = X.nbytes / cpu_time(partial(np.bitwise_or.reduce, X.T.view(np.int64), None))[0]
        print(f"One core reads X at {rate / 1e9:.1f} GB/s.\n")
        names = "Passes", "Their time", "Of that rate", "adelie", "Ratio", "Variables"
        header("Loss", "sparsewise", *names)
        for loss, family in FAMILIES.items():
            y = amounts if loss == "squared" else 1.0 * (amounts > 0)
            seconds, path, passes = _ours(X, y, loss)
            share = X.nbytes * len(passes) / sum(passes) / rate
            cells = [duration(seconds), len(passes), duration(sum(passes)), f"{share:.0%}"]
            if external.ADELIE_PYTHON:
                peer, size = map(float, _adelie(file.parent, y, family, path.alphas[-1]).split())
                ours = np.diff(path.coefs.indptr)[-1]
                cells += [duration(peer), f"{peer / seconds:.2g}×", f"{ours} and {size:.0f}"]
            row(loss, *cells)
