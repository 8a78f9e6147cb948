"""One model of every kind. The files in version*/ were saved from these, and must never change."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold, RepeatedKFold

import sparsewise as sw
from sparsewise.cli import main
from sparsewise.outcomes.matched import Matched
from sparsewise.terms.categories import Categories
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.numbers import Numbers

# Arithmetic, unlike a random generator, gives the same rows under every NumPy.
X = pd.DataFrame(np.sin(np.arange(1.0, 161).reshape(40, 4) ** 2), columns=["a", "b", "c", "é"])
Y = X.a - 2 * X.b + 0.3 * np.cos(np.arange(40) ** 2)
OUTPUTS = pd.DataFrame({"u": Y, "v": X.c})
TWO, THREE = np.where(Y > 0, "yes", "no"), X.iloc[:, :3].idxmax(axis=1)
SHORT = {"alphas": 3, "ldds": [0], "exclusives": [0.1], "cv": 2}
EXPECTILE = sw.losses.PiecewiseQuadratic([0], [(0.2, 0, 0), (0.8, 0, 0)])
TABLE = X.assign(a=X.a.mask(X.index % 9 == 0), site=np.resize(["north", "south", "wést"], 40))
COUNTS, TIMES = np.round(np.exp(Y / 2)), np.column_stack([np.exp(-Y), np.arange(40) % 4 > 0])
READS = np.round(np.exp(2 * X))


def from_the_command(y):
    with tempfile.TemporaryDirectory() as folder:
        TABLE.assign(y=y).to_csv(table := Path(folder, "table.csv"), index=False)
        assert main(["fit", str(table), "--target", "y", "--out", f"{folder}/model.npz"]) == 0
        return sw.load(f"{folder}/model.npz")


CASES = {
    "table": lambda: from_the_command(Y + 2 * (TABLE.site == "wést")),
    "table_classes": lambda: from_the_command(THREE.mask(TABLE.site == "south", "d")),
    "path": lambda: sw.l1_path(X, Y, "huber"),
    "grid_path": lambda: sw.l1_path(sparse.csc_array(X), np.sign(Y), "logistic", standardize=True),
    "regressor": lambda: sw.L1Regressor(
        0.01, loss=EXPECTILE, penalty_factor=pd.Series([0.0, 1, 2, 1], X.columns)
    ).fit(X, Y),
    "regressor_cv": lambda: sw.L1RegressorCV(cv=RepeatedKFold(n_splits=2, n_repeats=1)).fit(X, Y),
    "classifier": lambda: sw.L1Classifier(loss="hinge", class_weight={"a": 2}).fit(X, THREE),
    "classifier_cv": lambda: sw.L1ClassifierCV(cv=KFold(2), alpha_min_ratio=0.1).fit(X, TWO),
    "nonoverlap": lambda: sw.NonoverlapClassifier().fit(X, THREE),
    "nonoverlap_cv": lambda: sw.NonoverlapClassifierCV(**SHORT).fit(X, THREE),
    "outputs": lambda: sw.NonoverlapRegressor().fit(X, Y),
    "outputs_cv": lambda: sw.NonoverlapRegressorCV(**SHORT).fit(X, OUTPUTS),
    "metric": lambda: sw.NonoverlapMetric(2, max_features=2, cv=2).fit(X, THREE),
    "dictionary": lambda: sw.NonoverlapDictionary(2).fit(X),
    "stability": lambda: sw.StabilitySelector(sw.L1Regressor(0.1), n_subsamples=4).fit(X, Y),
}
# Version 1 could not hold these.
SINCE_VERSION_2 = {
    "encoder": lambda: sw.TableEncoder(reference={"site": "north"}, min_level_rows=14).fit(TABLE),
    "encoded_regressor": lambda: sw.L1RegressorCV(cv=2, random_state=0).fit(TABLE, Y),
    "encoded_classifier": lambda: sw.NonoverlapClassifier(positive=True).fit(TABLE, THREE),
    "encoded_stability": lambda: sw.StabilitySelector(sw.L1Classifier(), n_subsamples=2).fit(
        TABLE, TWO
    ),
    "paths_by_class": lambda: sw.L1ClassifierCV(loss="exponential", cv=2, alpha_min_ratio=0.3).fit(
        X, THREE
    ),
    "counts": lambda: sw.L1RegressorCV(
        loss="poisson", l1_ratio=[0.5, 1], feature_groups="columns", alphas=4, cv=2
    ).fit(TABLE, COUNTS, exposure=1 + X.c.abs()),
    "chosen_alphas": lambda: sw.l1_path(X, Y, alphas=[1, 0.1]),
    "survival": lambda: sw.L1Survival(ties="breslow").fit(X, TIMES, offset=X.c),
    "survival_cv": lambda: sw.L1SurvivalCV(alphas=5, cv=2).fit(TABLE, TIMES, strata=TWO),
    "panel": lambda: sw.MarkerPanel(2, exclude=["é"], normalize=True, cv=2).fit(READS, THREE),
    "table_survival": lambda: (
        sw.analyze(
            TABLE.assign(t=TIMES[:, 0], died=TIMES[:, 1]),
            "t",
            event="died",
            strata="site",
            offset="c",
        ).model
    ),
}
CASES |= SINCE_VERSION_2
# Nor version 2 these.
BENT = 4 * X.a.abs() + X.b
SINCE_VERSION_3 = {
    "additive": lambda: sw.AdditiveRegressor(interact=[("b", "site")], cv=2).fit(TABLE, BENT),
    "additive_classifier": lambda: sw.AdditiveClassifier(cv=2).fit(X, TWO),
    "additive_survival": lambda: sw.AdditiveSurvival(cv=2).fit(X, TIMES),
    "table_shapes": lambda: sw.analyze(TABLE.assign(y=BENT), "y", interact="b:site").model,
    "selector": lambda: sw.ColumnSelector(sw.L1Regressor(0.1)).fit(TABLE, Y),
}
CASES |= SINCE_VERSION_3

NOTES = np.where(X.b > 0, "fever and cough", np.where(X.c > 0, "cough", "slept well"))
WHOLE = TABLE.assign(note=NOTES, years=1 + X.c.abs(), pair=np.arange(40) // 2, trials=9)
# For the kinds of outcome and of term that an analysis takes only on enough evidence.
LONG = pd.concat([WHOLE.assign(b=X.b + k / 50, pair=WHOLE.pair + 20 * k) for k in range(5)])
LONG = LONG.reset_index(drop=True)
NOISE = np.cos(np.arange(200) ** 2)
SIGNAL = LONG.c - 2 * LONG.b + NOISE


def analyzed(columns, y, others=None, **options):
    frame = LONG[["b", "c", *columns.split()]].assign(y=y, **others or {})
    options = {"target": "y", "terms": "linear", "folds": 2, "holdout": False} | options
    return sw.analyze(frame, intervals=False, **options).model


# These are slower to fit, so the tests only open their files.
SAVED_IN_VERSION_3 = SINCE_VERSION_3 | {
    "table_amounts": lambda: analyzed(
        "a site", SIGNAL + 4 * LONG.a.isna() + 2 * (LONG.site == "north")
    ),
    "table_curve": lambda: analyzed("", 4 * LONG.c.abs() + LONG.b + NOISE / 4, terms="curves"),
    "table_text": lambda: analyzed("note", NOISE + 3 * (LONG.note == "cough"), text="note"),
    "table_logged": lambda: analyzed("", np.exp(SIGNAL), log_target=True),
    "table_skewed": lambda: analyzed("", np.exp(2.5 * (LONG.c - LONG.b) + NOISE / 9)),
    "table_several": lambda: analyzed("", SIGNAL, {"z": LONG.c - NOISE}, target=["y", "z"]),
    "table_counts": lambda: analyzed("years", np.exp(SIGNAL / 2).round(), exposure="years"),
    "table_classes": lambda: analyzed("", np.where(SIGNAL > 0, "yes", "no")),
    "table_labels": lambda: analyzed("", SIGNAL > 0, {"z": LONG.c > NOISE}, target=["y", "z"]),
    "table_grades": lambda: analyzed("", SIGNAL.round().clip(-1, 2), task="ordinal"),
    "table_shares": lambda: analyzed("trials", (SIGNAL + 4).round().clip(0, 9), trials="trials"),
    "table_matched": lambda: analyzed("pair", SIGNAL.groupby(LONG.pair).rank() > 1, strata="pair"),
    "table_survival": lambda: analyzed(
        "site", np.exp(-SIGNAL).round(1) + 1, {"e": LONG.index % 4 > 0}, event="e", strata="site"
    ),
    "table_competing": lambda: analyzed(
        "",
        np.exp(-SIGNAL).round(1) + 1,
        {"e": LONG.index % 3},
        event="e",
        event_value=1,
        censored=0,
    ),
    "labels": lambda: sw.L1Classifier(0.02).fit(X, X[["a", "b"]] > 0),
    "nonoverlap_labels": lambda: sw.NonoverlapClassifier().fit(X, X[["a", "b"]] > 0),
    "ordinal": lambda: sw.L1Classifier(0.02, loss="ordinal").fit(X, Y.round().clip(-1, 1)),
}


def behaviour(model):
    """All that a program can learn from a model, as JSON would hold it."""
    if isinstance(model, sw.Path):
        names = [
            "alphas",
            "intercepts",
            "l1_norms",
            "gaps",
            "exact",
            "stop_reason",
            "feature_names",
        ]
        between = 0.37 * model.alphas[0]
        rows = X if model.coefs.shape[1] == X.shape[1] else np.eye(model.coefs.shape[1])
        extra = {"predict": model.predict(rows, between), "events": repr(model.events)}
    elif not hasattr(model, "fit"):
        names, new = ["selected_", "classes_"], WHOLE.replace("north", "east")
        has_chances = model.classes_ is not None and not isinstance(model.outcome, Matched)
        methods = ["predict", "predict_proba"] if has_chances else ["predict"]
        with warnings.catch_warnings(action="ignore"):  # of the gaps and the unseen category
            extra = {name: getattr(model, name)(new) for name in methods}
            if model.outcome.task == "survival":
                extra["survival"] = model.predict_survival(TABLE, [0.5, 2])
    else:
        names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
        methods = ["predict", "predict_proba", "decision_function", "transform"]
        rows = TABLE if model.n_features_in_ == TABLE.shape[1] else X
        rows = READS if isinstance(model, sw.MarkerPanel) else rows
        inputs = dict.fromkeys(getattr(model, "_row_inputs", ()), 2.0)
        extra = {
            name: getattr(model, name)(rows, **inputs) for name in methods if hasattr(model, name)
        }
    return _plain({name: getattr(model, name) for name in names} | extra)


def _learned(encoding):
    """All that an encoding holds, laid out as in version 2."""
    fills, categories = {}, encoding.terms_of(Categories)
    for term in encoding.terms_of(Numbers):
        fills |= zip(term.variables, term.fills, strict=True)
    for term in categories:
        fills |= zip(term.variables, term.unseen, strict=True)
    return {
        "columns": encoding.columns,
        "fills": [fills.get(variable, 0.0) for variable in encoding.variables],
        "references": encoding.references,
        "pooled": {term.name: term.pooled for term in categories if term.pooled},
        "flagged": encoding.flagged,
    }


def _plain(value):
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Encoding):
        return _plain(_learned(value))
    if isinstance(value, sw.Path) or hasattr(value, "fit"):
        return behaviour(value)
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if isinstance(value, np.ndarray | np.generic | tuple | list):
        return np.asarray(value).tolist()
    return value if isinstance(value, str | int | float | None) else repr(value)
