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

from sparsewise import losses, outcomes
from sparsewise.losses.baseline_hazard import BaselineHazard
from sparsewise.losses.catalogue import BY_NAME
from sparsewise.models.field_types import require
from sparsewise.models.schema import KEYS, SCHEMAS, Schema
from sparsewise.models.settings import SETTINGS
from sparsewise.models.table_model import TableModel
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path
from sparsewise.terms import encoding
from sparsewise.terms.base import Term

SPLITTERS = ["GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut"]
SPLITTERS += ["LeavePGroupsOut", "LeavePOut", "PredefinedSplit", "RepeatedKFold", "ShuffleSplit"]
SPLITTERS += ["RepeatedStratifiedKFold", "StratifiedGroupKFold", "StratifiedKFold"]
SPLITTERS += ["StratifiedShuffleSplit", "TimeSeriesSplit"]

# scikit-learn takes the mere presence of these for a value.
ABSENT_IF_NONE = {"feature_names_in_", "_sklearn_output_config"}


def _classes() -> dict[str, type]:
    """Those whose objects are described, and checked, by their constructors' arguments."""
    registered = {type(loss).__name__: type(loss) for loss in BY_NAME.values()}
    public = {name: getattr(losses, name) for name in losses.__all__}
    return registered | public | {name: getattr(model_selection, name) for name in SPLITTERS}


def _parts() -> dict[str, type]:
    """The kinds of term and of outcome, which are stored as their fields."""
    return {kind.__name__: kind for kind in [*encoding.KINDS, *outcomes.KINDS]}


class UnstorableError(ValueError):
    """A value that the format has no form for."""


class Writer:
    """Turns a value into JSON, and collects the arrays that the JSON names."""

    def __init__(self, keep_rows: bool) -> None:
        self.keep_rows = keep_rows
        self.arrays: dict[str, np.ndarray] = {}
        self.personal: list[str] = []  # what has been written that tells of single people

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return list(map(self, value))
        if isinstance(value, pd.Index | set | frozenset):  # of names, in a setting
            return self(list(value) if isinstance(value, pd.Index) else sorted(value, key=str))
        if isinstance(value, tuple | range):
            return {"tuple": self(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [self(list(item)) for item in value.items()]}
        if isinstance(value, TableModel):
            value = value.for_sharing()
        if isinstance(value, Term | BaselineHazard) and value.personal:
            self.personal.append(value.personal)
        if type(value) in _classes().values():
            arguments = {name: self(item) for name, item in _arguments(value).items()}
            return {"class": type(value).__name__, "arguments": arguments}
        if is_dataclass(value) and type(value) in _parts().values():
            stored = {name: self(item) for name, item in _arguments(value).items()}
            return {"part": type(value).__name__, "fields": stored}
        if self.keep_rows and isinstance(value, Path) and _lacks_rows(value._whole or value):
            warnings.warn(
                "keep_rows has no rows to keep: the path was loaded without them.", stacklevel=2
            )
        if self.keep_rows and isinstance(value, Refiner):
            value.check_rows()
        if type(value) in KEYS:
            return None if isinstance(value, Refiner) and not self.keep_rows else self._model(value)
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

    def _model(self, model: Any) -> dict[str, Any]:
        schema, record = SCHEMAS[KEYS[type(model)]], dict[str, Any](model=KEYS[type(model)])
        if isinstance(model, BaseEstimator):
            settings = model.get_params(deep=False)
            record["settings"] = {
                name: self._setting(name, item) for name, item in settings.items()
            }
            if not is_fitted(model):
                return record
            # Routing belongs to the program, not the model.
            known = {*settings, *(name for name, _ in schema.fields.values()), "_metadata_request"}
            record["extras"] = {
                name: self(v) for name, v in vars(model).items() if name not in known
            }
        stored = {key: self(getattr(model, name, None)) for key, (name, _) in schema.fields.items()}
        return record | {"fields": stored}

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


def _lacks_rows(path: Path) -> bool:
    return not (path.exact or path._refine)


def is_fitted(estimator: Any) -> bool:
    return any(hasattr(estimator, name) for name in ("coef_", "estimator_", "encoding_"))


def _arguments(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    known = getattr(value, "cvargs", {}) | vars(value)
    return {name: known[name] for name in inspect.signature(type(value)).parameters}


def decode(record: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `Writer` described."""
    if isinstance(record, list):
        return [decode(item, arrays) for item in record]
    if not isinstance(record, dict):
        return record
    if "class" in record:
        return _classes()[record["class"]](**_decode_each(record["arguments"], arrays))
    if "part" in record:
        kind = _parts()[record["part"]]
        names = [field.name for field in fields(kind)]
        require(record["fields"].keys() == set(names), f"the fields {names}")
        return kind(**_decode_each(record["fields"], arrays))
    if "model" in record:
        return _decode_model(SCHEMAS[record["model"]], record, arrays)
    ((form, content),) = record.items()
    if form == "array":
        return arrays[content]
    return _FORMS[form](decode(content, arrays))


def _decode_each(records: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {name: decode(item, arrays) for name, item in records.items()}


def _decode_model(schema: Schema, record: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """Its fields are left for `Schema.check`."""
    attributes = {}
    if "fields" in record:
        stored = record["fields"]
        require(stored.keys() == schema.fields.keys(), f"the fields {list(schema.fields)}")
        values = _decode_each(stored, arrays)
        attributes = {schema.fields[key][0]: value for key, value in values.items()}
    if not issubclass(schema.kind, BaseEstimator):
        return schema.kind(**attributes)
    settings = _decode_each(record["settings"], arrays)
    unused = {"cv", "scoring"} if settings.get("rule") == "ebic" else set()
    for name in settings.keys() - unused:
        try:
            SETTINGS[name](settings[name], {})
        except ValueError as error:
            raise ValueError(f"in the setting {name}, {error}") from None
    model, extras = schema.kind(**settings), _decode_each(record.get("extras", {}), arrays)
    require(
        not any(hasattr(schema.kind, name) or name in settings for name in extras),
        "extras with names of their own",
    )
    absent = {name for name in ABSENT_IF_NONE if attributes.get(name) is None}
    vars(model).update({name: v for name, v in (extras | attributes).items() if name not in absent})
    return model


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
