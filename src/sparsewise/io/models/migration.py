"""Bring the description in an older file up to today's format. Its arrays stay as they are."""

from typing import Any

from sparsewise.io.models.schema import SCHEMAS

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


# For each older version, what brings it to the next.
MIGRATIONS = {1: from_version_1}
