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

from sparsewise._version import __version__
from sparsewise.io.atomic import replacing
from sparsewise.io.models.codec import ESTIMATORS, KEYS, Encoder, UnstorableError, decode

FORMAT, VERSION = "sparsewise", 1
DESCRIPTION = "model.json"
MODELS = [*ESTIMATORS, "Path", "TableModel"]

# What zip, npy, JSON and the constructors raise when bytes are not as they were written.
DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, OSError, RuntimeError, SyntaxError)
MISMATCH = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


def save(model: Any, file: str | os.PathLike[str]) -> None:
    """Write a `Path` or a fitted estimator to a file that every later version can `load`.

    A failed write leaves an existing file as it was. A path for the logistic or exponential loss,
    such as the `path_` of an `L1ClassifierCV`, solves between its grid points, so its file
    **includes the training rows**. No other model's does.
    """
    if (key := KEYS.get(type(model))) not in MODELS:
        raise ValueError(
            f"save takes a Path or a sparsewise estimator, and then the file, not a "
            f"{type(model).__name__}. From a Pipeline or a search, save the sparsewise step."
        )
    if key in ESTIMATORS:
        check_is_fitted(model)
    encoder = Encoder()
    try:
        content = encoder(model)
    except UnstorableError as error:
        raise ValueError(
            f"The model holds {error}, which a model file cannot store. Use text or numbers for "
            "the names of columns and classes, and remove any attribute of your own."
        ) from None
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    with (
        replacing(Path(file)) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr(DESCRIPTION, json.dumps(description | {"model": content}))
        for name, array in encoder.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(file: str | os.PathLike[str]) -> Any:
    """The model in a file from `save` or from `sparsewise fit --out`. No code in it is run.

    A damaged file, or one in a newer format, raises `ValueError`.
    """
    with open(file, "rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                description = json.loads(archive.read(DESCRIPTION))
                if description["format"] != FORMAT or description["version"] < 1:
                    raise ValueError("it is in another format")
                if description["version"] == VERSION:
                    return _read(archive, description)
                written = f"format {description['version']}, by {description['written_by']}"
        except DAMAGE + MISMATCH as error:
            raise ValueError(
                f"{file} is damaged, or is not a sparsewise model ({type(error).__name__}: "
                f"{error}). Copy it again, or fit and save the model anew."
            ) from None
    raise ValueError(
        f"{file} was written by a newer version of sparsewise ({written}), and this one, "
        f"{__version__}, reads format {VERSION}. Upgrade sparsewise."
    )


def _read(archive: zipfile.ZipFile, description: dict[str, Any]) -> Any:
    if broken := archive.testzip():  # NumPy may stop reading before a checksum is compared
        raise ValueError(f"{broken} fails its checksum")
    if description["model"]["class"] not in MODELS:
        raise ValueError("it holds no model")
    arrays = {}
    for name in set(archive.namelist()) - {DESCRIPTION}:
        with archive.open(name) as member:
            arrays[name.removesuffix(".npy")] = np.load(member, allow_pickle=False)
    return decode(description["model"], arrays)
