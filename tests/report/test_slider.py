"""Every model that the slider shows is a solution of the analysis's own problem."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

import sparsewise as sw
from sparsewise._text import visible
from sparsewise.report import slider
from tests.report.cases import HOUSES, REWRITE

NUMBERS = HOUSES[["area", "age", "noise", "price"]].head(80)
DRAG = """
const slider = document.getElementById("slider");
slider.value = arguments[0];
slider.dispatchEvent(new Event("input"));
"""


def alpha(reader):
    return float(reader["#alpha"].get_property("value"))


def size(reader):
    return int((reader.table("variables").variable != "(intercept)").sum())


def shown(reader, study):
    """The coefficients, shaped as the model's, and the intercepts."""
    table, findings = reader.table("variables", exact=True), study._findings
    names = [*map(visible, findings.model.encoding.labels), "(intercept)"]
    values = np.zeros((len(findings.responses), len(names)))
    for row in table.itertuples(index=False):
        response = findings.responses.index(row[0]) if len(values) > 1 else 0
        values[response, names.index(row.variable)] = row.coefficient
    return values[:, :-1], values[:, -1]


def assert_shows(reader, study, coef, intercept, tolerance=1e-5):
    found, scales = shown(reader, study), study._findings.scales
    effects = np.atleast_2d(coef) * scales
    np.testing.assert_allclose(found[0] * scales, effects, atol=tolerance * abs(effects).max())
    np.testing.assert_allclose(found[1], intercept, rtol=10 * tolerance, atol=tolerance)


@pytest.mark.parametrize("case", ["long_list", "five_classes", "plain_prices", "small_units"])
def test_it_writes_the_table_of_the_findings_digit_for_digit(reader, request, case):
    reader.explore(request.getfixturevalue(case))
    findings = reader.table("variables")
    assert "terms in the model" in reader["#chart"].text
    reader.run(REWRITE)
    table = reader.table("variables")
    pd.testing.assert_frame_equal(table, findings.iloc[:, : table.shape[1]])


@pytest.mark.parametrize("way_back", ["#reset", "#explore summary"])
def test_there_is_one_table_which_says_when_it_is_not_the_finding(reader, prices, way_back):
    reader.explore(prices)
    findings = reader["#variables"].text
    reader["#slider"].send_keys(Keys.ARROW_LEFT)
    assert reader.run("return document.querySelectorAll('table:has(.plot)').length") == 1
    assert reader["#variables h2"].text.startswith("Not the chosen model")
    third_row = reader["#variables tbody tr:nth-child(3)"]
    assert reader.run("return arguments[0].getBoundingClientRect().bottom", third_row) < 657
    reader[way_back].click()
    reader._wait(lambda: reader["#variables"].text == findings)


def test_it_shows_the_exact_model_anywhere_and_returns(reader, long_list):
    reader.explore(long_list)
    (path,), seen = long_list._findings.choice.paths, []
    for position in (0.13, 0.4, 0.77, 1):
        reader.run(DRAG, position)
        assert_shows(reader, long_list, *path.at(max(alpha(reader), path.alphas[-1])))
        seen.append(alpha(reader))
    assert seen[-1] == pytest.approx(path.alphas[-1])
    assert not np.isclose(seen[1], path.alphas).any()
    assert reader["#variables h2"].text.endswith("under a weaker penalty")
    reader["#alpha"].send_keys(Keys.CONTROL, "a", Keys.NULL, "1.234", Keys.ENTER)
    assert_shows(reader, long_list, *path.at(1.234))
    reader["#reset"].click()
    assert alpha(reader) == pytest.approx(long_list.to_dict()["alpha"])


def test_a_key_adds_or_drops_one_term(reader, plain_prices):
    reader.explore(plain_prices)
    start, sizes = size(reader), []
    for key in [Keys.ARROW_LEFT] * 3 + [Keys.ARROW_RIGHT] * 3:
        reader["#slider"].send_keys(key)
        sizes.append(size(reader) - start)
    assert sizes == [-1, -2, -3, -2, -1, 0]
    assert reader["#variables h2"].text == "Effects on price"
    reader["#previous"].click()
    assert size(reader) == start - 1


def test_beside_a_pruned_model_it_shows_the_lasso_and_says_so(reader, prices):
    assert prices.to_dict()["pruned"]
    reader.explore(prices)
    reader["#previous"].click()
    (path,) = prices._findings.choice.paths
    assert_shows(reader, prices, *path.at(alpha(reader)))
    assert "this is the plain lasso's" in reader["#variables"].text


def test_it_reaches_the_middle_of_a_jump_at_fixed_alpha(reader):
    reader.explore(study := sw.analyze(NUMBERS, "price", loss="absolute", folds=2))
    (path,) = study._findings.choice.paths
    first = np.flatnonzero(np.diff(path.l1_norms))[0]
    assert path.alphas[first] == path.alphas[first + 1]
    reader.run(DRAG, reader.run(f"return (stops[{first}] + stops[{first + 1}]) / 2"))
    np.testing.assert_allclose(shown(reader, study)[0], path.coefs[[first + 1]].toarray() / 2, 1e-5)


def test_on_a_grid_it_stops_only_at_solved_models(reader):
    study = sw.analyze(NUMBERS.assign(price=NUMBERS.price > 5e5), "price", folds=2)
    reader.explore(study)
    reader.run(DRAG, 0.3333)
    (path,) = study._findings.choice.paths
    (place,) = np.flatnonzero(np.isclose(path.alphas, alpha(reader)))
    assert_shows(reader, study, path.coefs[[place]].toarray(), path.intercepts[place])


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"loss": "squared_hinge"}, sw.L1Classifier(loss="squared_hinge")),
        ({"l1_ratio": 0.9}, sw.L1Classifier(l1_ratio=0.9)),
    ],
)
def test_several_classes_slide_together(reader, options, model):
    X, kind = NUMBERS.drop(columns="price"), pd.qcut(NUMBERS.price, 3, list("abc")).astype(str)
    reader.explore(study := sw.analyze(X.assign(kind=kind), "kind", folds=2, **options))
    reader["#slider"].send_keys(Keys.ARROW_RIGHT)
    assert alpha(reader) < study.to_dict()["alpha"]
    model.set_params(alpha=alpha(reader), standardize=True).fit(X, kind)
    assert_shows(reader, study, model.coef_, model.intercept_, 1e-3)


def test_several_targets_slide_along_their_own_model_in_their_own_units(reader):
    X, Y = (
        HOUSES[["area", "age", "noise"]],
        HOUSES[["price"]].assign(u=HOUSES.noise + HOUSES.age / 50),
    )
    reader.explore(study := sw.analyze(X.join(Y), list(Y), folds=2))
    reader["#slider"].send_keys(Keys.ARROW_LEFT)
    record, units = study.to_dict(), Y.std(ddof=0).to_numpy()
    assert size(reader) == np.count_nonzero(study.model.coef) - 1
    strengths = {name: record[name] for name in ("ldd", "exclusive")}
    model = sw.NonoverlapRegressor(alpha(reader), standardize=True, **strengths).fit(X, Y / units)
    assert_shows(reader, study, model.coef_ * units[:, None], model.intercept_ * units, 1e-3)


def test_a_second_pass_is_reported_and_is_made_for_the_neighbours_too(reader):
    X, codes, _ = sw.datasets.make_nonoverlap_classes(400, n_classes=4, random_state=1)
    table = pd.DataFrame(X).add_prefix("gene").assign(kind=np.array(list("abcd"))[codes])
    study = sw.analyze(table, "kind", holdout=False, folds=3, terms="linear")
    assert study._findings.choice.reassigned
    assert "Bayes factors" in study.to_dict()["methods"]
    reader.explore(study)
    assert "shrunk" not in reader["main"].text + str(study)
    reader.run("show(models.chosen + 1)")
    strongest = abs(shown(reader, study)[0]).max()
    assert strongest > 0.9 * abs(study.model.coef).max()  # the lasso's own would be far smaller


def test_a_path_beyond_the_budget_is_thinned_and_stays_exact(reader, monkeypatch):
    monkeypatch.setattr(slider, "BUDGET", 150)
    reader.explore(study := sw.analyze(NUMBERS, "price", loss="huber", folds=2))
    (path,) = study._findings.choice.paths
    assert reader.run("return models.alphas.length") < len(path.alphas) / 2
    reader.run(REWRITE)
    assert_shows(reader, study, study.model.coef, study.model.intercept)
    for position in np.linspace(0.05, 0.95, 7):
        reader.run(DRAG, position)
        assert_shows(reader, study, *path.at(max(alpha(reader), path.alphas[-1])))
