"""Error rates and costs of score files, which are joined to the key by (model, test).

EER is in percent. The DCFs are normalised. act_dcf and cllr take the scores as natural log-likelihood ratios.
Repeat --p-target, --c-miss or --c-fa for several operating points.

GROUPS is a column of the key, by heading or number; a table of utterances or speakers, as FILE or FILE:COLUMN; or
several of these joined by commas, for their combinations.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from srefuse.arrays import Mask, Vector
from srefuse.cli._costs import add_costs, given_costs, points_of
from srefuse.cli._repeats import refuse_repeats
from srefuse.cli._trials import add_key_options, add_score_options, enrolments, key_speakers
from srefuse.errors import InputError
from srefuse.files.scores import Trials, read_key, read_scores
from srefuse.files.tables import read_names
from srefuse.options import Parser
from srefuse.report.evaluation.groups import SIDES, Grouper, crossed, short_titles
from srefuse.report.evaluation.lists import TrialList, trial_lists, whole_track
from srefuse.report.evaluation.primary import PRIMARY, primary_name, primary_tracks
from srefuse.report.evaluation.results import Result, as_json, measured, over_tracks
from srefuse.report.evaluation.table import notes_on, results_table
from srefuse.report.markup import FORMS

if TYPE_CHECKING:
    from srefuse.numerics.bootstrap import SpeakerBootstrap

REVERSED_EER = 60  # percent, clearly worse than chance


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="srefuse evaluate", description=__doc__)
    refuse_repeats(parser)
    add_key_options(parser)
    add_score_options(parser)
    add_costs(parser)

    def repeatable(*names: str, metavar: str, help: str, type: type = str) -> None:
        parser.add_argument(*names, action="append", default=[], type=type, metavar=metavar, help=f"{help}; repeatable")

    parser.add_argument("--primary", metavar="SRE", help=f"NIST's primary cost: {', '.join(PRIMARY)}")
    repeatable("--equalise", "--equalize", metavar="GROUPS", help="weigh these partitions alike in every figure")
    repeatable("--by", metavar="GROUPS", help="add each group's figures")
    parser.add_argument("--side", choices=SIDES, default="", help="look up only this side of a trial in a table")
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="add 95%% intervals over speakers, and those of each file's difference from the first; needs --utt2spk",
    )
    repeatable("--name", metavar="NAME", help="what to call each score file, in their order")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a list of objects, one a file")
    form.add_argument("--format", choices=list(FORMS), default="text", help="of the table (default %(default)s)")
    repeatable("--plot", metavar="FILE", type=Path, help="draw the curves as .pdf, .svg or .png")
    parser.add_argument("--panels", metavar="LIST", help="of the plot (default det,bayes,scores)")

    options = parser.parse(arguments)
    if options.intervals and not options.utt2spk:
        raise InputError("--intervals draws speakers, so it needs --utt2spk")
    if options.primary is not None:
        options.primary = primary_name(options.primary)
        for option in [*given_costs(options), *["--equalise"] * bool(options.equalise)]:
            raise InputError(f"--primary sets the costs and the partitions, so {option} cannot go with it")
    if len(options.name) not in (0, len(options.scores)):
        raise InputError(f"--name is given {len(options.name)} times for {len(options.scores)} score files")
    if options.panels is not None and not options.plot:
        raise InputError("--panels needs --plot")
    if options.side and not (options.by or options.equalise):
        raise InputError("--side needs a table in --by or --equalise")
    return options


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    names = options.name or list(map(str, options.scores))
    # One table of labels and scores may hold a trial once in each group, as under several training conditions.
    is_one_table = bool(options.by) and all(path.samefile(options.trials) for path in options.scores)
    with_columns = bool(options.by or options.equalise or options.primary)
    key = read_key(options.trials, with_columns=with_columns, may_repeat=is_one_table)
    lists = _lists(key, options, is_one_table)
    plotter = None
    if options.plot:
        from srefuse.report.evaluation.plot import Plotter, short_names  # matplotlib is slow to import

        plotter = Plotter(options.plot, options.panels or "", options.name or short_names(options.scores), lists)
    bootstraps = dict(_bootstraps(lists, options)) if options.intervals else {}

    results: list[list[Result]] = []
    for system, path in enumerate(options.scores):
        own = {}
        for trials, scores, decisions in _scores_of(path, key, lists, is_one_table):
            own[trials] = measured(trials, scores, decisions, bootstraps.get(trials), bool(options.primary))
            _check(path, own[trials], trials.is_whole)
            if plotter:
                plotter.add(system, trials, scores)
        tracks = [result for trials, result in own.items() if trials.is_whole]
        results.append([over_tracks(tracks), *own.values()] if len(tracks) > 1 else [*own.values()])

    if plotter:
        plotter.save()
    notes = notes_on(lists, options.primary, options.intervals)
    if options.json:
        systems = [
            {"system": name, **as_json(own, None if own is results[0] else results[0]), "notes": notes}
            for name, own in zip(names, results, strict=True)
        ]
        print(json.dumps(systems, indent=2))
    else:
        with_points = not options.primary and len(lists[0].track.points) > 1
        print(results_table(names, results, notes, options.format, with_points))


def _check(path: Path, result: Result, is_whole: bool) -> None:
    if math.isinf(result.figures["cllr"].value):
        raise InputError(f"{path}: the scores are too large to add up")
    if is_whole and result.figures["eer"].value > REVERSED_EER:
        print(f"note: {path}: non-targets score above targets; distances must be negated", file=sys.stderr)


def _lists(key: Trials, options: argparse.Namespace, may_repeat: bool) -> list[TrialList]:
    grouper = Grouper()
    if options.by or options.equalise:
        grouper = Grouper(
            read_names(options.utt2spk) if options.utt2spk else {}, enrolments(options.enroll), options.side
        )
    if options.primary:
        tracks = primary_tracks(options.primary, key)
    else:
        tracks = [whole_track(key, points_of(options), options.equalise, grouper)]
    lists: list[TrialList] = []
    for track in tracks:
        by = {
            title: grouper.groups(track.key, name)
            for title, name in zip(short_titles(options.by), options.by, strict=True)
        }
        lists += trial_lists(track, by)
        if may_repeat:
            track.key.refuse_repeats(reduce(crossed, by.values()).numbers)
    return lists


def _bootstraps(
    lists: Sequence[TrialList], options: argparse.Namespace
) -> Iterator[tuple[TrialList, "SpeakerBootstrap"]]:
    from srefuse.numerics.bootstrap import SpeakerBootstrap  # numba is slow to import

    speakers = {track: key_speakers(track.key, options) for track in {trials.track for trials in lists}}
    for trials in lists:
        if trials.has_both_labels:
            own = speakers[trials.track][trials.rows]
            yield trials, SpeakerBootstrap(own, trials.is_target, partitions=trials.partitions)


def _scores_of(
    path: Path, key: Trials, lists: Sequence[TrialList], is_key: bool
) -> Iterator[tuple[TrialList, Vector, Mask | None]]:
    """Each list with its scores in a file, and the file's own decisions if it has any."""
    file = read_scores(path, may_repeat=is_key)
    joined = {}
    for track in dict.fromkeys(trials.track for trials in lists):
        rows = file.lines.searchsorted(track.key.lines) if is_key else file.rows_of(track.key)
        joined[track] = file.values[rows], None if file.decisions is None else file.decisions[rows]
    if len(file) > len(key):
        print(f"note: {path}: left out {len(file) - len(key)} trials that the key does not label", file=sys.stderr)
    del file, rows
    for trials in lists:
        scores, decisions = joined[trials.track]
        yield trials, scores[trials.rows], None if decisions is None else decisions[trials.rows]
