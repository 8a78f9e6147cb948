"""Time adelie's grid, as glmnet.R does glmnet's: FOLDER ROWS COLUMNS TOLERANCE FAMILY SIZE."""

import sys
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse
from timing import best_time

folder, shape, tol = Path(sys.argv[1]), (int(sys.argv[2]), int(sys.argv[3])), float(sys.argv[4])
data, y, alphas = (np.fromfile(folder / name) for name in ("data", "y", "alphas"))
if (folder / "indptr").exists():
    structure = (np.fromfile(folder / name).astype(np.int32) for name in ("indices", "indptr"))
    X = adelie.matrix.sparse(sparse.csc_matrix((data, *structure), shape))
else:
    X = data.reshape(shape, order="F")

options = {"intercept": False, "early_exit": False, "progress_bar": False, "max_iters": 10**8}
options["groups"] = np.arange(0, shape[1], int(sys.argv[6]))
if sys.argv[5] == "cox":
    family = adelie.glm.cox(np.zeros(shape[0]), *y.reshape(2, -1))
else:
    family = getattr(adelie.glm, sys.argv[5])(1.0 * (y > 0) if sys.argv[5] == "binomial" else y)
seconds, state = best_time(
    lambda: adelie.grpnet(X, family, lmda_path=alphas, tol=tol, irls_tol=tol, **options)
)
state.betas.toarray().tofile(folder / "coefs")
print(seconds)
