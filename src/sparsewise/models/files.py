"""Model files: NumPy's npz, with a description in JSON and no pickle. See docs/model-files.md."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import as_flag
from sparsewise._files import replacing
from sparsewise._version import __version__
from sparsewise.models.codec import UnstorableError, Writer, decode
from sparsewise.models.migration import MIGRATIONS
from sparsewise.models.schema import KEYS, MODELS
from sparsewise.spelling import spelled

FORMAT, VERSION = "sparsewise", 3
DESCRIPTION = "model.json"

# What zip, npy, JSON and the constructors raise when bytes are not as they were written.
DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, OSError, RuntimeError, SyntaxError)
MISMATCH = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


def save(
    model: object,
    file: str | os.PathLike[str],
    *,
    keep_rows: bool = False,
    allow_personal: bool = False,
) -> None:
    """Write a `Path` or a fitted estimator to a file that every later version can `load`.

    The file holds no training rows, and a failed write leaves an existing file as it was.

    A path for the logistic or exponential loss, such as the `path_` of an `L1ClassifierCV`, needs
    the rows to solve between its grid points. Loaded without them it interpolates, and between two
    points its objective exceeds the least by at most a quarter of their difference in `alphas`
    times that in `l1_norms`. The grid points, and an estimator's predictions, do not change.

    Parameters
    ----------
    model : Path, fitted estimator, or the `model` of an Analysis
    file : str or path
        Its name usually ends in `.npz`.
    keep_rows : bool, default=False
        Store such a path's **training rows**, so that it stays exact everywhere.
    allow_personal : bool, default=False
        Save a model that cannot work without facts about single people: levels that name them, or
        the event times of very small strata. Otherwise that raises `ValueError`.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> sw.save(sw.L1Regressor(1.0).fit(X, y), "model.npz")
    >>> sw.load("model.npz").selected_
    ['bmi', 'bp', 's5']
    """
    if KEYS.get(type(model)) not in MODELS:
        raise ValueError(
            f"save takes a Path or a sparsewise estimator, and then the file, not a "
            f"{type(model).__name__}. From a Pipeline or a search, save the sparsewise step; from "
            "an Analysis, its model."
        )
    if hasattr(model, "fit"):
        check_is_fitted(model)
    writer = Writer(as_flag(keep_rows, "keep_rows"))
    try:
        content = writer(model)
        _checked(content, writer.arrays)  # so that no file is written that cannot be read
    except UnstorableError as error:
        raise ValueError(
            f"The model holds {error}, which a model file cannot store. Use text or numbers for "
            "the names of columns and classes, and remove any attribute of your own."
        ) from None
    except MISMATCH as error:
        raise ValueError(f"The model is not as fit left it ({error}). Fit it again.") from None
    if not (as_flag(allow_personal, "allow_personal") or keep_rows) and writer.personal:
        raise ValueError(
            spelled(
                f"The model holds {writer.personal[0]}, and cannot work without them. To save it "
                "anyway give --allow-personal, and guard the file as you would the data."
            )
        )
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    with (
        replacing(Path(file)) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(DESCRIPTION, json.dumps(description | {"model": content}))
        for name, array in writer.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(file: str | os.PathLike[str]) -> Any:
    """The model in a file from `save` or from `sparsewise fit --out`. No code in it is run.

    Every field's type and shape is checked. A damaged file, or one in a newer format, raises
    `ValueError`.

    Parameters
    ----------
    file : str or path
        A file that this version of sparsewise wrote, or any earlier one.

    Returns
    -------
    Path, estimator, or the model of a table
        Whichever was saved. It makes the same predictions.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> patients = load_diabetes(as_frame=True).frame
    >>> study = sw.analyze(patients, "target", holdout=False, out="model.npz")
    >>> model = sw.load("model.npz")
    >>> bool((model.predict(patients) == study.predict(patients).prediction).all())
    True
    """
    with open(file, "rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                description = json.loads(archive.read(DESCRIPTION))
                if description["format"] != FORMAT or description["version"] < 1:
                    raise ValueError("it is in another format")
                if description["version"] <= VERSION:
                    return _read(archive, description)
                written = f"format {description['version']}, by {description['written_by']}"
        except DAMAGE + MISMATCH as error:
            raise ValueError(
                f"{file} is damaged, or is not a sparsewise model ({type(error).__name__}: "
                f"{error}). Copy it again, or fit and save the model anew."
            ) from None
    raise ValueError(
        f"{file} was written by a newer version of sparsewise ({written}), and this one, "
        f"{__version__}, reads up to format {VERSION}. Upgrade sparsewise."
    )


def _read(archive: zipfile.ZipFile, description: dict[str, Any]) -> Any:
    if broken := archive.testzip():  # NumPy may stop reading before a checksum is compared
        raise ValueError(f"{broken} fails its checksum")
    arrays = {}
    for name in set(archive.namelist()) - {DESCRIPTION}:
        with archive.open(name) as member:
            arrays[name.removesuffix(".npy")] = np.load(member, allow_pickle=False)
    content = description["model"]
    for version in range(description["version"], VERSION):
        content = MIGRATIONS[version](content, arrays)
    return _checked(content, arrays)


def _checked(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    schema, model = MODELS[content["model"]], decode(content, arrays)
    schema.check(model)
    return model
