import gc
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_finish():
    """The libraries leave millions of objects, which the collector need not visit again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def no_outer_folds_unless_asked():
    """They would make every analysis many times slower. Their own tests turn them on again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparsewise.analysis.held_out.SECONDS", 0)
        yield


@pytest.fixture
def own_registries(monkeypatch):
    """Kinds of outcome, kinds of term and losses that a test registers are gone after it."""
    from sparsewise.losses.catalogue import BY_NAME
    from sparsewise.outcomes import KINDS as OUTCOMES
    from sparsewise.terms.encoding import KINDS as TERMS

    monkeypatch.setattr("sparsewise.outcomes.KINDS", list(OUTCOMES))
    monkeypatch.setattr("sparsewise.terms.encoding.KINDS", list(TERMS))
    before = set(BY_NAME)
    yield
    for name in set(BY_NAME) - before:
        del BY_NAME[name]


@pytest.fixture
def shared_file():
    """Find a real data set, which lies beside the checkout because it may not be redistributed."""

    def find(name):
        if not (SHARED_DATA / name).exists():
            pytest.skip(f"needs ../shared/data/{name}")
        return SHARED_DATA / name

    return find
