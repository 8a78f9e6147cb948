from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import sparsewise as sw

W = np.array([[0, 2.0, 0, 1, 0], [-3, 0, 0, 0.5, 0], [0, 0, 0, 0, 0]])


def texts(labels):
    return [label.get_text() for label in labels]


def assert_apart(ax):
    ax.figure.draw_without_rendering()
    for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [label.get_window_extent().shrunk(0.8, 0.8) for label in labels]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_no_function_is_shadowed_by_a_module():
    import sparsewise.report.page  # noqa: F401

    assert all(callable(getattr(sw.plot, name)) for name in sw.plot.__all__)


@pytest.mark.parametrize("form", [np.ndarray.tolist, sparse.csr_array])
def test_supports_groups_the_used_variables_under_their_strongest_response(ax, form):
    assert sw.plot.supports(form(W), ax) is ax
    assert texts(ax.get_yticklabels()) == ["x1", "x3", "x0"]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), W.T[[1, 3, 0]])
    assert texts(ax.texts) == ["2", "1", "0.5", "−3"]


def test_supports_takes_its_names_from_a_model(ax, markers):
    sw.plot.supports(markers, ax)
    assert texts(ax.get_xticklabels()) == ["$a$", "<b>", "_c"]
    assert {r"$\oops$", "</script><b>", "_first"} <= set(texts(ax.get_yticklabels()))
    assert ax.images[0].get_array().count() == markers.support_.sum()


def test_supports_of_thousands_of_variables_loses_no_class_and_keeps_names_apart(ax):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(40, 6000)) * (rng.random((40, 6000)) < 0.03)
    weights[17] = np.eye(1, 6000, 5) * 1e-6
    sw.plot.supports(pd.DataFrame(weights, [f"class number {k}" for k in range(40)]), ax)
    assert ax.images[0].get_array().count(axis=0).min() == 1
    assert len(ax.get_xticklabels()) == 40
    assert len(ax.get_yticklabels()) > 8
    assert_apart(ax)


def test_one_response_is_drawn_as_bars_of_the_largest(ax):
    coef = np.arange(200.0) * (-1) ** np.arange(200)
    widths = [bar.get_width() for bar in sw.plot.supports(coef, ax).patches]
    assert widths == list(coef[::-1][: len(widths)])
    assert texts(ax.get_yticklabels())[:2] == ["x199", "x198"]
    assert f"({199 - len(widths)} smaller" in ax.get_xlabel()
    assert_apart(ax)


def test_long_names_that_differ_only_in_the_middle_are_told_apart(ax):
    names = [f"measurement_of_plasma_protein_{k}_at_the_baseline_visit" for k in (1, 2, 11, 112)]
    sw.plot.supports(pd.Series([4.0, 3, 2, 1], names), ax)
    shown = texts(ax.get_yticklabels())
    assert all(f"_{k}_" in text for k, text in zip((1, 2, 11, 112), shown, strict=True))
    assert max(map(len, shown)) <= 28


# `curves` takes a whole figure, and not axes.
@pytest.mark.parametrize("name", [name for name in sw.plot.__all__ if name != "curves"])
def test_labels_stay_in_a_figure_that_has_no_layout_engine(name, lasso, markers, selector, panel):
    models = {"path": lasso, "stability": selector, "dotplot": panel, "panel_curve": panel}
    model = models.get(name, markers)
    figure = Figure(figsize=(6.4, 4.8))
    box = getattr(sw.plot, name)(model, figure.subplots()).get_tightbbox()
    assert box.min.min() >= 0
    assert np.all(box.max <= figure.bbox.max)


def test_overlap_shows_each_pair_and_the_mean(ax):
    assert sw.plot.overlap(pd.DataFrame(W, list("abc")), ax) is ax
    expected = [[-1, 1 / 3, 0], [1 / 3, -1, 0], [0, 0, -1]]
    np.testing.assert_allclose(ax.images[0].get_array().filled(-1), expected)
    assert ax.get_title() == "Mean overlap 0.11"
    assert texts(ax.get_yticklabels()) == list("abc")


def test_overlap_of_many_classes_keeps_names_apart(ax):
    assert_apart(sw.plot.overlap(np.random.default_rng(0).random((150, 50)) < 0.2, ax))


def test_cross_validation_shows_the_scores_the_choice_and_the_sizes(ax, lasso):
    assert sw.plot.cross_validation(lasso, ax) is ax
    results, top = lasso.cv_results_, ax.child_axes[0]
    np.testing.assert_equal(ax.lines[0].get_data(), [results["alpha"], -results["mean_test_score"]])
    assert ax.lines[-1].get_xdata()[0] == lasso.alpha_
    sizes = [np.count_nonzero(lasso.path_.at(alpha)[0]) for alpha in top.get_xticks()]
    assert texts(top.get_xticklabels()) == list(map(str, sizes))


def test_cross_validation_draws_pruned_refits_beside_the_curve(ax, table, response):
    model = sw.L1RegressorCV(prune=True, random_state=0).fit(table, response)
    sw.plot.cross_validation(model, ax)
    points = np.array([model.cv_results_["alpha"], -model.cv_results_["mean_test_score"]])
    is_lasso = np.isnan(model.cv_results_["threshold"])
    np.testing.assert_equal(ax.lines[0].get_data(), points[:, is_lasso])
    np.testing.assert_equal(ax.lines[1].get_data(), points[:, ~is_lasso])
    assert ax.lines[1].get_label() == "pruned refits"


@pytest.mark.parametrize("options", [{"rule": "ebic"}, {"alpha_min_ratio": 0}, {"max_features": 0}])
def test_cross_validation_keeps_the_choice_in_view(ax, table, response, options):
    model = sw.L1RegressorCV(**options).fit(table[:30], response[:30])
    sw.plot.cross_validation(model, ax)
    assert ax.viewLim.contains(*ax.lines[1].get_xydata()[0])
    assert ax.lines[1].get_xdata()[0] == model.alpha_


def test_the_counts_stand_over_their_alphas_on_an_axis_that_reaches_zero(ax, table, response):
    model = sw.L1RegressorCV(alpha_min_ratio=0).fit(table, response)
    top = sw.plot.cross_validation(model, ax).child_axes[0]
    ax.figure.draw_without_rendering()
    pixels = top.transData.transform([(tick, 0) for tick in top.get_xticks()])
    alphas = np.abs(ax.transData.inverted().transform(pixels)[:, 0]) * (1 + 1e-9)
    sizes = [np.count_nonzero(model.path_.at(alpha)[0]) for alpha in alphas]
    assert ax.get_xscale() == "symlog"
    assert texts(top.get_xticklabels()) == list(map(str, sizes))


def test_a_score_that_is_no_error_keeps_its_sign(ax, table, response):
    model = sw.L1RegressorCV(scoring="r2", cv=2, alphas=5).fit(table, response)
    sw.plot.cross_validation(model, ax)
    np.testing.assert_equal(ax.lines[0].get_ydata(), model.cv_results_["mean_test_score"])
    assert "higher is better" in ax.get_ylabel()


def test_cross_validation_of_noise_shows_the_error_rising(ax, table):
    model = sw.L1ClassifierCV(cv=3, standardize=True).fit(table, np.arange(60) % 2)
    sw.plot.cross_validation(model, ax)
    assert np.mean(-model.cv_results_["mean_test_score"] < ax.get_ylim()[1]) >= 0.5


def test_cross_validation_has_a_curve_for_each_strength_with_the_chosen_first(ax, markers):
    labels = texts(sw.plot.cross_validation(markers, ax).get_legend().texts)
    assert labels[0] == f"ldd 0, exclusive {markers.exclusive_:g}"
    assert sorted(labels) == [
        "chosen",
        "ldd 0, exclusive 0",
        "ldd 0, exclusive 0.1",
        "± 1 standard error",
    ]


def test_tradeoff_steps_are_the_best_score_within_each_limit(ax, markers):
    assert sw.plot.tradeoff(markers, ax) is ax
    shared, scores = markers.cv_results_["overlap"], markers.cv_results_["mean_test_score"]
    limits, steps = next(line for line in ax.lines if "best" in line.get_label()).get_data()
    np.testing.assert_array_equal(steps, [-scores[shared <= limit].max() for limit in limits])
    assert ax.containers[0][0].get_xydata().tolist() == [
        [markers.overlap_, -scores[markers.best_index_]]
    ]


def test_stability_shows_every_kept_variable_under_its_class(ax, selector):
    assert sw.plot.stability(selector, ax) is ax
    widths = np.array([bar.get_width() for bar in ax.patches])
    assert sorted(widths[widths >= 0.75]) == sorted(selector.frequencies_[selector.support_])
    assert texts(ax.texts) == ["$a$", "<b>", "_c"]
    assert ax.get_yticklabels()[0].get_text() == r"$\oops$"


@pytest.mark.parametrize(
    ("columns", "title"),
    [
        (20, "2 stable; expect ≤ 0.4 false"),  # 2² / (0.5 × 20)
        (3, "2 stable; some may be chance"),
    ],
)
def test_stability_gives_the_bound_only_if_it_says_something(ax, table, columns, title):
    X = (table / table.std()).iloc[:, :columns]
    selector = sw.StabilitySelector(sw.L1Regressor(2), n_subsamples=4)
    assert sw.plot.stability(selector.fit(X, X.iloc[:, :2] @ [9, 9]), ax).get_title() == title


def test_stability_says_how_many_it_leaves_out(ax):
    X = np.random.default_rng(0).normal(size=(300, 100))
    selector = sw.StabilitySelector(sw.L1Regressor(0.001), n_subsamples=2).fit(X, X.sum(axis=1))
    sw.plot.stability(selector, ax)
    assert f"({100 - len(ax.patches)} more" in ax.get_xlabel()
    assert_apart(ax)


@pytest.mark.parametrize(
    ("function", "message"),
    [("tradeoff", "NonoverlapClassifierCV"), ("stability", "needs a Stab"), ("overlap", "two or")],
)
def test_the_wrong_kind_of_model_is_named(lasso, function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(sw.plot, function)(lasso)


def test_other_mistakes_are_named(lasso):
    with pytest.raises(TypeError, match="ends in CV, not Path"):
        sw.plot.cross_validation(lasso.path_)
    with pytest.raises(TypeError, match="or a matrix"):
        sw.plot.supports(lasso.path_)
    with pytest.raises(ValueError, match="NaN"):
        sw.plot.supports([[np.nan]])
    with pytest.raises(TypeError, match="ax must be one"):
        sw.plot.supports(lasso, ax=[])
