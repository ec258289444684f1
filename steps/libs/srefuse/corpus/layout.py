"""Which folders of a corpus are its sets. A rerun with nothing to do imports this, so it stays light."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from srefuse.corpus.table_names import entries, table_meant
from srefuse.errors import InputError

SETS = ("background", "dev", "eval")
COHORT = "cohort"  # optional: speakers for score normalisation
ADAPT = "adapt"  # optional: unlabelled audio from where eval was recorded
TRAIN = "train"  # a published training set, which gives the background and, if there is none, dev
ROLES = (
    {name: name for name in (*SETS, COHORT, ADAPT, TRAIN)}
    | dict.fromkeys(["training"], TRAIN)
    | dict.fromkeys(["devel", "development", "val", "valid", "validation"], "dev")
    | dict.fromkeys(["test", "testing", "evaluation"], "eval")
    | dict.fromkeys(["adaptation", "unlabelled", "unlabeled"], ADAPT)
)


def role_of(name: str) -> str | None:
    return ROLES.get(name.lower())


def is_data_dir(folder: Path) -> bool:
    return any(table_meant(path.name) in ("wav.scp", "utt2spk") and path.is_file() for path in entries(folder))


def has_trials(folder: Path) -> bool:
    return any(table_meant(path.name) == "trials" for path in entries(folder))


def is_complete(folder: Path, settings: Mapping[str, Any] | None = None) -> bool:
    """Whether a corpus is to be read as it stands: dev/ and eval/ have trials, and no setting changes the labels."""
    if any((settings or {}).get(name) for name in ("pattern", "same_speakers")):
        return False
    renamed = {role_of(path.name) for path in entries(folder) if path.name != role_of(path.name) and path.is_dir()}
    has_background = (folder / "background").is_dir() or not ((folder / TRAIN).is_dir() or TRAIN in renamed)
    return (
        has_background
        and not renamed & {"background", COHORT, ADAPT}
        and all(is_data_dir(folder / name) and has_trials(folder / name) for name in ("dev", "eval"))
    )


def by_role(folders: list[Path]) -> dict[str, Path]:
    """The folders whose names say which set they are."""
    roles: dict[str, Path] = {}
    for folder in folders:
        if (role := role_of(folder.name)) and roles.setdefault(role, folder) != folder:
            raise InputError(f"{roles[role]} and {folder} could each be the {role} set; keep one of them in the corpus")
    return roles
