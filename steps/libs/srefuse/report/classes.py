"""The tables of Ferrer et al. 2005, for whichever class-dependent combiners the run has."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from srefuse.arrays import Matrix
from srefuse.engine.fusion_tables import FusionTable
from srefuse.fusion.base import LinearCombiner
from srefuse.fusion.classes import class_names
from srefuse.fusion.combiners.class_logistic import stored_clustering
from srefuse.numerics.bootstrap import compare_errors
from srefuse.report.measures import Measured
from srefuse.report.published import TABLE_1_KEYS, TABLE_2_PARTS
from srefuse.report.results import Place, Results, differences
from srefuse.report.sides import side_vectors
from srefuse.report.tables import Row, Table
from srefuse.stages.fusers import fuser_of, tables_of
from srefuse.stages.work import Work

COLUMN_OF_METHOD = dict(zip(("perceptron", "class_dependent", "class_perceptron"), TABLE_2_PARTS, strict=True))


@cache
def class_weights(work: Work, name: str, condition: str) -> tuple[list[str], list[str], Matrix]:
    """The classes as (model's cluster, test's cluster), the subsystems, and the weights. The last class is `all`."""
    fuser, table = fuser_of(work, name, condition), tables_of(work)[name]
    assert isinstance(fuser, LinearCombiner)
    is_given = table.classes and not stored_clustering(fuser.model_)
    classes = [*class_names(len(fuser.class_weights_), _cluster_count(work, table.classes) if is_given else 0), "all"]
    return classes, fuser.systems_, np.vstack([fuser.class_weights_, fuser.shared_weights_])


def combiners_with_classes(results: Results) -> list[str]:
    """The combiners that have several classes, the paper's method first."""
    names = [name for name, measured in results.at[results.focus].items() if len(measured.classes) > 2]
    return sorted(names, key=lambda name: tables_of(results.work)[name].method != "class_dependent")


def cautions(results: Results) -> Iterator[str]:
    """Name the combiners whose classes were too small, lest equal figures read as classes that made no difference."""
    work, condition = results.work, results.focus.condition
    names = [name for name in combiners_with_classes(results) if tables_of(work)[name].method == "class_dependent"]
    weights = {name: class_weights(work, name, condition)[2] for name in names}
    if shared := [name for name in names if (weights[name] == weights[name][-1]).all()]:
        which = f"any of the {len(names)} class_dependent combiners" if 1 < len(names) == len(shared) else ""
        yield (
            f"In {condition}, no class of {which or ', '.join(shared)} has enough dev trials (min_trials) "
            "for weights of its own, so the shared ones are used."
        )


def table_1(results: Results) -> Table:
    rows = []
    for name, (place, systems) in product(combiners_with_classes(results), results.at.items()):
        if name in systems:
            classes, subsystems, weights = class_weights(results.work, name, place.condition)
            totals = weights.sum(axis=1)
            shares = 100 * weights @ np.isin(subsystems, results.settings.noncepstral)
            shares = shares / np.where(totals > 0, totals, np.nan)
            for label, counted, share in zip(classes, systems[name].classes.tolist(), shares.tolist(), strict=True):
                cells = label, int(counted[0]), int(counted[1]), *counted[2:], share
                rows.append({"combiner": name, **place._asdict(), **dict(zip(TABLE_1_KEYS, cells, strict=True))})
    note = (
        "A class is (the model's cluster, the test's cluster), and each trial counts in its likeliest. The last column "
        f"is the share of the class's summed weights that goes to {', '.join(results.settings.noncepstral) or 'none'}."
    )
    return Table("sri_table1", "SRI05's Table 1: each class", rows, note, ("combiner", *Place._fields))


def table_2(results: Results) -> Table:
    baseline, rows = _perceptron(results.work), []
    for place, systems in results.at.items():
        schemes: dict[str, dict[str, Measured]] = {}
        for name, table in tables_of(results.work).items():
            if table.classes and table.method in COLUMN_OF_METHOD and name in systems:
                shared = {"perceptron": systems[baseline]} if baseline in systems else {}
                schemes.setdefault(_scheme(table), shared).setdefault(COLUMN_OF_METHOD[table.method], systems[name])
        for scheme, columns in schemes.items():
            row: Row = {**place._asdict(), "classes": scheme}
            for part in (part for part in TABLE_2_PARTS if part in columns):
                eer, min_dcf = columns[part].values[:2].tolist()
                row |= {f"{part}_dcf100": 100 * results.settings.costs.trivial_cost * min_dcf, f"{part}_eer": eer}
            rows.append(row)
    note = "100*DCF is the minimum cost, not normalised, as in the paper. The average is of the other two combiners."
    return Table("sri_table2", "SRI05's Table 2: each choice of classes", rows, note, Place._fields)


def significance_table(results: Results) -> Table:
    baseline, rows = _perceptron(results.work), []
    for place, systems in results.at.items():
        for name, table in tables_of(results.work).items():
            if (table.classes or table.vectors) and name in systems and baseline in systems:
                tests = _tests(systems[name], systems[baseline])
                rows += [{"combiner": name, **place._asdict(), **row} for row in tests]
    note = (
        "Each system decides at its own minimum DCF, so fewer misses may be paid for in false alarms: Δ minDCF is the "
        "net. p is McNemar's exact test, which takes the trials as independent. The intervals draw speakers, and are "
        "the stricter check. Neither allows for the number of rows."
    )
    return Table("sri_significance", "Misses and false alarms against the perceptron", rows, note, Place._fields)


def weights_table(results: Results) -> Table:
    rows = []
    conditions = dict.fromkeys(place.condition for place in results.at)
    for name, condition in product(combiners_with_classes(results), conditions):
        classes, systems, weights = class_weights(results.work, name, condition)
        rows += [
            {"combiner": name, "condition": condition, "class": label, "system": system, "weight": weight}
            for (label, system), weight in zip(product(classes, systems), weights.ravel().tolist(), strict=True)
        ]
    return Table("class_weights", "Weights of standardised scores", rows)


def _tests(own: Measured, baseline: Measured) -> Iterator[Row]:
    trials = int(own.metrics[:2].sum())
    (accepted, is_target), (others, _) = (
        np.unpackbits(measured.decisions, axis=1, count=trials).astype(bool) for measured in (own, baseline)
    )
    cost = differences(own, baseline, ["min_dcf"])
    for kind, test in zip(("misses", "false_alarms"), compare_errors(accepted, others, is_target), strict=True):
        rates = {key.replace(kind, "rate"): v for key, v in differences(own, baseline, [f"{kind}_percent"]).items()}
        yield (
            {"kind": kind, "errors": test.errors_a, "perceptron_errors": test.errors_b, "p": test.p_value}
            | rates
            | cost
        )


@cache
def _cluster_count(work: Work, stream: str) -> int:
    return max(vector.size for vector in side_vectors(work, stream, "dev").values()) or 1


def _perceptron(work: Work) -> str:
    return next((name for name, table in tables_of(work).items() if table.method == "perceptron"), "")


def _scheme(table: FusionTable) -> str:
    return f"{table.classes} x {table.test_classes or table.classes}" + ", hard" * table.hard
