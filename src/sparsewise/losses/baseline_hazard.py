"""The baseline hazard of a Cox model, and the survival curves that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.data.checks import as_floats
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import listed
from sparsewise.losses.cox import CoxFamily

if TYPE_CHECKING:
    import pandas as pd

FEWEST_ROWS = 10  # of a stratum; the steps of a smaller one are all but its members' own times
CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class BaselineHazard:
    """A step at each event time of each stratum, sorted by stratum and then by time."""

    strata: np.ndarray
    times: np.ndarray
    log_cumulative: np.ndarray  # at a predictor of 0, where the hazard itself might overflow
    labels: list[str]  # of the strata; none without them
    last_time: float  # of anyone's follow-up
    mean_predictor: float  # of the training rows, with their offset
    personal: str = ""  # as in `Term`; a file does not store it

    @classmethod
    def of(
        cls, family: CoxFamily, data: Dataset, predictor: np.ndarray, labels: list[str]
    ) -> "BaselineHazard":
        """Breslow's estimator, with Efron's correction for ties if the loss has it."""
        point = family.on(data).at(predictor)
        strata, times = point.sets.strata, point.sets.times
        steps = np.split(point.log_hazards(), np.flatnonzero(np.diff(strata)) + 1)
        log_cumulative = np.concatenate([np.logaddexp.accumulate(part) for part in steps])
        last = float(data.y[data.weights > 0, -2].max())
        mean = float(data.weights @ data.with_offset(predictor[:, None])[:, 0])
        personal = ""
        if labels and data.strata is not None and np.ptp(data.y[:, -2]):
            sizes = np.bincount(data.strata[data.weights > 0])[np.unique(strata)]
            if count := int(np.count_nonzero(sizes < FEWEST_ROWS)):
                which = f"{count:,} named {'stratum' if count == 1 else 'strata'}"
                personal = f"the times of the events in {which} of under {FEWEST_ROWS} rows"
        return cls(strata, times, log_cumulative, labels, last, mean, personal)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        strata = {"stratum": np.array(self.labels, object)[self.strata]} if self.labels else {}
        hazards = np.exp(np.minimum(self.log_cumulative, 700.0))
        return pd.DataFrame(strata | {"time": self.times, "cumulative_hazard": hazards})

    def codes(self, codes: np.ndarray | None, labels: list[str], n_rows: int) -> np.ndarray:
        """New rows' strata, which are `labels[codes]`, as the training rows' codes."""
        if codes is None and self.labels:
            raise ValueError("The model was fitted with strata, so survival needs strata too.")
        if codes is None:
            return np.zeros(n_rows, int)
        known = {label: code for code, label in enumerate(self.labels)}
        if unseen := [label for label in labels if label not in known]:
            raise ValueError(
                f"The stratum {unseen[0]!r} has no baseline hazard: the model was fitted "
                + (f"on {listed(self.labels, 12)}." if known else "without strata.")
                + " Leave it out, or fit again."
            )
        return np.array([known[label] for label in labels], int)[codes]

    def log_cumulative_at(self, stratum: int, times: np.ndarray) -> np.ndarray:
        own = slice(*np.searchsorted(self.strata, [stratum, stratum + 1]))
        steps = np.append(-np.inf, self.log_cumulative[own])
        return steps[np.searchsorted(self.times[own], times, "right")]

    def survival(self, predictor: np.ndarray, codes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(rows, times): the probability of no event up to and including each time."""
        present, places = np.unique(codes, return_inverse=True)
        curves = np.array([self.log_cumulative_at(code, times) for code in present])
        logs = curves.reshape(len(present), len(times))[places] + predictor[:, None]
        return np.exp(-np.exp(np.minimum(logs, 300.0)))


def incidence(
    causes: Sequence[BaselineHazard], predictors: np.ndarray, codes: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, times): the chance that the first cause has struck, and the chance that none has.

    `predictors` has a column for each cause. Whoever is free of them all just before an event time
    may leave then, by each cause in proportion to its hazard. So all the chances add up to 1.
    """
    risk, survival = np.empty((2, len(codes), len(times)))
    for code in np.unique(codes).tolist():
        own = np.unique(np.concatenate([each.times[each.strata == code] for each in causes]))
        own = own[own <= times.max()]
        # In units of the average training row's hazard, in which nothing overflows.
        totals = [each.log_cumulative_at(code, own) + each.mean_predictor for each in causes]
        steps = np.diff(np.exp(np.minimum(totals, 300.0)), prepend=0.0, axis=1)
        places, rows = np.searchsorted(own, times, "right"), np.flatnonzero(codes == code)
        for some in np.array_split(rows, len(rows) * len(own) // CELLS_AT_ONCE + 1):
            centred = predictors[some] - [each.mean_predictor for each in causes]
            ratios = np.exp(np.minimum(centred, 300.0))
            hazards = ratios @ steps
            free = np.exp(-np.cumsum(np.pad(hazards, ((0, 0), (1, 0))), axis=1))
            shares = ratios[:, :1] * steps[0] / np.maximum(hazards, 1e-300)
            struck = np.pad(-free[:, :-1] * np.expm1(-hazards) * shares, ((0, 0), (1, 0)))
            risk[some], survival[some] = struck.cumsum(axis=1)[:, places], free[:, places]
    return risk, survival


def as_times(times: ArrayLike, name: str = "times") -> np.ndarray:
    values = np.atleast_1d(as_floats(times, name)).astype(float)
    if values.ndim != 1 or not (len(values) and np.isfinite(values).all()):
        raise ValueError(f"{name} must be one finite time or a list of them, not {times!r}.")
    return values
