"""Train a combiner on score files of any toolkit, or apply one.

usage: srefuse fuse train --method NAME --trials KEY [--enroll LIST --side-info SCP] --out MODEL SCORES...
       srefuse fuse apply MODEL [--enroll LIST --side-info SCP] --out FILE SCORES...

Each takes --help. Give the systems in the same order to both.
"""

import argparse
import re
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.cli._trials import add_key_options, add_score_options, enrolments, key_speakers, read_for_key
from srefuse.errors import InputError, unknown
from srefuse.files.scores import Trials, read_key, read_scores, write_scores
from srefuse.files.tables import clean_id
from srefuse.fusion import Combiner, LinearCombiner, combiner, load_fuser, methods, save_fuser
from srefuse.fusion.classes import model_mean, side_matrix, trial_classes, trial_quality
from srefuse.numerics.metrics import eer
from srefuse.options import Parser


def main(arguments: list[str]) -> None:
    action, *rest = arguments or ["--help"]
    actions = {"train": train, "apply": apply}
    if action in ("-h", "--help"):
        print(__doc__)
    elif action in actions:
        actions[action](rest)
    else:
        raise unknown("action", action, actions)


def add_shared_options(parser: Parser, out: str) -> None:
    add_score_options(parser)
    parser.add_argument("--side-info", type=Path, metavar="SCP", help="each utterance's cluster posteriors, ark or scp")
    parser.add_argument("--model-side-info", type=Path, metavar="SCP", help="other posteriors for the enrolment sides")
    parser.add_argument("--quality", type=Path, metavar="SCP", help="each utterance's quality measures, ark or scp")
    parser.add_argument("--out", type=Path, required=True, metavar=out)


def train(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse fuse train", description="Train a combiner on the trials of a key.")
    parser.add_argument("--method", required=True, metavar="NAME", help=", ".join(methods()))
    add_key_options(parser)
    add_shared_options(parser, "MODEL")
    parser.add_argument("--hard", action="store_true", help="give each side to its likeliest cluster alone")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the method")
    options = parser.parse(arguments)
    fuser = combiner(options.method, **dict(map(setting, options.set)))
    check_options(options, options.method, fuser)

    key = read_key(options.trials)
    scores = np.empty((len(key), len(options.scores)))
    for column, path in enumerate(options.scores):
        file, rows = read_for_key(path, key)
        scores[:, column] = file.values[rows]
    side = side_information(key, options, fuser, options.hard)
    fuser.fit(scores, key.is_target, speakers=key_speakers(key, options), **side)
    fuser.systems_ = [str(path) for path in options.scores]
    save_fuser(options.out, fuser, hard=options.hard)

    fused = fuser.decision_function(scores, **side)
    print(f"{options.method}: EER {eer(fused, key.is_target):.2f}% on its {len(key)} training trials")
    if isinstance(fuser, LinearCombiner):
        print("class-independent weights of the standardised scores:")
        print("\n".join(f"{w:10.4f}  {name}" for w, name in zip(fuser.shared_weights_, fuser.systems_, strict=True)))
    print(f"accept scores of at least {fuser.threshold_:.6g}; wrote {options.out}")


def apply(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse fuse apply", description="Write fused scores as lines of 'model test score'.")
    parser.add_argument("model", type=Path, metavar="MODEL", help="from srefuse fuse train")
    add_shared_options(parser, "FILE")
    parser.add_argument("--llr", action="store_true", help="calibrate the scores to log-likelihood ratios")
    options = parser.parse(arguments)
    fuser = load_fuser(options.model)
    check_options(options, str(options.model), fuser)
    check_systems(options.model, fuser.systems_, [str(path) for path in options.scores])

    trials = read_scores(options.scores[0])
    scores = np.empty((len(trials), len(options.scores)))
    scores[:, 0] = trials.values
    for column, path in enumerate(options.scores[1:], 1):
        file = read_scores(path)
        scores[:, column] = file.values[file.rows_of(trials)]
        if len(file) > len(trials):
            trials.rows_of(file)  # names what the first file lacks
    side = side_information(trials, options, fuser, fuser.notes_.get("hard", False))
    fused = fuser.llr(scores, **side) if options.llr else fuser.decision_function(scores, **side)
    write_scores(options.out, trials.models, trials.tests, fused)


def setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"--set {text}: expected KEY=VALUE, with a number, true, false or a [list]") from error


def check_options(options: argparse.Namespace, name: str, fuser: Combiner) -> None:
    if fuser.uses_classes and not options.side_info and not (fuser.uses_quality and options.quality):
        raise InputError(f"{name} needs the sides' cluster posteriors: give --side-info, and --enroll for the models")
    for option, is_used in (("side_info", fuser.uses_classes), ("quality", fuser.uses_quality)):
        if getattr(options, option) and not is_used:
            print(f"note: {name} has no use for --{option.replace('_', '-')}", file=sys.stderr)
    if options.out.exists():
        inputs = [path for option, path in vars(options).items() if isinstance(path, Path) and option != "out"]
        if any(options.out.samefile(path) for path in (*inputs, *options.scores)):
            raise InputError(f"--out {options.out} is also an input; choose another name")
        if not options.out.is_file():
            raise InputError(f"--out {options.out} is not a file")


def check_systems(model: Path, trained: Sequence[str], given: Sequence[str]) -> None:
    """Files are matched by position. Names that tell them apart can show that two were swapped."""

    def own_words(paths: Sequence[str]) -> list[list[str]]:
        words = [re.split(r"[\W_]+", path) for path in paths]
        return [[word for word in own if not all(word in other for other in words)] for own in words]

    order = f"{model} was trained on {len(trained)} score files, in this order: {' '.join(trained)}"
    if len(given) != len(trained):
        raise InputError(f"{order}; {len(given)} are given")
    before, now = own_words(trained), own_words(given)
    if before != now and sorted(before) == sorted(now):
        raise InputError(f"{order}; the same names are given in another order")


def side_information(trials: Trials, options: argparse.Namespace, fuser: Combiner, hard: bool) -> dict[str, Matrix]:
    """The `classes` and `quality` of the trials, as far as they are given and used."""
    enrolled = enrolments(options.enroll)

    def of_trials(model_path: Path, test_path: Path, are_posteriors: bool) -> tuple[Matrix, Matrix]:
        vectors = {path: read_side_vectors(path, are_posteriors) for path in {model_path, test_path}}
        models = []
        for model in map(clean_id, trials.models.dictionary.to_pylist()):
            if model not in enrolled and model not in vectors[model_path]:
                where = f"in neither {options.enroll} nor" if options.enroll else "not, without --enroll, in"
                raise InputError(f"model '{model}' is {where} {model_path}")
            models.append(model_mean(look_up(model_path, vectors[model_path], enrolled.get(model, [model]))))
        tests = look_up(test_path, vectors[test_path], [clean_id(n) for n in trials.tests.dictionary.to_pylist()])
        return np.array(models)[trials.models.indices.to_numpy()], tests[trials.tests.indices.to_numpy()]

    side = {}
    if fuser.uses_classes and options.side_info:
        posteriors = of_trials(options.model_side_info or options.side_info, options.side_info, True)
        side["classes"] = trial_classes(*posteriors, hard=hard)
    if fuser.uses_quality and options.quality:
        side["quality"] = trial_quality(*of_trials(options.quality, options.quality, False))
    return side


def look_up(path: Path, vectors: Mapping[str, Vector], utterances: Sequence[str]) -> Matrix:
    if missing := [utterance for utterance in utterances if utterance not in vectors]:
        raise InputError(f"{path} has no vector for utterance '{missing[0]}'")
    return np.array([vectors[utterance] for utterance in utterances])


def read_side_vectors(path: Path, are_posteriors: bool) -> dict[str, Vector]:
    from srefuse.files.archive import read_ark, read_entry, read_scp  # kaldiio is slow to import

    if path.suffix == ".ark":
        vectors = {name: array for name, _, array in read_ark(path)}
    else:
        vectors = {name: read_entry(entry) for name, entry in read_scp(path).items()}
    try:
        return dict(zip(vectors, side_matrix(vectors, are_posteriors), strict=True))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
