"""The door from Dask data to a path: what can be served, and by which means."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsewise._checks import Names, as_count
from sparsewise.data.checks import column_names
from sparsewise.distributed import dask_rows
from sparsewise.distributed.classes import find_classes
from sparsewise.distributed.columns import check_width, header_of
from sparsewise.distributed.derivatives import family_of
from sparsewise.distributed.from_passes import Passes, trace_passes
from sparsewise.distributed.surveyed import Gaps, Surveyed
from sparsewise.losses.catalogue import Squared, as_loss, implementation
from sparsewise.path.from_moments import trace_moments
from sparsewise.path.options import Options
from sparsewise.path.pilot import FEWEST_ROWS, fitted_to, pilot_rows
from sparsewise.path.result import Path
from sparsewise.path.tracing import trace

if TYPE_CHECKING:
    from sparsewise.distributed.rows import DaskRows


def is_served(loss: Any) -> bool:
    return as_loss(loss) == Squared() or family_of(as_loss(loss)) is not None


def check_request(X: Any, loss: Any, max_features: Any, offset: Any, exposure: Any) -> None:
    """Refuse now what would otherwise fail only after a pass over the data."""
    if not is_served(loss):
        raise ValueError(
            f"loss={loss!r} needs the data in memory. On Dask data use the squared, Huber, "
            "logistic, exponential, Poisson, Gamma or Tweedie loss, or else pass X.compute(), or "
            "a sample of its rows."
        )
    implementation(loss).check_inputs(exposure, None)
    if offset is not None and as_loss(loss) == Squared():
        raise ValueError(
            "Under squared loss, offset needs the data in memory. On Dask data, subtract it from y."
        )
    if max_features is not None:
        as_count(max_features, "max_features", 0)
    check_width(header_of(X).shape[1])


def check_lasso(options: Options) -> None:
    if not options.is_lasso:
        raise ValueError(
            "l1_ratio and feature_groups need the data in memory. On Dask data get a ridge from "
            "l2, or pass X.compute(), or a sample of its rows."
        )


def survey(
    rows: "DaskRows", loss: Any, options: Options, names: Names, gaps: Gaps | None = None
) -> tuple[Surveyed, Options]:
    """A pass for the moments and the sample, and the options with any delta taken from that."""
    rows.read_with(loss=implementation(loss))
    data = Surveyed.of(rows, pilot_rows, names, gaps or Gaps())
    if implementation(loss).has_log_link and not data.whole.mean[-1]:
        raise ValueError("y is 0 in every row of positive weight, so no rate fits; add other rows.")
    if loss != "huber":
        return data, options
    if np.count_nonzero(data.sample.weights) < FEWEST_ROWS and not data.is_all_sampled:
        raise ValueError(
            "Too few rows have weight for a sample of them to give Huber's delta. Drop the rows of "
            "weight 0, or give loss=sparsewise.losses.Huber(delta)."
        )
    return data, fitted_to(data.sample, loss, options)


def dask_tracer(
    X: Any,
    y: Any,
    loss: Any,
    checked: Callable[[int, Names], Options],
    max_features: Any,
    whole: bool,
    **given: Any,
) -> Callable[..., Path]:
    """What `trace` is to rows in memory. `given` has the weights, offset and exposure."""
    check_request(X, loss, max_features, given["offset"], given["exposure"])
    names, for_classes = column_names(X), implementation(loss).for_classes
    check_lasso(options := checked(header_of(X).shape[1], names))
    rows = dask_rows(X, y, **given, labelled=for_classes)
    if options.loss == Squared():
        return partial(trace_moments, rows.summarize()[0], options, names)
    if for_classes:
        find_classes(rows, names=lambda values: np.unique(values, return_inverse=True)[1])
    data, options = survey(rows, loss, options, names)
    if data.is_small:
        return partial(trace, data.sample, options, whole=whole)
    return partial(trace_passes, Passes(data, options))
