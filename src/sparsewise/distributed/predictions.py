"""A fitted model's predictions and scores on Dask data."""

from collections.abc import Callable, Mapping
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np

from sparsewise.data.lazy import (
    DaskData,
    Predictions,
    is_dask_frame,
    map_rows,
    no_rows,
    predict_block,
)
from sparsewise.data.moments import Moments
from sparsewise.distributed.partition import ByFold, Partition, pool_folds
from sparsewise.distributed.rows import DaskRows, Vector, check_given

# From some rows, and any offset and exposure by name.
Predictor = Callable[..., np.ndarray]


def predict_lazily(
    X: DaskData, predict: Predictor, empty: np.ndarray, inputs: Mapping[str, Vector | None]
) -> DaskData:
    """As `map_rows`, with each row's own offset and exposure, which `inputs` has by name."""
    if all(values is None for values in inputs.values()):
        return map_rows(X, predict, empty)
    rows = DaskRows(X, None, offset=inputs.get("offset"), exposure=inputs.get("exposure"))
    parts = rows.tasks(partial(_predict, predict, empty))
    if is_dask_frame(X):
        meta = predict_block(predict, empty, no_rows(X))
        return dd.from_delayed(parts, meta, X.divisions, verify_meta=False)
    blocks = [
        da.from_delayed(part, (length, *empty.shape[1:]), meta=empty)
        for part, length in zip(parts, X.chunks[0], strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _predict(predict: Predictor, empty: np.ndarray, part: Partition) -> Predictions:
    return predict_block(partial(predict, **part.inputs), empty, part.X)


def moments_of_predictions(
    X: DaskData,
    y: Vector,
    predict: Predictor,
    *,
    sample_weight: Vector | None,
    inputs: Mapping[str, Vector | None],
    for_classes: bool,
) -> Moments:
    """The moments of the prediction and y; for classes, of whether it is right, twice."""
    check_given(y)
    rows = DaskRows(
        X,
        y,
        sample_weight,
        offset=inputs.get("offset"),
        exposure=inputs.get("exposure"),
        labelled=for_classes,
    )
    by_fold = rows.reduce(partial(score, predict, for_classes), pool_folds, "Scoring")
    return rows.checked(by_fold)[0]


def score(predict: Predictor, for_classes: bool, part: Partition) -> ByFold:
    weights = part.given_weights
    if not weights.any():
        return {}
    fitted = predict(part.X, **part.inputs)
    if for_classes:
        right = fitted == part.labels
        values = np.column_stack([right, right])
    else:
        values = np.column_stack([fitted, part.outcomes.y])
    return {0: Moments.of(values.astype(np.float64)[weights > 0], weights[weights > 0])}
