"""Values as JSON and plain arrays, and back. Only the types named here can come out of a file."""

import inspect
import math
import warnings
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

import sparsewise
from sparsewise import losses
from sparsewise.io.table_model import TableModel
from sparsewise.path.refiner import Refiner

ESTIMATORS = ["L1Classifier", "L1ClassifierCV", "L1Regressor", "L1RegressorCV"]
ESTIMATORS += ["NonoverlapClassifier", "NonoverlapClassifierCV", "NonoverlapDictionary"]
ESTIMATORS += ["NonoverlapMetric", "NonoverlapRegressor", "NonoverlapRegressorCV"]
ESTIMATORS += ["StabilitySelector"]
SPLITTERS = ["GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut"]
SPLITTERS += ["LeavePGroupsOut", "LeavePOut", "PredefinedSplit", "RepeatedKFold", "ShuffleSplit"]
SPLITTERS += ["RepeatedStratifiedKFold", "StratifiedGroupKFold", "StratifiedKFold"]
SPLITTERS += ["StratifiedShuffleSplit", "TimeSeriesSplit"]

# The keys are part of the format: a class may move or be renamed, but its key stays.
CLASSES: dict[str, type] = {
    **{name: getattr(sparsewise, name) for name in [*ESTIMATORS, "Path"]},
    **{name: getattr(losses, name) for name in losses.__all__},
    **{name: getattr(model_selection, name) for name in SPLITTERS},
    "Refiner": Refiner,
    "TableModel": TableModel,
}
KEYS = {kind: key for key, kind in CLASSES.items()}


class UnstorableError(ValueError):
    """A value that the format has no form for."""


class Encoder:
    """Turns a value into JSON, and collects the arrays that the JSON names."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return list(map(self, value))
        if isinstance(value, tuple | range):
            return {"tuple": self(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [self(list(item)) for item in value.items()]}
        if type(value) in KEYS:
            return self._instance(value)
        return self._numeric(value)

    def _numeric(self, value: Any) -> Any:
        if isinstance(value, pd.Series):
            return {"series": self([value.to_numpy(), list(value.index)])}
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            return {"csr": self([matrix.data, matrix.indices, matrix.indptr, matrix.shape])}
        if not isinstance(value, np.ndarray):
            raise UnstorableError(f"a {type(value).__name__}")
        if value.dtype == object:
            return {"objects": self([value.ravel().tolist(), value.shape])}
        name = f"array{len(self.arrays)}"
        self.arrays[name] = value
        return {"array": name}

    def _instance(self, value: Any) -> Any:
        record: dict[str, Any] = {"class": KEYS[type(value)]}
        if not isinstance(value, BaseEstimator):
            arguments = {name: self(item) for name, item in _arguments(value).items()}
            return record | {"arguments": arguments}
        settings = value.get_params(deep=False)
        state = {name: item for name, item in vars(value).items() if name not in settings}
        state.pop("_metadata_request", None)  # routing belongs to the program, not the model
        return record | {
            "arguments": {name: self._setting(name, item) for name, item in settings.items()},
            "attributes": {name: self(item) for name, item in state.items()},
        }

    def _setting(self, name: str, value: Any) -> Any:
        """A setting is needed only to fit again, so one that is code is left out, with a word."""
        try:
            return self(value)
        except UnstorableError as error:
            stand_in = value[-1] if isinstance(value, Pipeline) else None
            saved = "None" if stand_in is None else "its last step"
            warnings.warn(
                f"{name} holds {error}, which a model file cannot store, so it is saved as "
                f"{saved}. The fitted model is whole; set {name} again before another fit.",
                stacklevel=2,
            )
            return self._setting(name, stand_in)


def _arguments(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    known = getattr(value, "cvargs", {}) | vars(value)
    return {name: known[name] for name in inspect.signature(type(value)).parameters}


def decode(record: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `Encoder` described."""
    if isinstance(record, list):
        return [decode(item, arrays) for item in record]
    if not isinstance(record, dict):
        return record
    if "class" in record:
        return _decode_instance(record, arrays)
    ((form, content),) = record.items()
    if form == "array":
        return arrays[content]
    return _FORMS[form](decode(content, arrays))


def _decode_instance(record: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    arguments, attributes = (
        {name: decode(item, arrays) for name, item in record.get(part, {}).items()}
        for part in ("arguments", "attributes")
    )
    instance = CLASSES[record["class"]](**arguments)
    vars(instance).update(attributes)
    return instance


def _csr(parts: list[Any]) -> sparse.csr_array:
    matrix = sparse.csr_array(tuple(parts[:3]), shape=parts[3])
    matrix.check_format(full_check=True)  # compiled code trusts the indices
    return matrix


_FORMS: dict[str, Any] = {
    "float": float,
    "tuple": tuple,
    "dict": dict,
    "series": lambda parts: pd.Series(*parts),
    "objects": lambda parts: np.fromiter(parts[0], object).reshape(parts[1]),
    "csr": _csr,
}
