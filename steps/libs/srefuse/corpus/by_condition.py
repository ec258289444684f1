"""Which sets, or parts of sets, must share no speaker and no audio."""

from collections.abc import Iterator

import numpy as np

from srefuse.corpus.dataset import DataSet
from srefuse.files.datadir import enrolment_kind


def groups_apart(sets: dict[str, DataSet]) -> Iterator[dict[str, DataSet]]:
    """Groups of sets by name, within each of which nothing may be shared. As a rule that is all of them.

    A NIST evaluation may reuse an earlier year's speakers in one condition, as SRE06 does in 8conv4w. So there a
    condition of `eval` is held apart only from what trains its combiners: the same condition of `dev` or, if that
    lacks a label, all of `dev`.
    """
    if "dev" not in sets or "eval" not in sets or not sets["eval"].nist_ids:
        yield sets
        return
    for left_out in ("dev", "eval"):
        yield {name: data for name, data in sets.items() if name != left_out}
    dev, evaluation = sets["dev"], sets["eval"]
    for condition in evaluation.trials:
        trains = condition in dev.trials and {0, 1} <= set(np.unique(dev.trials[condition][2]).tolist())
        yield {"dev": _part(dev, condition) if trains else dev, "eval": _part(evaluation, condition)}


def _part(data: DataSet, condition: str) -> DataSet:
    """The sides that the condition's trials use."""
    models, tests, _ = data.trials[condition]
    enrolled = data.enrolments.get(enrolment_kind(condition, data.enrolments), {})
    used = set(tests).union(*(enrolled.get(model, ()) for model in set(models)))
    return data.only(used & data.speaker.keys())
