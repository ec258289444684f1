"""Combiners by name, and trained ones on disk."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.errors import InputError, unknown
from srefuse.files.models import load_model_and_header, save_model
from srefuse.fusion import combiners
from srefuse.fusion.base import Combiner
from srefuse.fusion.calibration import Calibration
from srefuse.fusion.fallback import Fallback

FUSER_VERSION = 2  # version 1 is the same without a fallback or vectors


def methods() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(combiners.__path__) if not module.name.startswith("_")]


def combiner_class(method: str) -> type[Combiner]:
    if method not in methods():
        raise unknown("method", method, methods())
    module = importlib.import_module(f"{combiners.__name__}.{method}")
    classes = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Combiner)]
    own = [value for value in classes if value.__module__ == module.__name__]
    if len(own) != 1:
        raise InputError(f"{module.__file__} must define one subclass of Combiner, not {len(own)}")
    return own[0]


def combiner(method: str, **settings: Any) -> Combiner:
    """An untrained combiner, such as combiner("logistic", nonnegative=True)."""
    return combiner_class(method)().set_params(**settings)


def save_fuser(path: Path | str, fuser: Combiner, **notes: Any) -> None:
    """Store a trained combiner with its calibration. `notes` come back as the dictionary `notes_`."""
    package, _, method = type(fuser).__module__.rpartition(".")
    if package != combiners.__name__:
        raise InputError(f"only a combiner in {combiners.__path__[0]} can be stored, as it is found again by name")
    arrays = {
        **{f"model.{name}": array for name, array in fuser.model_.items()},
        **{f"scaling.{name}": array for name, array in fuser.scaling_.items()},
        **{f"reduction.{name}": array for name, array in fuser.reduction_.items()},
        "calibration": np.array(fuser.calibration_),
    }
    if fuser.fallback_:
        arrays |= {f"fallback.{name}": np.array(value) for name, value in fuser.fallback_._asdict().items()}
    header = {"method": method, "settings": fuser.get_params(), "systems": fuser.systems_, "notes": notes}
    save_model(Path(path), arrays, fuser_version=FUSER_VERSION, **header)


def load_fuser(path: Path | str) -> Combiner:
    """A stored combiner, ready to apply. `systems_` names its inputs, in order."""
    arrays, header = load_model_and_header(Path(path))
    if "fuser_version" not in header:
        raise InputError(f"{path} is a srefuse model, but not a combiner")
    if header["fuser_version"] not in range(1, FUSER_VERSION + 1):
        raise InputError(f"{path} has combiner format {header['fuser_version']}: upgrade srefuse to open it")
    try:
        fuser = combiner(header["method"], **header["settings"])
        fuser.model_, fuser.scaling_, fuser.reduction_, fallback = (
            {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
            for prefix in ("model.", "scaling.", "reduction.", "fallback.")
        )
        fuser.calibration_ = Calibration(*arrays["calibration"].tolist())
        fuser.fallback_ = Fallback(**fallback) if fuser.fallback else None
        fuser.systems_, fuser.notes_ = header["systems"], header["notes"]
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path} is damaged, or needs a combiner that is not here: {error}") from error
    return fuser
