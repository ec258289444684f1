"""What each combiner's classes turned out to be, and what it gains in each. All is of the report's main list."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np

from srefuse.arrays import Matrix
from srefuse.fusion.base import LinearCombiner
from srefuse.fusion.classes import likeliest_class, side_matrix, trial_vectors
from srefuse.fusion.combiners.class_logistic import stored_clustering
from srefuse.numerics.metrics import Costs, act_dcf, min_dcf
from srefuse.report.classes import class_weights, combiners_with_classes
from srefuse.report.results import Results
from srefuse.report.sides import QUALITY, side_vectors
from srefuse.report.tables import Row, Table
from srefuse.stages.fusers import fuser_of, tables_of
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import trials_of
from srefuse.stages.work import Work

MAX_LABELS = 4  # of one kind, that a row names


def members_table(results: Results) -> Table:
    work, (set_name, condition, _) = results.work, results.focus
    data, tests = work.data(set_name), trials_of(work, set_name, condition).test_names.tolist()
    labels = {"gender": data.gender, "handset": data.handset}
    labels = {kind: table for kind, table in labels.items() if len({table.get(side) for side in tests}) > 1}
    quality = side_vectors(work, QUALITY, set_name) if set_name in work.demand.get(QUALITY, []) else {}
    rows, shown = [], set()
    for name in combiners_with_classes(results):
        source, posteriors = _clusters(work, name, set_name, condition)
        if source in shown:
            continue
        shown.add(source)
        likeliest = likeliest_class(np.nan_to_num(posteriors))
        for cluster in range(posteriors.shape[1]):
            sides = [side for side, number in zip(tests, likeliest, strict=True) if number == cluster]
            row: Row = {"clusters_of": source, "cluster": str(cluster + 1), "sides": len(sides)}
            if measures := [quality[side] for side in sides if side in quality and quality[side].size == 2]:
                log_seconds, decibels = np.median(measures, axis=0).tolist()
                row |= {"speech_seconds": float(np.exp(log_seconds)), "snr_db": round(decibels)}
            rows.append(row | {kind: _shares(table, sides) for kind, table in labels.items()})
    note = (
        "Each test side counts in its likeliest cluster. Speech and signal-to-noise ratio are medians. "
        "The corpus's labels only describe the clusters here: they took no part in finding them."
    )
    return Table("class_members", f"What the clusters hold: {set_name}, {condition}", rows, note)


def gains_table(results: Results) -> Table:
    work, (set_name, condition, _) = results.work, results.focus
    trials = TrialList(work, set_name, condition)
    names = [name for name in combiners_with_classes(results) if tables_of(work)[name].method == "class_logistic"]
    rows = [{"combiner": name, **row} for name in names for row in _gains(trials, name, results.settings.costs)]
    note = (
        "A class is (the model's cluster, the test's cluster). The shift is the mean change in its trials' "
        "log-likelihood ratios. A shift cannot move a class's own minDCF: its gain shows in actDCF and the last row."
    )
    return Table(
        "class_gains", f"Each class against the class-independent combiner: {set_name}, {condition}", rows, note
    )


def _gains(trials: TrialList, name: str, costs: Costs) -> Iterator[Row]:
    fuser = fuser_of(trials.work, name, trials.condition)
    assert isinstance(fuser, LinearCombiner)
    classes, fused, shared = fuser.with_and_without_classes(**trials.inputs(tables_of(trials.work)[name]))
    likeliest = likeliest_class(classes)
    names = class_weights(trials.work, name, trials.condition)[0]
    for number, label in enumerate(names):
        rows = (trials.labels >= 0) & ((likeliest == number) | (label == "all"))
        is_target = trials.labels[rows] == 1
        row: Row = {"class": label, "nontargets": int((~is_target).sum()), "targets": int(is_target.sum())}
        if row["nontargets"] and row["targets"]:
            row["shift"] = float((fused - shared)[rows].mean())
            for key, metric in (("min_dcf", min_dcf), ("act_dcf", act_dcf)):
                row[f"independent_{key}"] = float(metric(shared[rows], is_target, costs))
                row[f"dependent_{key}"] = float(metric(fused[rows], is_target, costs))
        yield row


def _clusters(work: Work, name: str, set_name: str, condition: str) -> tuple[str, Matrix]:
    """Where the combiner's clusters come from, and the (tests, clusters) posteriors of the list's test sides."""
    table, clustering = tables_of(work)[name], stored_clustering(fuser_of(work, name, condition).model_)
    if clustering:
        stream = table.vectors[int(clustering.view.stream)]
        sides = _test_sides(work, stream, set_name, condition)
        return f"{stream}, by {name}", clustering.posteriors(trial_vectors([sides], [sides])[:, 0, 0])
    stream = table.test_classes or table.classes
    return stream, _test_sides(work, stream, set_name, condition)


@cache
def _test_sides(work: Work, stream: str, set_name: str, condition: str) -> Matrix:
    vectors = side_vectors(work, stream, set_name)
    return side_matrix(
        {side: vectors[side] for side in trials_of(work, set_name, condition).test_names.tolist()}, False
    )


def _shares(labels: Mapping[str, str], sides: list[str]) -> str:
    counts = Counter(labels.get(side, "unknown") for side in sides).most_common(MAX_LABELS)
    return ", ".join(f"{label} {100 * count / len(sides):.0f}%" for label, count in counts)
