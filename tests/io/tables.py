"""A clean table, and ways to tell whether a file is read as that table."""

import numpy as np
import pandas as pd

from sparsewise import TableEncoder
from sparsewise.models.predictions import Extras, predict_file
from sparsewise.models.table_model import TableModel
from sparsewise.outcomes import Amounts
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading.options import as_reading
from sparsewise.tables.table import Roles

ROWS = 60


def clean_frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": rng.normal(size=ROWS).round(2) + 0.0,
            "site": rng.choice(["north", "south", "west"], ROWS),
            "pay": rng.integers(-3000, 30000, ROWS),
            "y": rng.normal(size=ROWS).round(2),
        }
    )


CLEAN = clean_frame()


def csv(frame=CLEAN, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(file, target="y", roles=None, **flags):
    return read_table(file, Roles([target], **roles or {}), as_reading(**flags))


def assert_same(table, frame=CLEAN, target="y"):
    found = {name: column.tolist() for name, column in table.X.items()} | {target: table.y.tolist()}
    np.testing.assert_equal(found, frame.to_dict("list"))


def predictions(table, file, **flags):
    """What a model of every variable gives for the file, and for the table's own rows."""
    encoding = TableEncoder().fit(table.X).encoding_
    coef = np.random.default_rng(0).normal(size=(1, len(encoding.variables)))
    model = TableModel(
        encoding=encoding,
        coef=coef,
        intercept=np.zeros(1),
        outcome=Amounts(targets=table.targets),
        identifier=table.identifier,
    )
    columns = dict(predict_file(model, file, as_reading(**flags), (), [], Extras.of()))
    return columns, encoding.encode(table.X).X @ coef[0]


def assert_predicts(table, file, rows, **flags):
    columns, expected = predictions(table, file, **flags)
    np.testing.assert_allclose(columns["prediction"], expected[rows])
