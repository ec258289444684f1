"""Removing from one set the speakers of another. They are known by their PIN, or by a recording that is in both."""

from dataclasses import replace

from nist.catalog import CATALOG
from nist.corpus import Corpus, Trial


def shared_speakers(corpus: Corpus, other: Corpus) -> set[str]:
    return _with_shared_recordings(corpus, other) | (corpus.speakers & other.speakers)


def apart(corpus: Corpus, name: str, role: str, others: dict[str, Corpus], notes: list[str]) -> Corpus:
    """The corpus `name` without the speakers of the other sets."""
    for other, held in others.items():
        shared = shared_speakers(corpus, held)
        if other == "dev" and _with_shared_recordings(corpus, held):
            # dev took known speakers of this very corpus, and an unknown one may be among them
            shared |= {side.speaker for side in corpus.sides.values() if not side.identified}
        kept = corpus.of_speakers(corpus.speakers - shared)
        if shared:
            notes.append(
                f"{CATALOG[name].title} as {role}: {len(shared):,} of {len(corpus.speakers):,} speakers "
                f"({len(corpus.sides) - len(kept.sides):,} sides) are removed, as they are in {other}"
            )
        corpus = kept
    return corpus


def apart_by_condition(dev: Corpus, name: str, evaluation: Corpus, notes: list[str]) -> Corpus:
    """The conditions of `dev` that can train a combiner, each without the speakers that its combiner will score.

    Those are the speakers of the same condition of the evaluation, and of each condition that `dev` cannot serve,
    since any of its combiners may stand in for that one.
    """
    shared = {c: shared_speakers(dev, evaluation.for_conditions([c])) for c in evaluation.trials}
    unserved = set[str]()
    while True:
        removed = {c: set[str]().union(*(shared.get(own, ()) for own in (c, *unserved))) for c in dev.trials}
        trials = {condition: _without(dev, condition, speakers) for condition, speakers in removed.items()}
        usable = [c for c in trials if {trial.label for trial in trials[c]} == {"target", "nontarget"}]
        if evaluation.trials.keys() - usable <= unserved:
            break
        unserved |= evaluation.trials.keys() - usable
    kept = [condition for condition in usable if condition in evaluation.trials] or usable
    for condition in kept:
        if lost := len(dev.trials[condition]) - len(trials[condition]):
            notes.append(
                f"{CATALOG[name].title} as dev, {condition}: {lost:,} of {len(dev.trials[condition]):,} trials are "
                "removed, as a speaker of theirs is in the trials of eval that this condition's combiners score"
            )
    return replace(dev, trials=trials).for_conditions(kept)


def _with_shared_recordings(corpus: Corpus, other: Corpus) -> set[str]:
    recordings = {side.recording for side in other.sides.values()}
    return {side.speaker for side in corpus.sides.values() if side.recording in recordings}


def _without(corpus: Corpus, condition: str, speakers: set[str]) -> list[Trial]:
    """The condition's trials that have none of the speakers at either end."""
    alone = replace(corpus, trials={condition: corpus.trials[condition]})
    return alone.of_speakers(corpus.speakers - speakers).trials.get(condition, [])
