"""Every experiment runs at its quick size, and finds there what is plain enough to show."""

import json

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.neighbors import KNeighborsClassifier

from experiments import coding, corpora
from experiments.__main__ import NAMES, NETWORKS, WITH_PACKAGES, main
from experiments.relaxed import loss, relax
from sparsewise.datasets import make_nonoverlap_classes
from tests.conftest import SHARED_DATA

NEWSGROUPS = [corpora.NEWSGROUPS]
FILES = {
    "dexter": ["dexter.npz"],
    "text_classes": NEWSGROUPS,
    "sparse_coding": [*NEWSGROUPS, corpora.R8],
    "coding_shortfall": NEWSGROUPS,
    "topic_words": NEWSGROUPS,
    "overlap_strength": NEWSGROUPS,
    "topic_groups": NEWSGROUPS,
}

# Each is (lesser, greater). A side is a number, or the keys that lead to one in the result.
FINDINGS = {
    "lasso_path": ("lasso/bend", 1e-6),
    "svm_paths": ("1-norm/noise", "2-norm/noise"),
    "bet_on_sparsity": ("10, 0.1/ridge", "10, 0.1/lasso"),
    "huber": ("Huber, delta 1/contaminated", "squared/contaminated"),
    "dexter": ("huberized_hinge/least error", 0.12),
    "knots": ("Huber/most nonzeros over n", 1.001),
    "boosting": ("independent/step 0.001", 0.005),
    "simulation": ("exclusive/error", "L1/error"),
    "variations": ("all 5 shared/L1/error", "all 5 shared/disjoint/error"),
    "text_classes": ("L1, max_overlap=0.005/accuracy", "max_overlap=0.005/accuracy"),
    "class_lists": ("classes/digits, default/nonzeros", "classes/digits, L1/nonzeros"),
    "inference_classes": (0.5, "independent 200 × 9, 3 of 3 classes, 0.8/power of confirmed"),
    "sparse_coding": (0.2, "20 Newsgroups/SC, tuned/test"),
    "coding_shortfall": ("changes/as described/test", "changes/words chosen by the labels/test"),
    "topic_words": ("supports/defaults/overlap", "supports/the paper's strengths/overlap"),
    "overlap_strength": ("LDD-L1/1", "LDD/1"),
    "dictionary_defaults": ("digits, 12 atoms/overlap", "digits, 12 atoms/overlap without"),
    "metric": ("iris/noisy", "iris/defaults"),
    "retrieval": (0.5, "digits/ours"),
    "bound": ("0.01, 100/gap", "0.01, 100/bound"),
    "short_cuts": ("all/worst, %", 0.5),
    "stability": ("No limit/four classes/false kept", "No limit/four classes/bound"),
    "topic_groups": tuple(
        f"estimator/Newsgroups, 4 groups, 200/{column}" for column in ("overlap", "NMF's overlap")
    ),
    "family_checks": ("hazards/proportional/rate", "hazards/effect fades/rate"),
    "outcomes": ("grades, 200 × 8/noise passes", "grades, 200 × 8/selected"),
    "inference": (0.4, "AR(1) 400 × 1000, squared, 10 of 0.25/power"),
    "inference_kept": tuple(
        f"squared, 100 × 40, 2 arms, 0.7/{column}" for column in ("false alarms", "coverage")
    ),
    "inference_errors": tuple(
        f"{noise}, 100 rows/sandwich" for noise in ("even noise", "noise that grows with a column")
    ),
    "gaps": (0.2, "squared, 300 x 4/treatment"),
    "shapes": ("rates/number/noise selects", "rates/number/product found"),
    "verdict": ("noise/normal/rate", "holdout/simulated, r2/coverage"),
}


def number(result, side):
    if not isinstance(side, str):
        return side
    for key in side.split("/"):
        result = result[key]
    return result["mean"] if isinstance(result, dict) else result


@pytest.mark.parametrize("name", [name for name in NAMES if name not in NETWORKS + WITH_PACKAGES])
def test_the_quick_version(name, shared_file, tmp_path):
    for file in FILES.get(name, []):
        shared_file(file)
    main([name, "--quick", "--data", str(SHARED_DATA), "--out", str(tmp_path)])
    result = json.loads((tmp_path / f"{name}.json").read_text("utf-8"), parse_constant=pytest.fail)
    lesser, greater = (number(result, side) for side in FINDINGS[name])
    assert lesser < greater


def test_missing_data_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["dexter", "--data", str(tmp_path), "--out", str(tmp_path)])
    assert "dexter.npz is missing" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_rcv1_is_read_with_the_commonest_words_first(tmp_path):
    counts = np.random.default_rng(0).poisson([0.1, 5, 0.7], (100, 3))
    labels = np.arange(100)[:, None] % 4 + 1
    savemat(tmp_path / "rcv1.mat", {"fea": sparse.csc_matrix(counts), "gnd": labels})
    text = corpora.read_rcv1(tmp_path / "rcv1.mat")
    np.testing.assert_array_equal(text.X.toarray(), counts[:, [1, 2, 0]])
    np.testing.assert_array_equal(text.y, np.arange(100) % 4)
    parts = np.flatnonzero(text.train), text.validation, text.test
    assert [len(part) for part in parts] == [60, 20, 20]
    assert sorted(np.concatenate(parts)) == list(range(100))


@pytest.mark.parametrize("content", [b"", b"not a MATLAB file" * 20, None])
def test_another_file_is_not_taken_for_rcv1(tmp_path, content):
    savemat(tmp_path / "rcv1.mat", {"X": np.eye(2)})
    if content is not None:
        (tmp_path / "rcv1.mat").write_bytes(content)
    with pytest.raises(OSError, match="`fea` and `gnd`"):
        corpora.read_rcv1(tmp_path / "rcv1.mat")


@pytest.mark.parametrize("distance", coding.DISTANCES)
def test_the_votes_are_scikit_learns(distance):
    X, y, _ = make_nonoverlap_classes(300, n_classes=3, random_state=0)
    text = corpora.Corpus(X, y, np.arange(15), np.arange(300) < 200)
    for k, right in coding.hits(text, X, distance, text.test).items():
        peer = KNeighborsClassifier(k, metric=distance).fit(X[:200], y[:200])
        np.testing.assert_array_equal(right, peer.predict(X[text.test]) == y[text.test])


@pytest.mark.parametrize("codes", [0.01, 0.2])
def test_the_dictionary_minimizes_the_papers_equation_5(codes):
    X = np.random.default_rng(0).normal(size=(60, 8))
    text = corpora.Corpus(X, np.zeros(60, int), np.arange(8), np.ones(60, bool))
    model = coding.dictionary(text, 3, coding.Strengths(codes, 1, 0.5, 0.1), tol=1e-13)
    length = codes / model.code_alpha_
    W, A = length * model.components_, model.transform(X) / length
    gradient = A.T @ (A @ W - X) + W + 0.5 * (W - np.linalg.solve(W @ W.T, W))
    np.testing.assert_allclose(gradient[W != 0], -0.1 * np.sign(W[W != 0]), atol=1e-3)


def test_relaxing_lowers_the_training_loss_on_a_fixed_support():
    X, y, _ = make_nonoverlap_classes(300, n_classes=3, random_state=0)
    fits = relax(X, y, 0.03)
    assert (np.diff([loss(W, X, y)[0] for W in fits]) < 0).all()
    assert 0 < np.count_nonzero(fits[-1][:, :-1]) < 25
