"""The type that each of the estimators' keywords must have in a model file."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from sparsewise.estimators.base import SparseLinearModel
from sparsewise.losses.catalogue import BY_NAME, TIES, NamedLoss
from sparsewise.models.field_types import (
    COUNT,
    FLAG,
    SHARE,
    STRENGTH,
    TEXT,
    Check,
    choice,
    either,
    instance,
    number,
    optional,
    require,
)
from sparsewise.selection.search import RULES
from sparsewise.selection.shapes import TERMS

LOSS = instance(NamedLoss)
LIST = (list, tuple, range, np.ndarray, pd.Series)

# A keyword means the same in every estimator. A new fit checks its values further.
SETTINGS: dict[str, Check] = {
    **dict.fromkeys(["disjoint", "fit_intercept", "fit_threshold", "positive", "relax"], FLAG),
    **dict.fromkeys(["ldd", "tol"], STRENGTH),
    **dict.fromkeys(
        ["alpha", "code_alpha", "exclusive", "l2", "max_false_selections"], optional(STRENGTH)
    ),
    **dict.fromkeys(["alpha_min_ratio", "max_overlap"], optional(SHARE)),
    **dict.fromkeys(["max_iter", "min_level_rows", "n_subsamples", "pairs_per_row"], COUNT),
    **dict.fromkeys(
        ["batch_size", "max_features", "n_components", "random_state"], optional(COUNT)
    ),
    **dict.fromkeys(["exclusives", "ldds", "penalty_factor"], instance(None, *LIST)),
    **dict.fromkeys(["min_per_class", "size"], COUNT),
    **dict.fromkeys(["include", "exclude"], instance(None, str, Integral, *LIST)),
    "normalize": optional(FLAG),
    "standardize": optional(FLAG),
    "prune": FLAG,
    "reassign": FLAG,
    "alphas": instance(None, Integral, *LIST),
    "categorical": instance(None, str, Integral, *LIST),
    "class_weight": either(instance(None, Mapping), choice("balanced")),
    "cv": lambda value, sizes: require(
        isinstance(value, (Integral, *LIST)) or value is None or hasattr(value, "get_n_splits"),
        "folds",
    ),
    "estimator": instance(SparseLinearModel),
    "feature_groups": either(instance(None, Mapping, pd.Index, *LIST), choice("columns")),
    "group_ratio": SHARE,
    "interact": instance(None, list, tuple),
    "l1_ratio": either(SHARE, instance(*LIST)),
    "loss": either(LOSS, choice(*BY_NAME)),
    "n_jobs": instance(None, Integral),
    "reference": instance(None, Mapping),
    "rule": choice(*RULES),
    "scoring": optional(TEXT),
    "signs": instance(None, Mapping, *LIST),
    "solver": TEXT,
    "terms": choice(*TERMS),
    "threshold": number(np.nextafter(0.5, 1), 1),
    "ties": choice(*TIES),
    "verbose": optional(FLAG),
}
