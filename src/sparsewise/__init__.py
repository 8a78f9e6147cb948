"""Which few variables explain an outcome, and which belong to which class.

The names in `__all__` are the public interface. The modules behind them are not.
"""

import gc
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsewise._version import __version__ as __version__

if TYPE_CHECKING:
    from sparsewise import datasets, losses, plot
    from sparsewise.analysis.api import analyze
    from sparsewise.analysis.result import Analysis
    from sparsewise.estimators.l1.classifier import L1Classifier, L1ClassifierCV
    from sparsewise.estimators.l1.regressor import L1Regressor, L1RegressorCV
    from sparsewise.estimators.l1.survival import L1Survival, L1SurvivalCV
    from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier
    from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
    from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary
    from sparsewise.estimators.nonoverlap.metric import NonoverlapMetric
    from sparsewise.estimators.nonoverlap.regressor import (
        NonoverlapRegressor,
        NonoverlapRegressorCV,
    )
    from sparsewise.estimators.stability import StabilitySelector
    from sparsewise.inference.api import infer
    from sparsewise.inference.result import Inference
    from sparsewise.models.files import load, save
    from sparsewise.panels.marker_panel import MarkerPanel
    from sparsewise.path.api import l1_path
    from sparsewise.path.result import Path
    from sparsewise.penalties.bound import capacity, generalization_bound
    from sparsewise.penalties.overlap import overlap
    from sparsewise.terms.encoder import TableEncoder

__all__ = [
    "Analysis",
    "Inference",
    "L1Classifier",
    "L1ClassifierCV",
    "L1Regressor",
    "L1RegressorCV",
    "L1Survival",
    "L1SurvivalCV",
    "MarkerPanel",
    "NonoverlapClassifier",
    "NonoverlapClassifierCV",
    "NonoverlapDictionary",
    "NonoverlapMetric",
    "NonoverlapRegressor",
    "NonoverlapRegressorCV",
    "Path",
    "StabilitySelector",
    "TableEncoder",
    "analyze",
    "capacity",
    "datasets",
    "generalization_bound",
    "infer",
    "l1_path",
    "load",
    "losses",
    "overlap",
    "plot",
    "save",
]

# Loaded on first use: scikit-learn alone takes longer to import than most paths take to compute.
_HOMES = {
    "L1Classifier": "estimators.l1.classifier",
    "L1ClassifierCV": "estimators.l1.classifier",
    "L1Regressor": "estimators.l1.regressor",
    "L1RegressorCV": "estimators.l1.regressor",
    "L1Survival": "estimators.l1.survival",
    "L1SurvivalCV": "estimators.l1.survival",
    "NonoverlapClassifier": "estimators.nonoverlap.classifier",
    "NonoverlapClassifierCV": "estimators.nonoverlap.classifier_cv",
    "NonoverlapRegressor": "estimators.nonoverlap.regressor",
    "NonoverlapRegressorCV": "estimators.nonoverlap.regressor",
    "capacity": "penalties.bound",
    "generalization_bound": "penalties.bound",
    "NonoverlapDictionary": "estimators.nonoverlap.dictionary",
    "NonoverlapMetric": "estimators.nonoverlap.metric",
    "MarkerPanel": "panels.marker_panel",
    "Path": "path.result",
    "StabilitySelector": "estimators.stability",
    "TableEncoder": "terms.encoder",
    "Analysis": "analysis.result",
    "analyze": "analysis.api",
    "Inference": "inference.result",
    "infer": "inference.api",
    "l1_path": "path.api",
    "load": "models.files",
    "save": "models.files",
    "overlap": "penalties.overlap",
}


def _imported(module: str) -> Any:
    """Importing makes many objects and no garbage, so collecting meanwhile only slows it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(f"sparsewise.{module}")
    finally:
        if collecting:
            gc.enable()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(_imported(_HOMES[name]), name)
        if name in __all__:
            return _imported(name)
        raise AttributeError(f"module 'sparsewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
