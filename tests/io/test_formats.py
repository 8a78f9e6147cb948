"""A real file of every format in the manual. The wheel test runs these on the newest libraries."""

import shutil
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.datasets import dump_svmlight_file

from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.reading.columns import parse_columns
from sparsewise.tables.reading.files import read_source

STORED = Path(__file__).parent / "formats"
ROW = np.arange(12)
TRIAL = pd.DataFrame(
    {
        "site": np.repeat(["north", "south", "west"], 4),
        "dose": (ROW * 7 % 12) / 4 - 1,
        "y": ROW * ROW / 8,
    }
)


def values_in(file):
    cells = read_source(file, ["y"], Reading())
    columns, _ = parse_columns(cells, Reading(), [])
    return {name.lower(): c.tolist() for name, c in zip(cells.names, columns, strict=True)}


def write_series_matrix(file):
    lines = [
        ["!Series_title", '"A trial"'],
        ["!Sample_characteristics_ch1", *(f'"site: {site}"' for site in TRIAL.site)],
        ["!series_matrix_table_begin"],
        ["ID_REF", *(f"GSM{i}" for i in ROW)],
        *([name, *map(str, TRIAL[name])] for name in ("dose", "y")),
        ["!series_matrix_table_end"],
    ]
    file.write_text("".join("\t".join(line) + "\n" for line in lines))


WRITERS = {
    "csv csv.gz csv.bz2 csv.xz csv.zip": lambda file: TRIAL.to_csv(file, index=False),
    "tsv": lambda file: TRIAL.to_csv(file, index=False, sep="\t", encoding="utf-16"),
    "txt": lambda file: TRIAL.to_string(file, index=False),
    "xlsx ods": lambda file: TRIAL.to_excel(file, index=False, startrow=2),
    "xls xlsb xlsm": lambda file: shutil.copy(STORED / file.name, file),
    "parquet pq": TRIAL.to_parquet,
    "sav": lambda file: pyreadstat.write_sav(TRIAL, file),
    "zsav": lambda file: pyreadstat.write_sav(TRIAL, file, compress=True),
    "por": lambda file: pyreadstat.write_por(TRIAL, file),
    "dta": lambda file: TRIAL.to_stata(file, write_index=False),
    "xpt": lambda file: pyreadstat.write_xport(TRIAL, file),
    "sas7bdat": lambda file: shutil.copytree(STORED, file.parent, dirs_exist_ok=True),
}
WRITER_OF = {suffix: write for suffixes, write in WRITERS.items() for suffix in suffixes.split()}


@pytest.mark.parametrize("suffix", WRITER_OF)
def test_a_table(tmp_path, suffix):
    file = tmp_path / f"trial.{suffix}"
    WRITER_OF[suffix](file)
    assert values_in(file) == TRIAL.to_dict("list")


def test_a_series_matrix(tmp_path):
    write_series_matrix(tmp_path / "trial.txt")
    samples = {"id_ref": [f"GSM{i}" for i in ROW]}
    assert values_in(tmp_path / "trial.txt") == samples | TRIAL.to_dict("list")


def test_svmlight(tmp_path):
    dump_svmlight_file(TRIAL[["dose"]].to_numpy(), TRIAL.y.to_numpy(), str(tmp_path / "trial"))
    rows = read_source(tmp_path / "trial", [], Reading())
    assert rows.X.toarray()[:, 0].tolist() == TRIAL.dose.tolist()
    assert rows.y.tolist() == TRIAL.y.tolist()


def test_a_delta_table(tmp_path):
    deltalake.write_deltalake(tmp_path, TRIAL, partition_by=["site"])
    found = Folder(tmp_path).frame(list(TRIAL), {"site"}, "y").compute(scheduler="synchronous")
    assert found.sort_values("y").to_dict("list") == TRIAL.to_dict("list")


def test_h5ad(tmp_path):
    anndata = pytest.importorskip("anndata")
    obs = TRIAL[["site", "y"]].rename(index="cell {}".format)
    genes = pd.DataFrame(index=["dose"])
    anndata.AnnData(TRIAL[["dose"]].to_numpy(), obs=obs, var=genes).write_h5ad(tmp_path / "a.h5ad")
    assert values_in(tmp_path / "a.h5ad") == {"obs_names": list(obs.index)} | TRIAL.to_dict("list")
