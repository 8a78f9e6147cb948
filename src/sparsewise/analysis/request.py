"""What the user asked for, apart from the table."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

from sparsewise._checks import as_choice, as_count, as_flag, as_number
from sparsewise.analysis.provenance import Provenance
from sparsewise.data.annotated import is_annotated
from sparsewise.data.checks import is_dask
from sparsewise.data.frames import is_frame
from sparsewise.losses.catalogue import BY_NAME, implementation
from sparsewise.losses.smooth import Family
from sparsewise.tables.table import Roles

DEFAULT_FDR = 0.1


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
    power: float | None = None
    ties: str | None = None
    whole_columns: bool = False
    feature_groups: Any = None  # as given, and once the table is read, each column's group
    group_ratio: float = 1.0
    l1_ratio: float = 1.0
    rule: str = "1se"
    folds: int | None = None
    log_target: bool = False
    holdout: bool | None = None  # None leaves it to the table's size
    intervals: bool = False
    fdr: float | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    normalize: bool | None = None  # None does not, but warns of raw counts
    panel: int | None = None
    positive: bool = False
    min_per_class: int = 0
    roles: Roles = field(default_factory=Roles)  # as they were typed
    provenance: Provenance | None = None

    def __post_init__(self) -> None:
        if self.task is not None:
            as_choice(self.task, "--task", ("regression", "classification", "survival"))
        if self.loss is not None:
            as_choice(self.loss, "--loss", BY_NAME)
        if self.max_overlap is not None:
            as_number(self.max_overlap, "--max-overlap", high=1.0)
        as_flag(self.disjoint, "--disjoint")
        as_flag(self.stability, "--stability")
        as_flag(self.normalize or False, "--normalize")
        if self.jobs == 0 or not isinstance(self.jobs, Integral | None):
            raise ValueError("--jobs must be a count, or -1 for all cores.")
        if self.quantile is not None and self.loss != "quantile":
            raise ValueError("--quantile needs --loss quantile.")
        if self.power is not None:
            as_number(self.power, "--power", low=1.0, high=2.0)
            if self.loss != "tweedie":
                raise ValueError("--power needs --loss tweedie.")
        if self.ties is not None:
            as_choice(self.ties, "--ties", ("efron", "breslow"))
        self._check_penalty()
        self._check_judging()
        self._check_panel()
        if self.task not in (None, self.known_task):
            raise ValueError(f"--loss {self.loss} is for {self.known_task}; change it or --task.")

    def _check_penalty(self) -> None:
        as_flag(self.whole_columns, "--whole-columns")
        if as_number(self.l1_ratio, "--l1-ratio", high=1.0) == 0:
            raise ValueError("--l1-ratio must be above 0, since a ridge selects nothing.")
        if as_number(self.group_ratio, "--group-ratio", high=1.0) < 1 and not self.has_groups:
            raise ValueError("--group-ratio needs --whole-columns or --feature-groups.")
        smooth = self.loss in (None, "squared") or isinstance(implementation(self.loss), Family)
        if self.penalty_flag and not smooth:
            raise ValueError(
                f"{self.penalty_flag} needs the squared loss or a smooth one, such as the "
                f"logistic, and not --loss {self.loss}. Leave one of them out."
            )

    def _check_judging(self) -> None:
        as_choice(self.rule, "--rule", ("min", "1se"))
        as_count(2 if self.folds is None else self.folds, "--folds", low=2)
        as_flag(self.intervals, "--intervals")
        as_flag(self.holdout or False, "--holdout")
        if self.fdr is not None and as_number(self.fdr, "--fdr", high=1.0) in (0, 1):
            raise ValueError("--fdr must lie strictly between 0 and 1, such as 0.1.")
        if self.references and not self.wants_intervals:
            raise ValueError("--reference needs --intervals.")
        if self.wants_intervals and self.loss not in (
            None,
            "squared",
            "logistic",
            "poisson",
            "cox",
        ):
            raise ValueError(
                f"Intervals need the squared, logistic, Poisson or Cox loss, not {self.loss}."
            )
        has_link = implementation(self.loss or "squared").has_log_link
        if as_flag(self.log_target, "--log-target") and (
            has_link or self.known_task not in (None, "regression")
        ):
            raise ValueError("--log-target is for a regression with no log link of its own.")

    def _check_panel(self) -> None:
        positive = as_flag(self.positive, "--positive")
        least = as_count(self.min_per_class, "--min-per-class", low=0)
        if self.panel is None:
            if positive or least:
                raise ValueError(
                    f"{'--positive' if positive else '--min-per-class'} needs --panel."
                )
            return
        as_count(self.panel, "--panel")
        others = {
            f"--loss {self.loss}": self.loss not in (None, "logistic"),
            f"--task {self.task}": self.task not in (None, "classification"),
            "--log-target": self.log_target,
            "--disjoint" if self.disjoint else "--max-overlap": self.limits_overlap,
            "--stability": self.stability,
            "--intervals": self.wants_intervals,
            "--rule": self.rule != "1se",
        }
        if flag := next(filter(others.get, others), self.penalty_flag):
            raise ValueError(f"--panel chooses variables for classes, and takes no {flag}.")

    @property
    def wants_intervals(self) -> bool:
        return self.intervals or self.fdr is not None

    def for_roles(self, roles: Roles) -> "Request":
        """With the task or the loss that an event or an exposure implies, if all agree."""
        if self.panel is not None and (len(roles.targets) > 1 or roles.inputs):
            other = next(iter(roles.inputs), None)
            raise ValueError(
                "--panel takes one --target, of classes"
                + (f", and no --{other}." if other else ".")
            )
        if roles.time is not None and (self.wants_intervals or self.stability):
            raise ValueError(
                "--intervals and --stability take rows as independent, and --time does not."
            )
        for_survival = {
            "--start": "start" in roles.inputs,
            "--strata": "strata" in roles.inputs,
            "--event-value": bool(roles.event_values),
            "--ties": self.ties is not None,
            "--loss cox" if self.loss else "--task survival": self.known_task == "survival",
        }
        if "event" in roles.inputs:
            if len(roles.targets) > 1:
                raise ValueError("--event needs one --target, the time; fit them one at a time.")
            if self.known_task not in (None, "survival") or "exposure" in roles.inputs:
                raise ValueError(
                    "--event fits a Cox model; leave out --task, --loss and --exposure."
                )
            return replace(self, task="survival")
        for flag, given in for_survival.items():
            if given:
                raise ValueError(f"{flag} needs --event, the column that says who had the event.")
        if "exposure" not in roles.inputs:
            return self
        if self.task == "classification" or not implementation(self.loss or "poisson").has_log_link:
            raise ValueError("--exposure needs --loss poisson, gamma or tweedie; or use --offset.")
        return replace(self, loss=self.loss or "poisson")

    @property
    def has_groups(self) -> bool:
        return self.whole_columns or self.feature_groups is not None

    @property
    def penalty_flag(self) -> str | None:
        """One that makes the penalty other than the lasso's, if any does."""
        if self.has_groups:
            return "--whole-columns" if self.whole_columns else "--feature-groups"
        return "--l1-ratio" if self.l1_ratio < 1 else None

    @property
    def known_task(self) -> str | None:
        if self.loss is None:
            return self.task or ("regression" if self.log_target else None)
        return implementation(self.loss).task

    @property
    def limits_overlap(self) -> bool:
        return self.disjoint or self.max_overlap is not None

    @property
    def n_jobs(self) -> int:
        return self.jobs or (1 if self.scheduler is None else -1)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "standardize": True,
            "rule": self.rule,
            "n_jobs": self.n_jobs,
            "random_state": self.seed,
        }

    @contextmanager
    def cluster(self) -> Iterator[None]:
        """Send parallel work to the scheduler, if one was named."""
        if self.scheduler is None:
            yield
            return
        require_dask("--scheduler")
        from sparsewise.distributed.cluster import working_on

        with working_on(self.scheduler):
            yield


def require_dask(feature: str) -> None:
    if find_spec("distributed") is None:
        raise ValueError(f"{feature} needs Dask. Install sparsewise with its extra: '.[dask]'.")


def as_source(data: Any) -> Any:
    """A `Path` that exists, a data frame or an AnnData."""
    if is_dask(data):
        raise ValueError("data is Dask's. Give its folder of Parquet files, or data.compute().")
    if is_annotated(data) or is_frame(data):
        return data
    if not isinstance(data, str | os.PathLike):
        raise ValueError(
            f"data must be a file, a folder or a data frame, not a {type(data).__name__}. For "
            "arrays, use an estimator such as L1RegressorCV, or make a frame with named columns."
        )
    if not (path := Path(data).expanduser()).exists():
        raise FileNotFoundError(f"There is no file or folder {path}; check its name.")
    return path
