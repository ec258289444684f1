"""What `evaluate` and `fuse` share: options, and who speaks in a key's trials."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.errors import InputError
from srefuse.files.scores import Trials, read_scores, without_channel
from srefuse.files.tables import clean_id, read_lists, read_names
from srefuse.numerics.speakers import linked
from srefuse.options import Parser


def add_key_options(parser: Parser) -> None:
    parser.add_argument("--trials", type=Path, required=True, metavar="KEY", help="which trials are targets")
    parser.add_argument("--utt2spk", type=Path, metavar="FILE", help="speakers of the tests, and of any models")


def add_score_options(parser: Parser) -> None:
    parser.add_argument("--enroll", type=Path, metavar="LIST", help="lines of 'model utterance...'")
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES", help="one file a system")


def read_for_key(path: Path, key: Trials) -> tuple[Trials, Vector]:
    """A score file, and the rows in it of the key's trials."""
    scores = read_scores(path)
    rows = scores.rows_of(key)
    if len(scores) > len(key):
        print(f"note: {path}: left out {len(scores) - len(key)} trials that the key does not label", file=sys.stderr)
    return scores, rows


def enrolments(path: Path | None) -> dict[str, list[str]]:
    return {model: sides.split() for model, sides in read_lists(path).items()} if path else {}


def key_speakers(key: Trials, options: argparse.Namespace) -> Matrix:
    """(trials, 2) speaker numbers. Ids share a speaker if target trials, --utt2spk or --enroll link them."""
    numbers: dict[object, int] = {}

    def number(names: Sequence[object]) -> list[int]:
        return [numbers.setdefault(name, len(numbers)) for name in names]

    models, tests = ([clean_id(name) for name in ids.dictionary.to_pylist()] for ids in (key.models, key.tests))
    speaker = read_names(options.utt2spk) if options.utt2spk else {}
    speaker |= {
        test: speaker[own] for test in tests if test not in speaker and (own := without_channel(test)) in speaker
    }
    if options.utt2spk and (missing := [test for test in tests if test not in speaker]):
        raise InputError(f"{options.utt2spk} has no speaker for '{missing[0]}' of {key.path}")
    # Where models and tests are both utterances they share ids. Two lists of numbers only seem to.
    is_apart = all(model.isdecimal() for model in models)
    model_number = dict(zip(models, number([("model", m) if is_apart else m for m in models]), strict=True))
    model_ends, test_ends = np.array([model_number[model] for model in models]), np.array(number(tests))
    ends = np.column_stack([model_ends[key.models.indices.to_numpy()], test_ends[key.tests.indices.to_numpy()]])

    links = [number([side, ("speaker", name)]) for side, name in speaker.items()]
    for model, sides in enrolments(options.enroll).items():
        links += [[model_number[model], side] for side in number(sides) if model in model_number]
    return linked(len(numbers), np.vstack([ends[key.is_target], np.array(links, int).reshape(-1, 2)]))[ends]
