"""Warn where the target is of another kind or shape than the loss takes it for."""

import re

import numpy as np
from scipy import sparse, stats

from sparsewise.analysis.findings import Caution
from sparsewise.analysis.outliers import gross_outliers
from sparsewise.analysis.planning import Plan
from sparsewise.analysis.request import Request
from sparsewise.data.names import listed
from sparsewise.losses.catalogue import implementation
from sparsewise.report.numbers import brief
from sparsewise.tables.events import CENSORED_WORD, EVENT_WORD, word_of
from sparsewise.tables.table import Table

ENDPOINT = r"os|pfs|dfs|rfs|efs|dss|dmfs|dfi|pfi"
TIME_NAME = re.compile(
    rf"time|surv|durat|follow|tenure|lenfol|permth|(day|week|month|year|hour|yr)s\b|stop\b"
    rf"|\b({ENDPOINT}|day|week|month|year|tte|fu|los)\b|^(t|y|aval)$"
)
STATUS_NAME = re.compile(
    r"cens(or|\b)|cnsr|event(flag|ind)?\b|stat(us)?\b|mortality|\b(dead|death|died|deceased|alive"
    rf"|relapsed?|recur\w*|churn\w*|fail\w*|progress\w*|arrest)\b|^({ENDPOINT}|delta|observed|outcome|e)$"
)
OTHER_STATUS = re.compile(r"smok|marit|employ|econom|\b(er|pr|her|hiv|node|meno\w*|perf\w*)\b")
START_NAME = re.compile(r"start|entry|enter|^t ?$")
COUNT_NAME = re.compile(
    r"\b(counts?|visits|admissions|stays|accidents|cases|deaths|seizures|number of)\b|claim"
    r"|^(n|num|nb) |^num[a-z]+s$| nb$"
)
MOST_STATUS_VALUES = 3
LARGEST_COUNT = 200  # as a median; beyond it whole numbers are seldom counts, or hardly differ
SKEWED, MOST_OUTLIERS_NAMED = 2.5, 3


def target_warnings(table: Table, plan: Plan, request: Request) -> list[Caution]:
    if table.is_survival:
        return _late_entry(table)
    if table.y.dtype == object or len(np.unique(table.y)) < 3:
        return _time_to_event(table)
    if table.y.min() < 0 or table.y.ndim > 1:
        return _outliers(table, plan)
    plain = not request.log_target
    found = _censoring(table) or (_counts(table, plan) if plain else [])
    if not found and plain and request.loss in (None, "squared") and not plan.classes:
        found = _skew(table, plan)
    return _outliers(table, plan) + found


def _outliers(table: Table, plan: Plan) -> list[Caution]:
    loss, found = implementation(plan.loss), []
    resists = loss.linear_beyond is not None
    for target, y in zip(table.targets, table.y.reshape(len(table.y), -1).T, strict=True):
        rows = plan.outliers
        if not (len(rows) or resists or plan.classes):
            rows = gross_outliers(y, table.weights)
            if loss.has_log_link and table.offset is not None:  # a long exposure may explain it
                rows = rows[
                    np.isin(
                        rows, gross_outliers(y / np.exp(table.offset - table.offset.mean()), None)
                    )
                ]
            rows = rows if loss.has_log_link or len(table.targets) > 1 else rows[:0]
        cells = (f"{y[row]:.12g} on {table.place(row)}" for row in rows)
        if not (places := list(dict.fromkeys(cells))):
            continue
        named, more = ", ".join(places[:MOST_OUTLIERS_NAMED]), len(places) - MOST_OUTLIERS_NAMED
        effect = "The Huber loss was used, which such a value cannot mislead."
        message = (
            f"{target!r} is {named}{f' and {more} more' * (more > 0)}, "
            f"far from the others, whose median is {brief(np.median(y), 6)}. Check it for a slip. "
            + (
                effect
                if resists
                else "Under this loss it can hide real effects and make false ones."
            )
        )
        found.append(Caution("outlier", [target], message))
    return found


def _skew(table: Table, plan: Plan) -> list[Caution]:
    """Outliers make any target skewed, so the rest are judged, by a lower bar."""
    y, rest = table.y, np.delete(table.y, plan.outliers)
    if not np.ptp(rest) or (skew := stats.skew(rest)) < SKEWED - bool(len(plan.outliers)):
        return []
    if np.ptp(rest[rest > 0]) and abs(stats.skew(np.log(rest[rest > 0]))) > skew / 2:
        return []
    cure = "--log-target" if y.min() > 0 else "--loss tweedie (--log-target takes no zeros)"
    message = (
        f"{table.targets[0]!r} is skewed: its largest value is {brief(y.max(), 6)} and its median "
        f"{brief(np.median(y), 6)}, so a few rows weigh much. Try {cure}."
    )
    return [Caution("skewed_target", list(table.targets), message)]


def _late_entry(table: Table) -> list[Caution]:
    for name in table.names if table.y.shape[1] == 2 else ():
        numeric = START_NAME.search(words_in(name)) and table.X[name].dtype != "category"
        if numeric and (table.X[name] < table.y[:, 0]).all():
            message = (
                f"{name!r} always lies before the time. If it is when a row came to be at risk, "
                "this analysis is wrong: give it as --start."
            )
            return [Caution("late_entry", [name], message)]
    return []


def words_in(name: str) -> str:
    """vitalStatus and VITAL_STATUS are both "vital status"."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _censoring(table: Table) -> list[Caution]:
    (target,) = table.targets
    if not TIME_NAME.search(words_in(target)) or "age" in words_in(target).split():
        return []
    found = [] if sparse.issparse(table.X) else [n for n in table.names if _is_status(table, n)]
    if not (found := found + [n for n in table.roles.drop if _is_named_like_a_status(n)]):
        return []
    message = (
        f"{target!r} looks like a time, and {listed(found)} like a status. If some times are "
        "censored, this analysis is wrong, since it takes them all as complete. Then give "
        "its status as --event."
    )
    return [Caution("censoring", [target, *found], message)]


def _time_to_event(table: Table) -> list[Caution]:
    """To someone with survival data, --time looks like the place for the follow-up time."""
    target, time = table.targets[0], table.roles.time
    if not (time and TIME_NAME.search(words_in(time)) and _is_named_like_a_status(target)):
        return []
    message = (
        f"--time only puts the rows in order. If {time!r} is the time until {target!r} or "
        "censoring, this analysis is wrong: give the time as --target and the status as --event."
    )
    return [Caution("censoring", [time, target], message)]


def _is_named_like_a_status(name: str) -> bool:
    return bool(STATUS_NAME.search(words := words_in(name)) and not OTHER_STATUS.search(words))


def _is_status(table: Table, name: str) -> bool:
    if _is_named_like_a_status(name):
        return bool(table.X[name].mask(table.X[name] == "").nunique() <= MOST_STATUS_VALUES)
    words = set(map(word_of, getattr(table.X[name].dtype, "categories", ())))
    has_both = all(any(map(kind.fullmatch, words)) for kind in (EVENT_WORD, CENSORED_WORD))
    return len(words - {""}) <= MOST_STATUS_VALUES and (has_both or "censored" in words)


def _counts(table: Table, plan: Plan) -> list[Caution]:
    (target,), y = table.targets, table.y
    if (y % 1).any() or not (plan.classes or plan.model.loss == "squared"):
        return []
    named, timed = (bool(kind.search(words_in(target))) for kind in (COUNT_NAME, TIME_NAME))
    if named and np.median(y) > LARGEST_COUNT and (y.var() > 1000 * y.mean()):
        return []
    if not named and (np.median(y) > LARGEST_COUNT or (timed and len(target) > 1 and y.min() > 0)):
        return []
    if not (named or _is_shaped_like_counts(y, bool(plan.classes))):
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
