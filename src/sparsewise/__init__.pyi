# The public interface. Editors and type checkers read this list, and so does __init__.py.

from . import datasets as datasets
from . import losses as losses
from . import plot as plot
from .analysis.api import analyze as analyze
from .analysis.result import Analysis as Analysis
from .estimators.additive import AdditiveClassifier as AdditiveClassifier
from .estimators.additive import AdditiveRegressor as AdditiveRegressor
from .estimators.additive import AdditiveSurvival as AdditiveSurvival
from .estimators.l1.classifier import L1Classifier as L1Classifier
from .estimators.l1.classifier import L1ClassifierCV as L1ClassifierCV
from .estimators.l1.path import l1_path as l1_path
from .estimators.l1.regressor import L1Regressor as L1Regressor
from .estimators.l1.regressor import L1RegressorCV as L1RegressorCV
from .estimators.l1.survival import L1Survival as L1Survival
from .estimators.l1.survival import L1SurvivalCV as L1SurvivalCV
from .estimators.nonoverlap.classifier import NonoverlapClassifier as NonoverlapClassifier
from .estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV as NonoverlapClassifierCV
from .estimators.nonoverlap.dictionary import NonoverlapDictionary as NonoverlapDictionary
from .estimators.nonoverlap.metric import NonoverlapMetric as NonoverlapMetric
from .estimators.nonoverlap.regressor import NonoverlapRegressor as NonoverlapRegressor
from .estimators.nonoverlap.regressor import NonoverlapRegressorCV as NonoverlapRegressorCV
from .estimators.selector import ColumnSelector as ColumnSelector
from .estimators.stability import StabilitySelector as StabilitySelector
from .inference.api import infer as infer
from .inference.classes import InferenceByClass as InferenceByClass
from .inference.result import Inference as Inference
from .models.files import load as load
from .models.files import save as save
from .panels.marker_panel import MarkerPanel as MarkerPanel
from .path.result import Path as Path
from .penalties.bound import capacity as capacity
from .penalties.bound import generalization_bound as generalization_bound
from .penalties.overlap import overlap as overlap
from .terms.encoder import TableEncoder as TableEncoder

__version__: str
