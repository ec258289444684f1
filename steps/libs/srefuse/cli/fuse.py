"""Train a combiner on score files of any toolkit, or apply one.

usage: srefuse fuse train --method NAME --trials KEY [--enroll LIST --side-info SCP] --out MODEL SCORES...
       srefuse fuse apply MODEL [--enroll LIST --side-info SCP] --out FILE SCORES...

Each takes --help. Give the systems in the same order to both.
"""

import argparse
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.cli._fuse_files import check_fused_output, check_fuser_output, check_order
from srefuse.cli._trials import add_key_options, add_score_options, enrolments, key_speakers, read_for_key
from srefuse.errors import InputError, unknown
from srefuse.files.scores import Trials, read_key, read_scores, write_scores
from srefuse.files.tables import clean_id
from srefuse.fusion import Combiner, LinearCombiner, combiner, load_fuser, methods, save_fuser
from srefuse.fusion.classes import model_mean, side_matrix
from srefuse.fusion.side_information import SideInformation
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
    parser.add_argument("--familiarity", type=Path, metavar="SCP", help="from 0 to 1, for a combiner with a fallback")
    parser.add_argument("--out", type=Path, required=True, metavar=out)
    parser.add_argument("--force", action="store_true", help="replace an --out that this command did not write")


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
    check_fuser_output(options)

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
    check_fused_output(options, fuser.systems_)
    check_order(options.model, fuser.systems_, [str(path) for path in options.scores])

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
    if fuser.fallback and not options.familiarity:
        raise InputError(f"{name} has a fallback: give each utterance's --familiarity")
    uses = {"side_info": fuser.uses_classes, "quality": fuser.uses_quality, "familiarity": bool(fuser.fallback)}
    for option, is_used in uses.items():
        if getattr(options, option) and not is_used:
            print(f"note: {name} has no use for --{option.replace('_', '-')}", file=sys.stderr)


def side_information(trials: Trials, options: argparse.Namespace, fuser: Combiner, hard: bool) -> dict[str, Matrix]:
    """The combiner's keyword arguments, from the files that are given and that it has a use for."""

    def named(path: Path | None, is_used: object) -> str:
        return str(path) if path and is_used else ""

    wanted = SideInformation(
        classes=named(options.model_side_info or options.side_info, fuser.uses_classes and options.side_info),
        test_classes=named(options.side_info, fuser.uses_classes),
        hard=hard,
        quality=named(options.quality, fuser.uses_quality),
        familiarity=named(options.familiarity, fuser.fallback),
    )
    enrolled, models, tests = enrolments(options.enroll), {}, {}
    for stream in wanted.streams:
        path = Path(stream)
        vectors = read_side_vectors(path, wanted.holds_posteriors(stream))
        if stream in wanted.model_streams:
            means = []
            for model in map(clean_id, trials.models.dictionary.to_pylist()):
                if model not in enrolled and model not in vectors:
                    where = f"in neither {options.enroll} nor" if options.enroll else "not, without --enroll, in"
                    raise InputError(f"model '{model}' is {where} {path}")
                means.append(model_mean(look_up(path, vectors, enrolled.get(model, [model]))))
            models[stream] = np.array(means)[trials.models.indices.to_numpy()]
        if stream in wanted.test_streams:
            names = [clean_id(name) for name in trials.tests.dictionary.to_pylist()]
            tests[stream] = look_up(path, vectors, names)[trials.tests.indices.to_numpy()]
    return wanted.of_trials(models, tests)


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
