"""An evaluation's training lists (.trn), trial indexes (.ndx) and error lists."""

import re
from typing import NamedTuple

from nist.catalog import CATALOG, conditions_of, kinds_of
from nist.rows import read_rows
from nist.tree import Tree, folder_gender
from srefuse.errors import InputError
from srefuse.files.datadir import GENDERS
from srefuse.files.problems import Problems

MODEL_ERRORS = r".*model[-_]errors?.*\.txt"
TEST_ERRORS = r".*test_?seg[-_]errors?.*\.txt"
EVERY_MODEL = "m0000"
SIDE = re.compile(r"(\w+)(?:\.sph)?(?::([ab]))?", re.ASCII)
YEAR_OF_LETTER = {"t": "sre04", "j": "sre05", "k": "sre06"}  # with which training files begin

Place = tuple[str, str]  # file and channel


class Model(NamedTuple):
    kind: str
    gender: str
    places: list[Place]


class Listed(NamedTuple):
    model: str
    place: Place
    gender: str
    written: str  # the model, as the index spells it


class Errors(NamedTuple):
    models: set[str]
    pairs: set[tuple[str, str]]  # model, or EVERY_MODEL, and test file


def read_models(tree: Tree, problems: Problems) -> dict[str, Model]:
    """The models, from rows of `model file[:channel],...`. The folder gives the gender."""
    models: dict[str, Model] = {}
    for kind in kinds_of(tree.name):
        for path in tree.all(rf"{kind}\.trn"):
            if not (gender := folder_gender(path)):
                problems.add(f"{path}: put it in a folder named male or female, which gives its models' gender")
                continue
            for row in read_rows([path], problems):
                places = [_place(text, tree.name) for text in re.findall(r"[^,]+", ",".join(row[1:]))]
                if not places or None in places:
                    form = "file.sph" if tree.name == "sre04" else "file.sph:A|B"
                    row.refuse(f"'model {form},...'", problems)
                    continue
                model = Model(kind, gender, [place for place in places if place])
                year = YEAR_OF_LETTER.get(model.places[0][0][0], tree.name)
                if year != tree.name and len(places) == 1:  # longer models are reused in later years
                    raise InputError(f"{path} is a list of {CATALOG[year].title}, but lies under {tree.title}'s roots")
                if models.setdefault(row[0], model) != model:
                    row.refuse("a model to be listed once", problems)
    return models


def read_indexes(tree: Tree, models: dict[str, Model], problems: Problems) -> dict[str, list[Listed]]:
    """{condition: trials} from rows of `model m|f segment [channel]`, for the kinds whose models were found."""
    enrolled = {model.kind for model in models.values()}
    indexes = {}
    for condition in conditions_of(tree.name):
        if (kind := condition.partition("-")[0]) not in enrolled:
            continue
        trials: dict[tuple[str, Place], Listed] = {}
        for row in read_rows(tree.newest(rf"{condition}([-_]v\w+)?\.ndx"), problems):
            place = _place(":".join(row[2:]), tree.name)
            if place is None or row[1] not in GENDERS:
                row.refuse("'model m|f segment'" if tree.name == "sre04" else "'model m|f segment A|B'", problems)
            elif row[0] not in models or models[row[0]].kind != kind:
                row.refuse(f"a model of male/{kind}.trn or female/{kind}.trn", problems)
            else:
                trials[row[0], place] = Listed(row[0], place, GENDERS[row[1]], row.written[0])
        if trials:
            indexes[condition] = list(trials.values())
    return indexes


def read_errors(tree: Tree, problems: Problems) -> Errors:
    """Read the lists of bad models, and of test files with the models that each must not meet."""
    models = {row.column(1) for row in read_rows(tree.newest(MODEL_ERRORS), problems)}
    rows = read_rows(tree.newest(TEST_ERRORS), problems)
    return Errors(models, {(model, row[0].removesuffix(".sph")) for row in rows for model in row[1:]})


def _place(text: str, evaluation: str) -> Place | None:
    if not (match := SIDE.fullmatch(text)):
        return None
    if evaluation == "sre04":  # its files are mono: a channel beside them is that of the original call
        return match[1], ""
    return (match[1], match[2]) if match[2] else None
