"""What must hold among the fields of a saved model, once each has its declared type."""

from typing import Any

import numpy as np

from sparsewise.data.counts import Normalization
from sparsewise.data.survival import as_survival
from sparsewise.estimators.additive import AdditiveModel
from sparsewise.estimators.l1.classifier import _Classifier
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.losses.baseline_hazard import BaselineHazard
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.models.field_types import (
    Sizes,
    agree,
    require,
)
from sparsewise.models.table_model import TableModel
from sparsewise.options import ROLES
from sparsewise.panels.curve import curve_sizes
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.path.options import Options, check_options
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import linear_part


def check_path(path: Path, sizes: Sizes) -> None:
    require(len(path.alphas) and (np.diff(path.alphas) <= 0).all(), "alphas that do not rise")
    require(path.alphas[-1] >= 0, "alphas of 0 or more")
    require(sizes["crossing parts"] == 2, "crossings of a vertex and a row")
    vertices = path._crossings[:, 0]
    require(((vertices >= 0) & (vertices < len(path.alphas))).all(), "crossings on the path")
    require(path._refine is None or path._refine.options.loss == path.loss, "rows of the same loss")
    require(path._whole is None or path._whole._whole is None, "a whole path")


def check_refiner(refiner: Refiner, sizes: Sizes) -> None:
    data, loss = refiner.data, implementation(refiner.options.loss)
    solvable = refiner.options.family is not None or refiner.options.loss != Squared()
    require(solvable, "rows only for a path on a grid")
    require(data.y.ndim == 1 + loss.for_survival, "outcomes that suit the loss")
    as_survival(data.y, data.weights) if loss.for_survival else loss.check_response(data.y)
    require(not loss.for_classes or (np.abs(data.y) == 1).all(), "classes of -1 and 1")
    require(data.weights.min() >= 0 and np.isclose(data.weights.sum(), 1), "weights that sum to 1")
    require(
        data.strata is None or 0 <= data.strata.min() <= data.strata.max() < len(data.y), "codes"
    )


def check_path_options(options: Options, sizes: Sizes) -> None:
    require(options.factors.min() >= 0, "penalty factors of 0 or more")
    if options.groups is not None:  # compiled code trusts them
        present = np.unique(options.groups)
        require(np.array_equal(present, np.arange(len(present))), "groups numbered from 0")
    check_options(
        options.loss, options.factors, 0, False, False, False, options.l1_ratio, options.groups
    )


def check_baseline(baseline: BaselineHazard, sizes: Sizes) -> None:
    strata, count = baseline.strata, max(len(baseline.labels), 1)
    require(len(strata) and 0 <= strata.min() <= strata.max() < count, "a label for each stratum")
    order = np.lexsort((baseline.times, strata))
    require((np.diff(order) > 0).all(), "times in order")


def check_survival(model: Any, sizes: Sizes) -> None:
    check_columns(model, sizes)
    require(implementation(model.loss_).for_survival, "the Cox loss")


def check_encoding(encoding: Encoding, sizes: Sizes) -> None:
    sources = {name for term in encoding.terms for name in term.sources}
    require(sources == set(encoding.names), "terms for just the columns")
    for term in encoding.terms:
        require(term.sources.items() <= encoding.columns.items(), "one type for each column")
    require(len(set(encoding.variables)) == len(encoding.variables), "no variable twice")
    require(not encoding.is_numeric or encoding.terms[0].groups == encoding.names, "their order")
    agree(sizes, "variables", len(encoding.owners))


def check_normalization(scale: Normalization, sizes: Sizes) -> None:
    require((scale.total is None) == (scale.shares is None), "a total just if there are shares")


def check_columns(model: Any, sizes: Sizes) -> None:
    require(sizes["variables"] and sizes.get("responses", 1), "coefficients")
    if model.encoder_ is None:
        agree(sizes, "variables", sizes["columns"])


def check_l1_classes(model: Any, sizes: Sizes) -> None:
    check_columns(model, sizes)
    _check_classes(model, sizes, model.multilabel_)


def _check_classes(model: _Classifier, sizes: Sizes, multilabel: bool) -> None:
    thresholds = model.thresholds_
    ordinal = implementation(model.loss_).for_grades
    require(ordinal == (thresholds is not None), "thresholds just for the ordinal loss")
    if thresholds is not None:
        agree(sizes, "classes", len(thresholds) + 1)
        require((np.diff(thresholds) > 0).all(), "thresholds that rise")
    one_row = ordinal or (sizes["classes"] == 2 and not multilabel)
    agree(sizes, "responses", 1 if one_row else max(sizes["classes"], 2))


def check_additive(model: AdditiveModel, sizes: Sizes) -> None:
    agree(sizes, "ends", 2)
    agree(sizes, "linear variables", len(linear_part(model.encoding_).owners))
    encoder = model.encoder_
    agree(sizes, "linear variables", len(encoder.encoding_.owners) if encoder else sizes["columns"])
    if "classes" in sizes:
        assert isinstance(model, _Classifier)
        _check_classes(model, sizes, multilabel=False)


def check_softmax(model: Any, sizes: Sizes) -> None:
    check_columns(model, sizes)
    require(sizes["responses"] > 1, "two classes or more")


def check_panel(panel: MarkerPanel, sizes: Sizes) -> None:
    check_softmax(panel, sizes)
    agree(sizes, "sizes", len(curve_sizes(sizes["genes"])))
    agree(sizes, "scores", 3)
    require(sizes["alternatives"] and panel._shares.min() > 0, "alternatives and classes")
    for positions, low, axis in (
        (panel._genes, 0, "columns"),
        (panel._alternatives, -1, "columns"),
        (panel._owners, 0, "responses"),
    ):
        require(low <= positions.min() and positions.max() < sizes[axis], f"positions of {axis}")


def check_outputs(model: Any, sizes: Sizes) -> None:
    check_columns(model, sizes)
    require(sizes["responses"] == 1 or not model._flat, "one output where y was a vector")


def check_stability(selector: StabilitySelector, sizes: Sizes) -> None:
    shape = selector.estimator_.coef_.shape
    require(selector.frequencies_.shape == shape, "a frequency for each coefficient")


def check_table_model(model: TableModel, sizes: Sizes) -> None:
    agree(sizes, "responses", len(model.outcome.responses))
    agree(sizes, "ends", 2)
    require(model.outcome.null is None or np.isfinite(model.outcome.null).all(), "a finite null")
    kinds = {name: type(each) for name, each in model.outcome.companions().items()}
    found = {name: type(each.outcome) for name, each in model.companions.items()}
    require(found == kinds, "a model for each of the outcome's companions")
    for role, declared in ROLES.items():
        if declared.labels and not declared.of_target:
            has_levels = model.outcome.levels_of(role) is not None
            require((role in model.inputs) == has_levels, f"a column of {role} just if it has any")
