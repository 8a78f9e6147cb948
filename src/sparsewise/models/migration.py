"""Bring the description in an older file up to today's format."""

from typing import Any

import numpy as np

from sparsewise.models.codec import decode
from sparsewise.models.schema import SCHEMAS
from sparsewise.terms.categories import coded_levels

Record = dict[str, Any]
Arrays = dict[str, np.ndarray]

# Version 1 stored an estimator's attributes under their names in the code of its day.
RENAMED = {
    "_labels": "labels",
    "_flat": "y_was_vector",
    "_mean_sizes": "mean_sizes",
    "_n_competing": "n_competing",
    "_sklearn_output_config": "set_output",
    "_crossings": "crossings",
    "_refine": "training",
}
EMPTY: dict[str, Any] = {"dict": []}

# What version 1 had no field for.
ADDED: dict[str, dict[str, Any]] = {
    "Path": {"whole": None},
    "TableModel": {
        "log_link": False,
        **dict.fromkeys(["inputs", "scoring_columns", "statuses"], EMPTY),
        **dict.fromkeys(["baseline", "limits", "null_prediction", "power"]),
    },
    "Encoding": {"flagged": []},
    "Rows": {"offset": None, "strata": None},
    "Options": {"l1_ratio": 1.0, "groups": None, "group_ratio": 1.0},
    **{f"L1{kind}": {"row_inputs": []} for kind in ("Regressor", "Classifier")},
    **{f"L1{kind}CV": {"row_inputs": [], "l1_ratio": 1.0} for kind in ("Regressor", "Classifier")},
}


def from_version_1(record: Any) -> Any:
    if isinstance(record, list):
        return list(map(from_version_1, record))
    if not isinstance(record, dict):
        return record
    if "class" not in record:
        return {form: from_version_1(content) for form, content in record.items()}
    kind, arguments, attributes = (
        record["class"],
        _each(record["arguments"]),
        record.get("attributes"),
    )
    if attributes is not None:
        return _estimator(kind, arguments, _each(attributes))
    if kind == "Path":
        return _model(kind, {RENAMED.get(name, name): item for name, item in arguments.items()})
    if kind == "TableModel":
        encoding = {name: arguments.pop(name) for name in ("columns", "fills")}
        encoding |= {"references": EMPTY, "pooled": EMPTY}
        return _model(kind, arguments | {"encoding": _model("Encoding", encoding)})
    if kind == "Refiner":
        del arguments["names"]  # the path has them
        rows = _model("Rows", {name: arguments.pop(name) for name in ("X", "y", "weights")})
        return _model("Training", {"rows": rows, "options": _model("Options", arguments)})
    return {"class": kind, "arguments": arguments}


def _each(records: dict[str, Any]) -> dict[str, Any]:
    return {name: from_version_1(item) for name, item in records.items()}


def _model(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"model": kind, "fields": ADDED.get(kind, {}) | fields}


def _estimator(kind: str, settings: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    if not {"coef_", "frequencies_"} & set(attributes):  # as inside a StabilitySelector
        return {"model": kind, "settings": settings}
    fields: dict[str, Any] = {"feature_names_in": None, "set_output": None}
    if kind != "StabilitySelector":
        fields["encoder"] = None
    if "path" in SCHEMAS[kind].fields:
        fields["path"] = None  # deleting it was the way to keep rows out of a file
    extras = {}
    for name, item in attributes.items():
        key = RENAMED.get(name, name[:-1] if name.endswith("_") else None)
        if key is not None and key in SCHEMAS[kind].fields:
            fields[key] = item
        else:
            extras[name] = item
    return _model(kind, fields) | {"settings": settings, "extras": extras}


# The first files of version 2 lack these fields, which stands for these values.
OPTIONAL_IN_VERSION_2: dict[str, Record] = {
    "TableModel": {"normalization": None},
    "NonoverlapClassifierCV": {"reassigned": False},
    "Options": {"signs": None},
    "Normalization": {"centred": None, "layer": None},
}


def from_version_2(record: Any, arrays: Arrays) -> Any:
    """Version 3 has terms and outcomes. `arrays` gains those of the terms."""
    if isinstance(record, list):
        return [from_version_2(item, arrays) for item in record]
    if not isinstance(record, dict):
        return record
    record = {key: from_version_2(content, arrays) for key, content in record.items()}
    if not (isinstance(record.get("model"), str) and "fields" in record):
        return record
    fields = OPTIONAL_IN_VERSION_2.get(record["model"], {}) | record["fields"]
    if record["model"] in ("L1RegressorCV", "L1ClassifierCV", "L1SurvivalCV"):
        fields["pruned"] = False
    if "Classifier" in record["model"]:
        fields["multilabel"] = False
    if record["model"].startswith("L1Classifier"):
        fields["thresholds"] = None
    if record["model"] == "NonoverlapClassifierCV":
        fields["relaxed"] = False
    if record["model"] == "NonoverlapMetric":
        fields |= {"l2": record.get("settings", {}).get("l2", 0.0), "cv_results": None}
    if record["model"] == "NonoverlapDictionary":
        fields |= {"memory": None, "depth": 0.0}
    if record["model"] == "Encoding":
        fields = _as_terms(fields, arrays)
    if record["model"] == "TableModel":
        fields = _with_outcome(fields) | {"clips": False, "bounds": EMPTY, "companions": EMPTY}
    return record | {"fields": fields}


def _with_outcome(fields: Record) -> Record:
    """Version 2 had a field for each thing that any kind of outcome needed."""
    fields = dict(fields)
    own = {"targets": fields.pop("targets"), "null": fields.pop("null_prediction")}
    classes, logistic, log_link, baseline, power, statuses = (
        fields.pop(name)
        for name in ("classes", "logistic", "log_link", "baseline", "power", "statuses")
    )
    columns = dict(fields["scoring_columns"]["dict"])
    of_target = {role: columns.pop(role, None) for role in ("event", "start")}
    if classes is not None:
        kind, own = "Classes", own | {"classes": classes, "logistic": logistic}
    elif baseline is not None:
        kind, own = "Survival", own | of_target | {"statuses": statuses, "baseline": baseline}
        own["origin"] = None
    elif power is not None:
        kind, own = "Counts", own | {"family": {"class": "Tweedie", "arguments": {"power": power}}}
    elif log_link:
        kind = "LoggedAmounts"
    else:
        kind = "SeveralAmounts" if len(own["targets"]) > 1 else "Amounts"
    fields["scoring_columns"] = {"dict": list(map(list, columns.items()))}
    return fields | {"outcome": {"part": kind, "fields": own}}


def _as_terms(fields: Record, arrays: Arrays) -> Record:
    """Version 2 had one list of fills, with each gap's indicator just after its number."""
    columns, fills, references, pooled, flagged = (
        decode(fields[name], arrays)
        for name in ("columns", "fills", "references", "pooled", "flagged")
    )
    terms, numeric, start = [], {}, 0
    for name, levels in columns.items():
        if levels is None:
            numeric[name] = start
            start += 2 if name in flagged else 1
            continue
        stop = start + len(coded_levels(levels, references.get(name)))
        own = {"name": name, "levels": levels, "unseen": _stored(fills[start:stop], arrays)}
        own |= {"reference": references.get(name), "pooled": pooled.get(name, [])}
        own |= {"of_people": False, "is_open": False}
        terms.append({"part": "Categories", "fields": own})
        start = stop
    if start != len(fills):
        raise ValueError("expected a fill for each variable")
    if numeric:
        own = {"names": list(numeric), "fills": _stored(fills[list(numeric.values())], arrays)}
        terms.insert(0, {"part": "Numbers", "fields": own})
    terms += [{"part": "Missing", "fields": {"name": name}} for name in flagged]
    return {"columns": list(columns), "terms": terms}


def _stored(array: np.ndarray, arrays: Arrays) -> Record:
    name = f"migrated{len(arrays)}"
    arrays[name] = array
    return {"array": name}


# For each older version, what brings it to the next.
MIGRATIONS = {1: lambda record, arrays: from_version_1(record), 2: from_version_2}
