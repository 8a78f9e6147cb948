"""Warn where the target seems to be of another kind than the loss takes it for."""

import re

import numpy as np
from scipy import sparse, stats

from sparsewise.analysis.findings import Caution
from sparsewise.analysis.planning import Plan
from sparsewise.io.tables.events import CENSORED_WORD, EVENT_WORD, word_of
from sparsewise.io.tables.table import Table

ENDPOINT = r"os|pfs|dfs|rfs|efs|dss|dmfs|dfi|pfi"
TIME_NAME = re.compile(
    rf"time|surv|durat|follow|tenure|\b({ENDPOINT}|(day|week|month|year|hour|yr)s?|tte|fu|stop)\b"
    r"|^(t|y|aval)$"
)
STATUS_NAME = re.compile(
    r"cens(or|\b)|cnsr|\b(event|dead|death|died|deceased|alive|relapsed?|recur\w*|churn\w*|fail\w*"
    rf"|progress\w*|arrest|fustat)\b|^(({ENDPOINT}|vital|surv\w*|fu|patient) ?)?stat(us)?$"
    rf"|^({ENDPOINT}|delta|observed|e)$"
)
COUNT_NAME = re.compile(
    r"\b(counts?|visits|claims|admissions|stays|accidents|cases|deaths|number of)\b|^(n|num|nb) "
)
MOST_STATUS_VALUES = 3


def target_warnings(table: Table, plan: Plan) -> list[Caution]:
    if table.y.dtype == object or table.y.ndim > 1 or table.y.min() < 0:
        return []
    if len(np.unique(table.y)) < 3:
        return []
    return _censoring(table) or _counts(table, plan)


def _words(name: str) -> str:
    """vitalStatus and VITAL_STATUS are both "vital status"."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _censoring(table: Table) -> list[Caution]:
    (target,) = table.targets
    if not TIME_NAME.search(_words(target)) or "age" in _words(target).split():
        return []
    found = [] if sparse.issparse(table.X) else [n for n in table.names if _is_status(table, n)]
    if not (found := found + [n for n in table.roles.drop if STATUS_NAME.search(_words(n))]):
        return []
    message = (
        f"{target!r} looks like a time, and {found[0]!r} like a status. If some times are "
        "censored, this analysis is wrong, since it takes them all as complete. Then give "
        f"{found[0]!r} as --event."
    )
    return [Caution("censoring", [target, found[0]], message)]


def _is_status(table: Table, name: str) -> bool:
    if STATUS_NAME.search(_words(name)):
        return bool(table.X[name].mask(table.X[name] == "").nunique() <= MOST_STATUS_VALUES)
    words = set(map(word_of, getattr(table.X[name].dtype, "categories", ())))
    has_both = all(any(map(kind.fullmatch, words)) for kind in (EVENT_WORD, CENSORED_WORD))
    return len(words - {""}) <= MOST_STATUS_VALUES and (has_both or "censored" in words)


def _counts(table: Table, plan: Plan) -> list[Caution]:
    (target,), y = table.targets, table.y
    if (y % 1).any() or not (plan.classes or plan.model.loss == "squared"):
        return []
    if not (COUNT_NAME.search(_words(target)) or _is_shaped_like_counts(y, bool(plan.classes))):
        return []
    how = "as unordered classes" if plan.classes else "with the squared loss"
    message = (
        f"{target!r} looks like counts, and was fitted {how}. If they are counts, --loss poisson "
        "suits them better."
    )
    return [Caution("counts", [target], message)]


def _is_shaped_like_counts(y: np.ndarray, few_values: bool) -> bool:
    """Near 0, with a right tail and about Poisson's spread or more, unlike ages or grades."""
    values, sizes = np.unique(y, return_counts=True)
    if len(values) < (4 if values[0] == 0 else 8) or values[0] > min(10, y.mean() / 2 + 1):
        return False
    if few_values:  # the sizes of numbered classes go up and down, while a tail only falls
        tail = sizes[1 + sizes[1:].argmax() :]
        if (np.diff(tail) > 3 * np.sqrt(tail[1:])).any() or sizes[-1] > sizes.max() / 3:
            return False
    return bool(stats.skew(y) > 0.2 and y.var() > 0.7 * y.mean())
