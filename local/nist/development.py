"""Development trials for a corpus that has speakers but no NIST lists, such as Fisher."""

import random
from collections.abc import Iterable
from dataclasses import replace

from nist.catalog import KINDS, Kind
from nist.corpus import Corpus, Side, Trial
from nist.sampling import SEED, Group
from nist.unlabelled import probe

SIDE_SECONDS = 300  # of an evaluation's conversation; Fisher's last twice as long
GREETING_SECONDS = 60  # passed over by excerpts
MODELS_A_SPEAKER = 3
TARGETS_A_MODEL = 4
# SRI05 has ten non-targets to a target. Splitting the speakers into two halves drops half of the non-targets.
NONTARGETS_A_TARGET = 20


def make_trials(speakers: list[Group], conditions: Iterable[str]) -> Corpus:
    """Same-gender trials, in each condition for which a quarter of the speakers made enough calls."""
    corpus, rng = Corpus(), random.Random(SEED)
    sides = {gender: [side for group in speakers for side in group if side.gender == gender] for gender in "fm"}

    def utterance(side: Side, kind: Kind) -> str:
        name = f"{side.recording}-{kind.seconds}s" if kind.seconds else side.recording
        if name not in corpus.sides:
            corpus.sides[name] = replace(side, span=_span(side, kind), whole=not kind.seconds)
        return name

    for condition in conditions:
        enrolment, test = condition.split("-")
        count = KINDS[enrolment].sides
        able = [group for group in speakers if len(group) > count]
        if len(able) < max(2, len(speakers) / 4):
            continue
        models, trials = corpus.models.setdefault(enrolment, {}), corpus.trials.setdefault(condition, [])
        for group in able:
            for index in range(min(MODELS_A_SPEAKER, len(group) // count)):
                start, end = index * count, (index + 1) * count
                enrolled, targets = group[start:end], (group[end:] + group[:start])[:TARGETS_A_MODEL]
                model = f"{group[0].speaker}-{enrolment}-{index}"
                models[model] = [utterance(side, KINDS[enrolment]) for side in enrolled]
                impostors = _impostors(sides[group[0].gender], group, NONTARGETS_A_TARGET * len(targets), rng)
                trials += [Trial(model, utterance(side, KINDS[test]), "target") for side in targets]
                trials += [Trial(model, utterance(side, KINDS[test]), "nontarget") for side in impostors]
    return corpus


def _impostors(sides: list[Side], own: Group, count: int, rng: random.Random) -> list[Side]:
    """Random sides, of neither the speaker nor the other end of their calls, which may carry their echo."""
    files = {side.file for side in own}
    drawn = rng.sample(sides, min(len(sides), count + 2 * len(own)))
    return [side for side in drawn if side.file not in files][:count]


def _span(side: Side, kind: Kind) -> tuple[float, float] | None:
    """The seconds of the call to use, or None for all. An excerpt is twice its speech, as two people take turns."""
    wanted = 2 * kind.seconds if kind.seconds else SIDE_SECONDS
    info = probe(side.audio) if side.audio else None
    if info is None or info.seconds <= wanted:
        return None
    start = min(GREETING_SECONDS, int(info.seconds - wanted)) if kind.seconds else 0
    return start, start + wanted
