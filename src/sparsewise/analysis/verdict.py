"""The model that the search chose, and whether to fall back on the null model instead."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsewise.path.result import Path
from sparsewise.selection.search import Results

LEVEL = 0.05
BEYOND_DOUBT = 5.0  # standard errors of cross-validated gain over the first model


@dataclass(frozen=True)
class Choice:
    coef: np.ndarray  # (responses, variables)
    intercept: np.ndarray
    results: Results  # as in `cv_results_`
    index: int
    paths: list[Path]  # for each response; or none, for a model that has no path
    p_value: float | None = None  # of the test that no column matters, if that overruled the search

    @classmethod
    def of(cls, model: Any) -> "Choice":
        """From a fitted, tuned estimator."""
        path = getattr(model, "path_", None) or {}
        paths = list(path.values()) if isinstance(path, dict) else [path]
        fit = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        return cls(*fit, model.cv_results_, model.best_index_, paths)

    def result(self, name: str) -> float:
        return float(self.results[name][self.index])

    @property
    def strengths(self) -> dict[str, float]:
        names = [name for name in ("alpha", "ldd", "exclusive") if name in self.results]
        return {name: self.result(name) for name in names}

    def is_in_doubt(self, unpenalized: np.ndarray) -> bool:
        """Whether it selects something, on a gain that noise could have given."""
        score, error = self.results["mean_test_score"], self.results["sem_test_score"]
        best = np.nanargmax(score)
        clear = score[best] - score[0] > BEYOND_DOUBT * error[best]
        return bool(self.coef[:, ~unpenalized].any() and not clear)

    def unless_noise(self, p_value: float, null_coef: Any, null_intercept: Any) -> "Choice":
        """This choice if the test rejects, and otherwise the first candidate."""
        if p_value <= LEVEL:
            return self
        coef, intercept = np.atleast_2d(null_coef), np.atleast_1d(null_intercept)
        return replace(self, coef=coef, intercept=intercept, index=0, p_value=p_value)
