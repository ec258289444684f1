#!/usr/bin/env python3
"""What classes gain in a finished run: one combiner against others, in all and within each true pair of channels.

A side is wideband if utt2handset says so, as in LibriMixed. The label only sorts the trials here; no combiner reads it.
"""

from itertools import product
from pathlib import Path

import numpy as np

from srefuse.arrays import Vector
from srefuse.errors import run_program
from srefuse.numerics.bootstrap import SpeakerBootstrap, interval
from srefuse.numerics.metrics import evaluate
from srefuse.options import Parser
from srefuse.stages.fusers import calibration_of, score_artifact
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import trials_of
from srefuse.stages.work import Work

CHANNELS = ("telephone", "wideband")


def ratios(trials: TrialList, name: str) -> Vector:
    scores = trials.read(score_artifact(trials.work, name, trials.set_name, trials.condition))
    return calibration_of(trials.work, name, trials.condition).llr(scores)


def print_gains(trials: TrialList, name: str, baselines: list[str]) -> None:
    is_target, own = trials.labels == 1, ratios(trials, name)
    bootstrap = SpeakerBootstrap(trials.speakers, is_target)
    result, draws = evaluate(own, is_target), bootstrap.metrics(own).min_dcf
    print(f"{trials.condition} {name}: EER {result.eer:.2f}, minDCF {result.min_dcf:.3f}, actDCF {result.act_dcf:.3f}")
    for baseline in baselines:
        other = evaluate(ratios(trials, baseline), is_target)
        low, high = interval(100 * (draws / bootstrap.metrics(ratios(trials, baseline)).min_dcf - 1))
        print(
            f"  against {baseline}: EER {other.eer:.2f}, minDCF {other.min_dcf:.3f}, actDCF {other.act_dcf:.3f}; "
            f"change in minDCF {100 * (result.min_dcf / other.min_dcf - 1):+.1f}% [{low:+.1f}, {high:+.1f}]"
        )


def print_pairs(trials: TrialList, names: list[str]) -> None:
    data, listed = trials.work.data(trials.set_name), trials_of(trials.work, trials.set_name, trials.condition)
    members = data.enrolments[data.enrolment_kind(trials.condition)]
    models = np.array([np.mean([data.handset.get(s) == "wideband" for s in members[m]]) for m in listed.model_names])
    tests = np.array([data.handset.get(side) == "wideband" for side in listed.test_names])
    for model, test in product((0, 1), repeat=2) if tests.any() else ():
        rows = (models[listed.models] == model) & (tests[listed.tests] == test)
        if 0 < trials.labels[rows].sum() < rows.sum():
            results = {name: evaluate(ratios(trials, name)[rows], trials.labels[rows] == 1) for name in names}
            costs = [f"{name} {result.min_dcf:.3f} / {result.act_dcf:.3f}" for name, result in results.items()]
            print(f"  {CHANNELS[model]} to {CHANNELS[test]}, min / actual DCF: {', '.join(costs)}")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--combiner", default="class_logistic")
    parser.add_argument("--against", default="logistic", metavar="A,B")
    parser.add_argument("--set", default="eval")
    options = parser.parse()
    work, baselines = Work(options.work), options.against.split(",")
    for condition in work.conditions(options.set):
        trials = TrialList(work, options.set, condition)
        print_gains(trials, options.combiner, baselines)
        print_pairs(trials, [options.combiner, baselines[0]])


if __name__ == "__main__":
    run_program(main)
