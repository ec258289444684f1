"""Train a combiner on score files of any toolkit, or apply one.

usage: srefuse fuse train --method NAME --trials KEY [--enroll LIST --side-info SCP] --out MODEL SCORES...
       srefuse fuse apply MODEL [--enroll LIST --side-info SCP] --out FILE SCORES...

Each takes --help. Give the systems in the same order to both.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from srefuse.arrays import Mask, Matrix
from srefuse.cli._fuse_files import check_fused_output, check_fuser_output, check_order
from srefuse.cli._fuse_sides import SideFiles
from srefuse.cli._repeats import refuse_repeats
from srefuse.cli._trials import add_key_options, add_score_options, key_speakers, read_for_key
from srefuse.engine.config import parse_assignment
from srefuse.errors import InputError, unknown
from srefuse.files.scores import read_key, read_scores, write_scores
from srefuse.fusion import Combiner, LinearCombiner, combiner, load_fuser, methods, save_fuser
from srefuse.fusion.classes import MAX_VALUES, class_names, likeliest_class
from srefuse.fusion.combiners.logistic import MIN_SPEAKERS, MIN_TARGETS, is_large_enough
from srefuse.numerics.metrics import eer, min_dcf
from srefuse.options import Parser

MAX_CLASSES_SHOWN = 16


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
    parser.add_argument(
        "--side-info", type=Path, metavar="SCP", help="each utterance's raw vector or cluster posteriors, ark or scp"
    )
    parser.add_argument("--model-side-info", type=Path, metavar="SCP", help="other posteriors for the enrolment sides")
    parser.add_argument("--quality", type=Path, metavar="SCP", help="each utterance's quality measures, ark or scp")
    parser.add_argument("--familiarity", type=Path, metavar="SCP", help="from 0 to 1, for a combiner with a fallback")
    parser.add_argument("--out", type=Path, required=True, metavar=out)
    parser.add_argument("--force", action="store_true", help="replace an --out that this command did not write")


def train(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse fuse train", description="Train a combiner on the trials of a key.")
    refuse_repeats(parser)
    parser.add_argument("--method", required=True, metavar="NAME", help=", ".join(methods()))
    add_key_options(parser)
    add_shared_options(parser, "MODEL")
    parser.add_argument("--hard", action="store_true", help="give each side to its likeliest cluster alone")
    parser.add_argument(
        "--clusters",
        type=int,
        choices=range(2, MAX_VALUES + 1),
        metavar="N",
        help="to find in raw vectors; class_logistic chooses from 2 to 4, and the paper's methods take 2",
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the method")
    options = parser.parse(arguments)
    settings = {key: value for text in options.set for key, value in parse_assignment(text).items()}
    fuser = combiner(options.method, **settings)
    if options.clusters and not (options.side_info and fuser.uses_classes):
        raise InputError("--clusters needs --side-info, and a method that has classes")
    if options.clusters and fuser.uses_vectors:
        fuser.set_params(clusters=[options.clusters])
    check_options(options, options.method, fuser)
    check_fuser_output(options)

    key = read_key(options.trials)
    scores = np.empty((len(key), len(options.scores)))
    for column, path in enumerate(options.scores):
        file, rows = read_for_key(path, key)
        scores[:, column] = file.values[rows]
    files, speakers = SideFiles(key, options), key_speakers(key, options)
    reduction = files.train_reduction(fuser, speakers)
    side = files.arguments(fuser, reduction, options.hard)
    if not is_large_enough(key.is_target, speakers):
        too_small = f"note: with under {MIN_SPEAKERS} speakers or {MIN_TARGETS} target trials"
        if fuser.uses_vectors and reduction:
            print(f"{too_small}, only SRI05's clusters of the vectors are tried", file=sys.stderr)
        if "quality" in side:
            print(f"{too_small}, --quality gets no weight", file=sys.stderr)
    fuser.fit(scores, key.is_target, speakers=speakers, **side)
    fuser.systems_, fuser.reduction_ = [str(path) for path in options.scores], reduction
    save_fuser(options.out, fuser, hard=options.hard)

    fused = fuser.decision_function(scores, **side)
    print(f"{options.method}: {_errors(fused, key.is_target)} on its {len(key)} training trials")
    if isinstance(fuser, LinearCombiner):
        if fuser.uses_classes and options.side_info:
            print_classes(fuser, scores, side, key.is_target, is_square=not options.model_side_info)
        print("class-independent weights of the standardised scores:")
        print("\n".join(f"{w:10.4f}  {name}" for w, name in zip(fuser.shared_weights_, fuser.systems_, strict=True)))
    print(f"accept scores of at least {fuser.threshold_:.6g}; wrote {options.out}")


def print_classes(
    fuser: LinearCombiner, scores: Matrix, side: dict[str, Matrix], is_target: Mask, is_square: bool
) -> None:
    classes, fused, shared = fuser.with_and_without_classes(scores, **side)
    print(f"without classes: {_errors(shared, is_target)}")
    if is_square and 1 < classes.shape[1] <= MAX_CLASSES_SHOWN:
        likeliest = likeliest_class(classes)
        print(f"{'class':>8}{'targets':>10}{'non-targets':>13}{'mean change':>13}")
        for number, name in enumerate(class_names(classes.shape[1])):
            if (rows := likeliest == number).any():
                counts = f"{is_target[rows].sum():>10}{(~is_target[rows]).sum():>13}"
                print(f"{name:>8}{counts}{(fused - shared)[rows].mean():>+13.2f}")


def _errors(fused: Matrix, is_target: Mask) -> str:
    return f"EER {eer(fused, is_target):.2f}%, minDCF {min_dcf(fused, is_target):.3f}"


def apply(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse fuse apply", description="Write fused scores as lines of 'model test score'.")
    refuse_repeats(parser)
    parser.add_argument("model", type=Path, metavar="MODEL", help="from srefuse fuse train")
    add_shared_options(parser, "FILE")
    parser.add_argument("--llr", action="store_true", help="calibrate the scores to log-likelihood ratios")
    options = parser.parse(arguments)
    fuser = load_fuser(options.model)
    check_options(options, str(options.model), fuser)
    if fuser.side_information_.vectors:
        raise InputError(f"{options.model} reads the recipe's own streams: apply it by the recipe, or `srefuse score`")
    if fuser.reduction_ and not options.side_info:
        raise InputError(f"{options.model} was trained with raw vectors: give the same toolkit's as --side-info")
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
    side = SideFiles(trials, options).arguments(fuser, fuser.reduction_, fuser.notes_.get("hard", False))
    fused = fuser.llr(scores, **side) if options.llr else fuser.decision_function(scores, **side)
    write_scores(options.out, trials.models, trials.tests, fused)


def check_options(options: argparse.Namespace, name: str, fuser: Combiner) -> None:
    if fuser.uses_classes and not options.side_info and not (fuser.uses_quality and options.quality):
        raise InputError(
            f"{name} needs each side's vector or posteriors: give --side-info, and --enroll for the models"
        )
    if fuser.fallback and not options.familiarity:
        raise InputError(f"{name} has a fallback: give each utterance's --familiarity")
    uses = {"side_info": fuser.uses_classes, "quality": fuser.uses_quality, "familiarity": bool(fuser.fallback)}
    for option, is_used in uses.items():
        if getattr(options, option) and not is_used:
            print(f"note: {name} has no use for --{option.replace('_', '-')}", file=sys.stderr)
