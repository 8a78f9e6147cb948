"""What the user asked for, apart from the table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

from sparsewise._checks import as_choice, as_flag, as_number
from sparsewise.data.checks import is_dask
from sparsewise.data.frames import is_frame
from sparsewise.losses.catalogue import BY_NAME, implementation

RULE = "1se"


@dataclass(frozen=True)
class Request:
    task: str | None = None
    loss: str | None = None
    quantile: float | None = None
    max_overlap: float | None = None
    disjoint: bool = False
    stability: bool = False
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.task is not None:
            as_choice(self.task, "--task", ("regression", "classification"))
        if self.loss is not None:
            as_choice(self.loss, "--loss", BY_NAME)
        if self.max_overlap is not None:
            as_number(self.max_overlap, "--max-overlap", high=1.0)
        as_flag(self.disjoint, "--disjoint")
        as_flag(self.stability, "--stability")
        if self.jobs == 0 or not isinstance(self.jobs, Integral | None):
            raise ValueError("--jobs must be a count, or -1 for all cores.")
        if self.quantile is not None and self.loss != "quantile":
            raise ValueError("--quantile needs --loss quantile.")
        if self.task not in (None, self.known_task):
            raise ValueError(f"--loss {self.loss} is for {self.known_task}; change it or --task.")

    @property
    def known_task(self) -> str | None:
        if self.loss is None:
            return self.task
        return "classification" if implementation(self.loss).for_classes else "regression"

    @property
    def limits_overlap(self) -> bool:
        return self.disjoint or self.max_overlap is not None

    @property
    def n_jobs(self) -> int:
        return self.jobs or (1 if self.scheduler is None else -1)

    @property
    def settings(self) -> dict[str, Any]:
        return {"standardize": True, "rule": RULE, "n_jobs": self.n_jobs, "random_state": self.seed}

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Send parallel work to the scheduler, if one was named."""
        if self.scheduler is None:
            yield
            return
        require_dask("--scheduler")
        from sparsewise.analysis.cluster import working_on

        with working_on(self.scheduler):
            yield


def require_dask(feature: str) -> None:
    if find_spec("distributed") is None:
        raise ValueError(f"{feature} needs Dask. Install sparsewise with its extra: '.[dask]'.")


def as_source(data: Any) -> Any:
    """A `Path` that exists, or a data frame."""
    if is_dask(data):
        raise ValueError("data is Dask's. Give its folder of Parquet files, or data.compute().")
    if is_frame(data):
        return data
    if not isinstance(data, str | os.PathLike):
        raise ValueError(
            f"data must be a file, a folder or a data frame, not a {type(data).__name__}. For "
            "arrays, use an estimator such as L1RegressorCV, or make a frame with named columns."
        )
    if not (path := Path(data).expanduser()).exists():
        raise FileNotFoundError(f"There is no file or folder {path}; check its name.")
    return path
