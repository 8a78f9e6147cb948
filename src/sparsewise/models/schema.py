"""What a file holds of each model: the format's names, and their types and shapes.

The keys here are the format. An attribute may be renamed in the code, but its key stays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise.data.counts import Normalization
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.additive import AdditiveClassifier, AdditiveRegressor, AdditiveSurvival
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.classifier import L1Classifier, L1ClassifierCV
from sparsewise.estimators.l1.regressor import L1Regressor, L1RegressorCV
from sparsewise.estimators.l1.survival import L1Survival, L1SurvivalCV
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier
from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary
from sparsewise.estimators.nonoverlap.metric import NonoverlapMetric
from sparsewise.estimators.nonoverlap.regressor import NonoverlapRegressor, NonoverlapRegressorCV
from sparsewise.estimators.selector import ColumnSelector
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.losses.baseline_hazard import BaselineHazard
from sparsewise.models import relations
from sparsewise.models.field_types import (
    COUNT,
    FLAG,
    LABEL,
    SHARE,
    STRENGTH,
    TEXT,
    Check,
    Sizes,
    agree,
    array,
    choice,
    distinct,
    either,
    index,
    instance,
    length,
    mapping,
    number,
    optional,
    part,
    require,
    sequence,
)
from sparsewise.models.settings import LOSS
from sparsewise.models.table_model import TableModel
from sparsewise.options import ROLES
from sparsewise.outcomes.base import Outcome
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.path.options import Options
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import STOP_REASONS, Path
from sparsewise.selection.shapes import KINDS
from sparsewise.solvers.dictionary.stream import Memory
from sparsewise.terms.base import Term
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoding

Fields = dict[str, tuple[str, Check]]  # for each key in the file, the attribute and its check


@dataclass(frozen=True)
class Schema:
    kind: type
    fields: Fields
    relation: Callable[[Any, Sizes], None] = lambda model, sizes: None  # among the fields

    def check(self, model: Any) -> Sizes:
        """Raise `ValueError`, naming the field, unless the model is as declared."""
        sizes: Sizes = {}
        for key, (attribute, check) in self.fields.items():
            try:
                check(getattr(model, attribute, None), sizes)
            except ValueError as error:
                raise ValueError(f"in {key} of {self.kind.__name__}, {error}") from None
        self.relation(model, sizes)
        return sizes


def nested(kind: type, *shared: str) -> Check:
    """Another model, which must agree with this one on some axes."""

    def check(value: Any, sizes: Sizes) -> None:
        require(isinstance(value, kind) and type(value) in KEYS, f"a {kind.__name__}")
        own = SCHEMAS[KEYS[type(value)]].check(value)
        for axis in shared:
            if axis in own:  # the field that measures it may be optional
                agree(sizes, axis, own[axis])

    return check


def _other_model(kind: type) -> Check:
    """The check of a field of a term or an outcome that is annotated with this class."""
    if issubclass(kind, Term):
        return part(kind, _other_model)
    return nested(kind) if kind in KEYS else instance(kind)


def _results(*strengths: str) -> Check:
    def check(value: Any, sizes: Sizes) -> None:
        mapping(TEXT, either(array("candidates", **ANY_LABELS), sequence(LABEL, "candidates")))(
            value, sizes
        )
        needed = {"alpha", "n_selected", "mean_test_score", "sem_test_score", *strengths}
        require(needed <= set(value), f"the columns {sorted(needed)}")
        for name in needed:
            array("candidates", kinds="fiu", finite=False)(value[name], sizes)

    return check


NAMES = optional(sequence(LABEL, "variables"))
ANY_LABELS: dict[str, Any] = {"kinds": "biufUSOMm", "finite": False}

PATH: Fields = {
    "alphas": ("alphas", array("vertices")),
    "coefs": ("coefs", array("vertices", "variables", form=sparse.csr_array)),
    "intercepts": ("intercepts", array("vertices")),
    "l1_norms": ("l1_norms", array("vertices")),
    "gaps": ("gaps", array("vertices", finite=False)),
    "exact": ("exact", FLAG),
    "stop_reason": ("stop_reason", choice(*STOP_REASONS)),
    "loss": ("loss", LOSS),
    "feature_names": ("feature_names", NAMES),
    "crossings": ("_crossings", array("crossings", "crossing parts", kinds="i")),
    "training": ("_refine", optional(nested(Refiner, "variables"))),
    "whole": ("_whole", optional(nested(Path, "variables"))),
}
TRAINING: Fields = {
    "rows": ("data", nested(Dataset, "variables")),
    "options": ("options", nested(Options, "variables")),
}
ROWS: Fields = {
    "X": (
        "X",
        array(
            "rows", "variables", kinds="biuf", form=(np.ndarray, sparse.sparray, sparse.spmatrix)
        ),
    ),
    "y": ("y", either(array("rows"), array("rows", "parts of an outcome"))),
    "weights": ("weights", array("rows")),
    "offset": ("offset", optional(array("rows"))),
    "strata": ("strata", optional(array("rows", kinds="i"))),
}
OPTIONS: Fields = {
    "loss": ("loss", LOSS),
    "factors": ("factors", array("variables")),
    "l2": ("l2", STRENGTH),
    **{name: (name, FLAG) for name in ("positive", "fit_intercept", "standardize")},
    **{name: (name, SHARE) for name in ("l1_ratio", "group_ratio")},
    "groups": ("groups", optional(array("variables", kinds="i"))),
    "signs": ("signs", optional(array("variables", kinds="i"))),
}
BASELINE: Fields = {
    "strata": ("strata", array("steps", kinds="i")),
    "times": ("times", array("steps")),
    "log_cumulative": ("log_cumulative", array("steps")),
    "labels": ("labels", sequence(TEXT)),
    "last_time": ("last_time", number()),
    "mean_predictor": ("mean_predictor", number()),
}
ENCODING: Fields = {
    "columns": ("names", distinct(sequence(TEXT, "columns"))),
    "terms": ("terms", sequence(part(Term, _other_model))),
}
NORMALIZATION: Fields = {
    "from_counts": ("from_counts", FLAG),
    "log": ("log", FLAG),
    "total": ("total", optional(STRENGTH)),
    "shares": ("shares", optional(array("columns"))),
    "centred": ("centred", optional(FLAG)),
    "layer": ("layer", optional(TEXT)),
}
TABLE_MODEL: Fields = {
    "encoding": ("encoding", nested(Encoding, "columns", "variables")),
    "normalization": ("normalization", optional(nested(Normalization, "columns"))),
    "coef": ("coef", array("responses", "variables")),
    "intercept": ("intercept", array("responses")),
    "outcome": ("outcome", part(Outcome, _other_model)),
    "identifier": ("identifier", optional(TEXT)),
    "missing": ("missing", sequence(TEXT)),
    "inputs": ("inputs", mapping(choice(*ROLES), TEXT)),
    "limits": ("limits", optional(array("variables", "ends"))),
    "clips": ("clips", FLAG),
    "bounds": ("bounds", mapping(TEXT, array("ends", finite=False))),
    "scoring_columns": ("scoring_columns", mapping(choice("weights", "counts", "group"), TEXT)),
    "companions": ("companions", mapping(TEXT, nested(TableModel))),
}

HEADER: Fields = {
    "n_features_in": ("n_features_in_", length("columns")),
    "feature_names_in": (
        "feature_names_in_",
        optional(sequence(TEXT, "columns", np.ndarray | list)),
    ),
    "set_output": (
        "_sklearn_output_config",
        optional(mapping(TEXT, choice("default", "pandas", "polars"))),
    ),
}
ENCODER: Fields = HEADER | {
    "encoding": ("encoding_", nested(Encoding, "columns", "variables")),
    "n_missing": ("n_missing_", mapping(TEXT, COUNT)),
}
LINEAR: Fields = HEADER | {
    "encoder": ("encoder_", optional(nested(TableEncoder, "columns", "variables"))),
    "coef": ("coef_", array("responses", "variables", kinds="fi")),
}
ALPHA: Fields = {"alpha": ("alpha_", STRENGTH)}
INTERCEPTS: Fields = {"intercept": ("intercept_", array("responses"))}
CONVERGENCE: Fields = {
    "n_iter": ("n_iter_", COUNT),
    "stationarity": ("stationarity_", instance(Real)),
}
ROW_INPUTS = sequence(choice("offset", "exposure"))
L1: Fields = LINEAR | ALPHA | {"loss": ("loss_", LOSS), "row_inputs": ("_row_inputs", ROW_INPUTS)}
L1_REGRESSOR: Fields = L1 | {
    "coef": ("coef_", array("variables", kinds="fi")),
    "intercept": ("intercept_", number()),
}
L1_SURVIVAL: Fields = L1_REGRESSOR | {"baseline": ("_baseline", nested(BaselineHazard))}
MULTILABEL: Fields = {"multilabel": ("multilabel_", FLAG)}
L1_CLASSIFIER: Fields = (
    L1
    | INTERCEPTS
    | MULTILABEL
    | {
        "classes": ("classes_", distinct(array("classes", **ANY_LABELS))),
        "thresholds": ("thresholds_", optional(array("thresholds"))),
    }
)
ONE_PATH = nested(Path, "variables")
L1_TUNING: Fields = {
    "cv_results": ("cv_results_", _results()),
    "best_index": ("best_index_", index("candidates")),
    "l1_ratio": ("l1_ratio_", SHARE),
    "pruned": ("pruned_", FLAG),
    "path": ("path_", optional(ONE_PATH)),
}
PATH_BY_CLASS: Fields = {
    "path": ("path_", optional(either(ONE_PATH, mapping(LABEL, ONE_PATH, "classes"))))
}
ADDITIVE: Fields = HEADER | {
    "encoder": ("encoder_", optional(nested(TableEncoder, "columns"))),
    "encoding": ("encoding_", nested(Encoding, "columns", "variables")),
    "limits": ("_limits", array("linear variables", "ends")),
    "percentiles": ("percentiles_", mapping(TEXT, array("percentiles"))),
    "terms": ("terms_", choice(*KINDS)),
    **{key: L1[key] for key in ("loss", "row_inputs")},
    **{key: L1_TUNING[key] for key in ("cv_results", "best_index")},
}
ADDITIVE_REGRESSOR: Fields = ADDITIVE | {key: L1_REGRESSOR[key] for key in ("coef", "intercept")}
ADDITIVE_SURVIVAL: Fields = ADDITIVE_REGRESSOR | {"baseline": L1_SURVIVAL["baseline"]}
ADDITIVE_CLASSIFIER: Fields = ADDITIVE | {
    key: L1_CLASSIFIER[key] for key in ("coef", "intercept", "classes", "thresholds")
}
NONOVERLAP: Fields = (
    LINEAR
    | INTERCEPTS
    | CONVERGENCE
    | {"labels": ("_labels", distinct(array("responses", **ANY_LABELS)))}
)
OUTPUTS: Fields = NONOVERLAP | {"y_was_vector": ("_flat", FLAG)}
NONOVERLAP_TUNING: Fields = ALPHA | {
    "ldd": ("ldd_", STRENGTH),
    "exclusive": ("exclusive_", STRENGTH),
    "cv_results": ("cv_results_", _results("ldd", "exclusive", "overlap")),
    "best_index": ("best_index_", index("candidates")),
}
SECOND_PASS: Fields = {"reassigned": ("reassigned_", FLAG), "relaxed": ("relaxed_", FLAG)}
METRIC: Fields = (
    LINEAR
    | ALPHA
    | CONVERGENCE
    | {
        "threshold": ("threshold_", number()),
        "l2": ("l2_", STRENGTH),
        "cv_results": ("cv_results_", optional(mapping(TEXT, array("candidates", **ANY_LABELS)))),
    }
)
MEMORY: Fields = {
    "atoms": ("W", array("responses", "variables")),
    "gram": ("gram", array("responses", "responses")),
    "products": ("products", array("responses", "variables")),
    "code_sizes": ("code_sizes", array("responses")),
    "squares": ("squares", STRENGTH),
    "n_rows": ("n_rows", COUNT),
    "idle": ("idle", array("responses", kinds="i")),
}
DICTIONARY: Fields = (
    LINEAR
    | ALPHA
    | {
        "code_alpha": ("code_alpha_", STRENGTH),
        "exclusive": ("exclusive_", STRENGTH),
        "objective": ("objective_", instance(Real)),
        "memory": ("_memory", optional(nested(Memory, "responses", "variables"))),
        "depth": ("_depth", SHARE),
        "n_iter": ("n_iter_", COUNT),
    }
)
PANEL: Fields = (
    LINEAR
    | INTERCEPTS
    | {
        "classes": ("classes_", distinct(array("responses", **ANY_LABELS))),
        "normalization": ("_normalization", nested(Normalization, "columns")),
        "genes": ("_genes", distinct(array("genes", kinds="i"))),
        "owners": ("_owners", array("genes", kinds="i")),
        "signs": ("_signs", array("genes", kinds="i")),
        "alternatives": ("_alternatives", array("genes", "alternatives", kinds="i")),
        "likeness": ("_likeness", array("genes", "alternatives")),
        "means": ("_means", array("responses", "genes", finite=False)),
        "detection": ("_detection", array("responses", "genes", finite=False)),
        "shares": ("_shares", array("responses")),
        "scores": ("_scores", optional(array("sizes", "scores", finite=False))),
        "confusion": ("_confusion", optional(array("responses", "responses"))),
    }
)
SELECTOR: Fields = HEADER | {"estimator": ("estimator_", nested(SparseLinearModel, "columns"))}
STABILITY: Fields = SELECTOR | {
    "frequencies": ("frequencies_", either(array("variables"), array("responses", "variables"))),
    "mean_sizes": ("_mean_sizes", array("lists")),
    "n_competing": ("_n_competing", COUNT),
}

# What `save` takes.
MODELS = {
    "Path": Schema(Path, PATH, relations.check_path),
    "TableModel": Schema(TableModel, TABLE_MODEL, relations.check_table_model),
    "TableEncoder": Schema(TableEncoder, ENCODER),
    "L1Regressor": Schema(L1Regressor, L1_REGRESSOR, relations.check_columns),
    "L1RegressorCV": Schema(L1RegressorCV, L1_REGRESSOR | L1_TUNING, relations.check_columns),
    "L1Survival": Schema(L1Survival, L1_SURVIVAL, relations.check_survival),
    "L1SurvivalCV": Schema(L1SurvivalCV, L1_SURVIVAL | L1_TUNING, relations.check_survival),
    "L1Classifier": Schema(L1Classifier, L1_CLASSIFIER, relations.check_l1_classes),
    "L1ClassifierCV": Schema(
        L1ClassifierCV, L1_CLASSIFIER | L1_TUNING | PATH_BY_CLASS, relations.check_l1_classes
    ),
    "AdditiveRegressor": Schema(AdditiveRegressor, ADDITIVE_REGRESSOR, relations.check_additive),
    "AdditiveClassifier": Schema(AdditiveClassifier, ADDITIVE_CLASSIFIER, relations.check_additive),
    "AdditiveSurvival": Schema(AdditiveSurvival, ADDITIVE_SURVIVAL, relations.check_additive),
    "NonoverlapClassifier": Schema(
        NonoverlapClassifier, NONOVERLAP | MULTILABEL, relations.check_softmax
    ),
    "NonoverlapClassifierCV": Schema(
        NonoverlapClassifierCV,
        NONOVERLAP | MULTILABEL | NONOVERLAP_TUNING | SECOND_PASS,
        relations.check_softmax,
    ),
    "NonoverlapRegressor": Schema(NonoverlapRegressor, OUTPUTS, relations.check_outputs),
    "NonoverlapRegressorCV": Schema(
        NonoverlapRegressorCV, OUTPUTS | NONOVERLAP_TUNING, relations.check_outputs
    ),
    "NonoverlapMetric": Schema(NonoverlapMetric, METRIC, relations.check_columns),
    "NonoverlapDictionary": Schema(NonoverlapDictionary, DICTIONARY, relations.check_columns),
    "MarkerPanel": Schema(MarkerPanel, PANEL, relations.check_panel),
    "ColumnSelector": Schema(ColumnSelector, SELECTOR),
    "StabilitySelector": Schema(StabilitySelector, STABILITY, relations.check_stability),
}
SCHEMAS = MODELS | {
    "Encoding": Schema(Encoding, ENCODING, relations.check_encoding),
    "Normalization": Schema(Normalization, NORMALIZATION, relations.check_normalization),
    "Training": Schema(Refiner, TRAINING, relations.check_refiner),
    "Memory": Schema(Memory, MEMORY),
    "Rows": Schema(Dataset, ROWS),
    "Options": Schema(Options, OPTIONS, relations.check_path_options),
    "BaselineHazard": Schema(BaselineHazard, BASELINE, relations.check_baseline),
}
KEYS = {schema.kind: key for key, schema in SCHEMAS.items()}
