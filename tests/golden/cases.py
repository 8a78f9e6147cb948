"""Fits whose results are pinned in expected.json, which the release fa2f2e1 wrote.

They use only the public interface, so `python -m tests.golden.cases` runs under any release.
"""

import contextlib
import io
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import sparsewise as sw
from sparsewise.cli import main

MOST_CANDIDATES = 12  # of cv_results_, evenly spaced, to keep the file small

# Unlike a Generator's, these draws are the same under every NumPy.
rng = np.random.RandomState(0)
X, NOISE = rng.normal(size=(120, 12)) * np.geomspace(1, 4, 12), rng.normal(size=(120, 3))
Y = 2 * X[:, 0] - X[:, 3] + 1.5 * NOISE[:, 0]
OUTPUTS, TWO = X[:, :3] + NOISE, np.where(Y > 0, "yes", "no")
THREE, WEIGHTS, GROUPS = OUTPUTS.argmax(axis=1), rng.uniform(0.5, 2, 120), np.arange(120) % 11
SITE = rng.choice(["north", "south", "west", ""], 120, p=[0.4, 0.3, 0.25, 0.05])
SITE[7] = "east"
TABLE = pd.DataFrame(X[:, :8], columns=list("abcdefgh")).assign(site=SITE, smoker=X[:, 9] > 0)
GAPS = TABLE.assign(a=TABLE.a.mask(rng.random(120) < 0.15))
NAMED_GAPS = TABLE.site.fillna("").replace("", "(missing)")
COST = Y + 3 * (SITE == "west")


def tuned(model, y, X=X, **given):
    model.fit(X, y, **given)
    count = len(model.cv_results_["alpha"])
    some = np.unique(np.linspace(0, count - 1, MOST_CANDIDATES).astype(int))
    return {
        "coef": model.coef_.tolist(),
        "intercept": np.asarray(model.intercept_).tolist(),
        "alpha": model.alpha_,
        "cv_results": {name: values[some].tolist() for name, values in model.cv_results_.items()},
    }


def stable(model, y, **given):
    selector = sw.StabilitySelector(model, n_subsamples=20).fit(X, y, **given)
    return {"frequencies": selector.frequencies_.tolist(), "bound": selector.false_selections_}


def command(table, flags, folder=False):
    with tempfile.TemporaryDirectory() as place, contextlib.redirect_stdout(io.StringIO()) as out:
        file = Path(place, "table.parquet" if folder else "table.csv")
        table.to_parquet(file) if folder else table.to_csv(file, index=False)
        assert main(["fit", place if folder else str(file), "--json", *flags.split()]) == 0
    return json.loads(out.getvalue())


Regressor, Classifier = sw.L1RegressorCV, sw.L1ClassifierCV
CASES = {
    "lasso": partial(tuned, Regressor(), Y),
    "lasso_sparse": partial(tuned, Regressor(standardize=True), Y, sparse.csr_array(X * (X > 0))),
    "lasso_grouped": partial(tuned, Regressor(rule="1se"), Y, sample_weight=WEIGHTS, groups=GROUPS),
    "lasso_relaxed": partial(tuned, Regressor(relax=True, scoring="r2"), Y),
    "lasso_ebic": partial(tuned, Regressor(rule="ebic"), Y),
    "huber": partial(tuned, Regressor(loss="huber", rule="1se"), Y),
    "absolute_ebic": partial(tuned, Regressor(loss="absolute", rule="ebic"), Y),
    "logistic": partial(tuned, Classifier(class_weight="balanced"), TWO),
    "logistic_auc": partial(tuned, Classifier(scoring="roc_auc"), TWO, sample_weight=WEIGHTS),
    "exponential": partial(tuned, Classifier(loss="exponential", rule="ebic"), TWO),
    "squared_hinge": partial(tuned, Classifier(loss="squared_hinge"), THREE),
    "multinomial": partial(tuned, Classifier(penalty_factor=np.arange(12) > 0), THREE),
    "nonoverlap": partial(tuned, sw.NonoverlapClassifierCV(random_state=3), THREE),
    "disjoint": partial(tuned, sw.NonoverlapClassifierCV(disjoint=True, rule="1se"), THREE),
    "outputs": partial(tuned, sw.NonoverlapRegressorCV(scoring="r2"), OUTPUTS),
    "outputs_grouped": partial(tuned, sw.NonoverlapRegressorCV(), OUTPUTS, groups=GROUPS),
    "stability": partial(stable, Regressor(), Y, groups=GROUPS),
    "stability_classes": partial(stable, sw.NonoverlapClassifier(0.05), THREE),
    "command": partial(command, GAPS.assign(y=COST), "--target y --stability"),
    "command_roles": partial(
        command,
        GAPS.assign(y=COST, w=WEIGHTS, who=GROUPS),
        "--target y --weights w --group who --keep h --drop g --seed 4",
    ),
    "command_huber": partial(command, GAPS.assign(y=COST), "--target y --loss huber"),
    "command_quantile": partial(
        command, TABLE.assign(y=COST), "--target y --loss quantile --quantile 0.8"
    ),
    "command_two": partial(  # the release took a kept column's gap for a level
        command, GAPS.assign(y=TWO, site=NAMED_GAPS), "--target y --keep site --seed 1"
    ),
    "command_three": partial(command, GAPS.assign(y=THREE), "--target y"),
    "command_kept_three": partial(command, TABLE.assign(y=THREE), "--target y --keep h"),
    "command_outputs": partial(
        command, GAPS.assign(u=COST, v=100 * OUTPUTS[:, 1]), "--target u --target v --disjoint"
    ),
    "command_noise": partial(command, TABLE.assign(y=NOISE[:, 1]), "--target y"),
    "command_folder": partial(command, GAPS.assign(y=COST), "--target y", folder=True),
}

if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(case())}" for name, case in CASES.items()]
    print("{\n" + ",\n".join(lines) + "\n}")
