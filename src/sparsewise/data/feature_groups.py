"""`feature_groups`, in each form that users give it, as a code for each variable."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from sparsewise._checks import FeatureGroupsLike, Names, describe_column
from sparsewise.data.names import names_or_positions, suggest

ALONE = -1


def as_feature_groups(
    given: FeatureGroupsLike, n_columns: int, names: Names, owners: np.ndarray | None = None
) -> np.ndarray | None:
    """Codes from 0. `owners` holds each variable's column, if some columns were encoded."""
    if given is None:
        return None
    owners = np.arange(n_columns) if owners is None else owners
    if isinstance(given, str) and given == "columns":
        codes = owners
    elif isinstance(given, Mapping):
        codes = _from_members(given, n_columns, names)[owners]
    else:
        codes = _from_labels(given, n_columns, names, owners)
    codes = np.where(codes == ALONE, codes.max() + 1 + np.arange(len(codes)), codes)
    return np.unique(codes, return_inverse=True)[1]


def _from_labels(
    given: Iterable[Hashable], n_columns: int, names: Names, owners: np.ndarray
) -> np.ndarray:
    import pandas as pd

    if isinstance(given, pd.Series) and names is not None and given.index.dtype.kind not in "iu":
        if lacking := [name for name in names if name not in given.index]:
            raise ValueError(f"feature_groups has no entry labelled {lacking[0]!r}; add one.")
        given = given.loc[list(names)]
    labels: list[Any] = [] if isinstance(given, str) or not np.iterable(given) else list(given)
    if len(labels) not in (n_columns, len(owners)) or any(map(np.ndim, labels)):
        raise ValueError(
            f"feature_groups must be a label for each of the {n_columns} columns of X, a dict from "
            'label to columns, or "columns".'
        )
    codes = pd.factorize(pd.Series(labels, dtype=object))[0]  # a missing label becomes ALONE
    return codes if len(codes) == len(owners) else codes[owners]


def _from_members(groups: Mapping[Any, Any], n_columns: int, names: Names) -> np.ndarray:
    known = list(map(str, names_or_positions(names, n_columns)))
    positions = {name: j for j, name in enumerate(known)}
    labels = list(groups)
    codes = np.full(n_columns, ALONE)
    for code, (label, members) in enumerate(groups.items()):
        for member in [members] if np.isscalar(members) else members:
            j = positions.get(str(member))
            if j is None and isinstance(member, Integral) and 0 <= int(member) < n_columns:
                j = int(member)
            if j is None:
                raise ValueError(
                    f"feature_groups has {member!r} in {label!r}, but X has no such column. "
                    + suggest(known, str(member))
                )
            if codes[j] not in (ALONE, code):
                raise ValueError(
                    f"feature_groups has {describe_column(j, names)} in both {labels[codes[j]]!r} "
                    f"and {label!r}. Groups cannot overlap: keep it in one, or give each a copy."
                )
            codes[j] = code
    return codes
