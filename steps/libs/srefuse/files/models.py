"""Trained models on disk: named arrays and a JSON header in one .npz file, never a pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.arrays import Model
from srefuse.errors import InputError
from srefuse.files.atomic import replacing

FORMAT_VERSION = 1
HEADER = "__header__"


def save_model(path: Path, arrays: Model, **header: Any) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **header}, sort_keys=True)
    # ZipInfo's default date is fixed, so equal models are equal files.
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in {HEADER: np.array(text), **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_model_and_header(path: Path) -> tuple[Model, dict[str, Any]]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop(HEADER)))
            is_newer = header["format_version"] > FORMAT_VERSION
        except MemoryError:
            raise
        except Exception as error:  # on damaged bytes, zipfile and numpy raise a dozen kinds
            raise InputError(f"{path} is damaged or is not a srefuse model: {error}") from error
    if is_newer:
        raise InputError(f"{path} has format version {header['format_version']}: upgrade srefuse to open it")
    return arrays, header


def load_model(path: Path) -> Model:
    return load_model_and_header(path)[0]
