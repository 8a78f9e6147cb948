"""Time adelie at its defaults, down to one alpha: FOLDER COVARIATES FAMILY ALPHA.

It prints the time and the last model's size. Writing its own file from X.npy is not timed.
"""

import sys
import time
from pathlib import Path

import adelie
import numpy as np

folder, count, family, end = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], float(sys.argv[4])
X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
calls = adelie.io.snp_unphased(str(folder / "X.snpdat"))
if not (folder / "X.snpdat").exists():
    calls.write(X[:, count:], n_threads=2)
calls.read()
parts = [adelie.matrix.dense(X[:, :count].astype(float)), adelie.matrix.snp_unphased(calls)]
matrix = adelie.matrix.concatenate(parts, axis=1)

start = time.process_time()
state = adelie.grpnet(
    matrix,
    getattr(adelie.glm, family)(y),
    penalty=1.0 * (np.arange(X.shape[1]) >= count),
    exit_cond=lambda state: state.lmda <= end,
    progress_bar=False,
)
print(time.process_time() - start, state.betas[-1].nnz)
