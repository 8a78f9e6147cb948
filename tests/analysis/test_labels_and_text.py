"""Several yes/no targets, and columns of free text, from the table to new predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer

import sparsewise as sw
from sparsewise.cli import main
from sparsewise.terms.words import Words

OWN = {"billing": "invoice refund", "faults": "crash frozen", "sales": "quote licence"}
USUAL = "hello thanks today account product question urgent help team week morning customer"


def patients(n=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    frame["rash"] = np.where(2 * frame.a > rng.logistic(size=n), "Yes", "no")
    frame["fever"] = (2 * frame.b - 1.5 * frame.c - 1 > rng.logistic(size=n)).astype(float)
    frame.loc[:29, "fever"], frame.loc[25:39, "rash"] = np.nan, None
    return frame


def tickets(n=300, seed=0):
    rng = np.random.default_rng(seed)
    teams = rng.choice(list(OWN), n)
    words = [f"{OWN[team]} {USUAL} {' '.join(OWN.values())} {OWN[team]}".split() for team in teams]
    bodies = [", ".join(rng.choice(each, 12)).capitalize() + '.\n"The end"' for each in words]
    seats = rng.poisson(np.where(teams == "sales", 13, 9))
    return pd.DataFrame({"team": teams, "body": bodies, "seats": seats})


@pytest.fixture(scope="module")
def study():
    return sw.analyze(patients(), ["rash", "fever"], folds=3)


def test_each_label_has_its_list_and_a_missing_one_loses_no_row(study):
    record = study.to_dict()
    assert (record["task"], record["n_rows"]) == ("labels", 295)
    assert record["labels"] == {"rash": "Yes", "fever": "1"}
    assert record["confirmed"] == {"rash": ["a"], "fever": ["b", "c"]}
    assert record["directions"]["fever"]["c"] == "-"
    assert record["inference"]["fever"]["n_rows"] == 270


def test_a_saved_model_predicts_and_scores_each_label(study, tmp_path):
    new = patients(seed=1)
    new.to_csv(tmp_path / "new.csv", index=False)
    sw.save(study.model, tmp_path / "model.npz")
    files = [str(tmp_path / name) for name in ("model.npz", "new.csv", "out.csv")]
    assert main(["predict", *files[:2], "--out", files[2]]) == 0
    found, scores = pd.read_csv(files[2]), study.score(files[1])
    assert ((found.probability_rash > 0.5) == (found.prediction_rash == "Yes")).all()
    for name, yes in ("rash", "Yes"), ("fever", 1):
        known = new[name].notna()
        truth, chances = new[name][known] == yes, found[f"probability_{name}"][known]
        precision = metrics.average_precision_score(truth, chances)
        assert scores[f"average_precision_{name}"]["value"] == pytest.approx(precision)
        assert scores[f"auc_{name}"]["value"] == pytest.approx(
            metrics.roc_auc_score(truth, chances)
        )


def test_labels_get_intervals_stability_a_report_and_the_checks(tmp_path):
    frame = patients().assign(cream=lambda rows: (rows.rash == "Yes") + 0.01 * rows.d)
    options = {"intervals": True, "stability": True, "report": tmp_path / "page.html", "folds": 3}
    study = sw.analyze(frame, ["rash", "fever"], **options)
    assert ["cream"] in [
        w["columns"] for w in study.to_dict()["warnings"] if w["kind"] == "leakage"
    ]
    row = study.table.loc["fever", "b"]
    assert row.low < 2 < row.high
    assert row.stability == 1
    assert "The variables of each label" in (tmp_path / "page.html").read_text("utf-8")


def test_a_label_in_one_row_does_not_stop_the_outer_folds():
    frame = patients(610).assign(rare=np.arange(610) == 70)
    scores = sw.analyze(frame, ["rash", "fever", "rare"], holdout=True, folds=2).to_dict()[
        "holdout"
    ]
    assert scores["auc_rash"]["value"] > 0.7


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        (["rash", "ticked"], {}, "'ticked' needs two values to be a label, and has 1"),
        (["rash", "a"], {}, "all be numbers, or all have two values"),
        ("rash", {"task": "labels"}, "needs several targets"),
        (["rash", "fever"], {"keep": "a"}, "keep= takes one target"),
        (["rash", "fever"], {"loss": "hinge"}, "only the logistic loss"),
    ],
)
def test_what_labels_cannot_do_is_named(targets, options, message):
    frame = patients().assign(ticked=lambda rows: np.where(rows.a > 0, "x", None))
    with pytest.raises(ValueError, match=message):
        sw.analyze(frame, targets, **options)


def test_a_label_that_does_not_say_yes_is_named_by_its_value():
    frame = patients()
    frame["homeless"] = np.where(frame.pop("rash") == "Yes", "homeless", "housed")
    frame["sex"] = frame.pop("fever").map({0: "female", 1: "male"})
    study = sw.analyze(frame, ["homeless", "sex"], folds=2)
    directions = study.to_dict()["directions"]
    assert (directions["homeless"]["a"], directions["sex=male"]["b"]) == ("+", "+")
    assert list(study.predict(frame))[2:] == ["probability_homeless", "probability_sex=male"]


def test_numbers_of_two_values_can_still_be_amounts():
    frame = patients().assign(rash=lambda rows: (rows.rash == "Yes").astype(int))
    assert sw.analyze(frame, ["rash", "fever"], task="regression").to_dict()["task"] == "regression"


def test_each_class_gets_its_words_beside_other_columns(tmp_path):
    tickets().to_csv(tmp_path / "tickets.csv", index=False)
    out, page = tmp_path / "model.npz", tmp_path / "page.html"
    study = sw.analyze(tmp_path / "tickets.csv", "team", text="body", out=out, report=page, folds=3)
    record = study.to_dict()
    for team, words in OWN.items():
        assert {f"body: {word}" for word in words.split()} <= set(record["confirmed"][team])
    assert record["directions"]["sales"]["seats"] == "+"
    assert "words of body were weighted by 1 + log(count)" in record["methods"]

    model, new = sw.load(out), tickets(50, seed=1)
    new.loc[0, "body"], new.loc[1, "body"] = None, "Unheard of"
    peer = TfidfVectorizer(use_idf=False, sublinear_tf=True)
    weights = peer.fit_transform(new.body.fillna("")).toarray()
    X = pd.DataFrame(weights, columns=peer.get_feature_names_out()).add_prefix("body: ")
    X["seats"] = new.seats
    scores = [
        X[list(own)] @ list(own.values()) + record["intercept"][team]
        for team, own in record["coefficients"].items()
    ]
    odds = np.exp(np.column_stack(scores))
    assert model.predict_proba(new) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


def test_each_outer_fold_learns_its_own_words(monkeypatch):
    sizes, fit = [], Words.fit.__func__

    def spy(cls, training):
        sizes.append(len(training.frame))
        return fit(cls, training)

    monkeypatch.setattr(Words, "fit", classmethod(spy))
    frame = tickets(600).assign(hours=lambda rows: rows.body.str.count("crash") + rows.seats / 3)
    study = sw.analyze(frame[["body", "hours"]], "hours", text="body", holdout=True, folds=3)
    assert study.selected[0] == "body: crash"
    assert sorted(sizes) == [480] * 5 + [600]


def test_a_text_that_was_not_named_says_how_to_use_it():
    with pytest.raises(ValueError, match="to use the words of 'body', give it as text="):
        sw.analyze(tickets()[["team", "body"]], "team")
    assert "give it as text=" in " ".join(sw.analyze(tickets(), "team", folds=2).notes)
    with pytest.raises(ValueError, match="text='seats' has no word"):
        sw.analyze(tickets(), "team", text="seats")
