"""Seeded draws that are balanced by gender and handset."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from nist.corpus import Corpus, Side

SEED = 0

Group = list[Side]  # drawn together: one speaker's sides, or a single side


def by_speaker(corpus: Corpus) -> list[Group]:
    groups = defaultdict(list)
    for name in sorted(corpus.sides):
        groups[corpus.sides[name].speaker].append(corpus.sides[name])
    return list(groups.values())


def balanced(groups: Iterable[Group], step: int = 1) -> list[Group]:
    """The groups in a random order of which every beginning is as even in gender and handset as the groups allow.

    With `step` 2, half of each gender's and handset's groups are left for another set.
    """
    strata: dict[str, dict[str, list[Group]]] = {"f": defaultdict(list), "m": defaultdict(list)}
    groups = list(groups)
    random.Random(SEED).shuffle(groups)
    for group in groups:
        usual_handset = Counter(side.handset for side in group).most_common(1)[0][0]
        strata[group[0].gender][usual_handset].append(group)
    if step > 1:
        lined_up = [group for handsets in strata.values() for stratum in handsets.values() for group in stratum]
        return balanced(lined_up[::step])
    return _in_turn(_in_turn(handsets.values()) for handsets in strata.values())


def draw(groups: Iterable[Group], most_sides: int) -> list[Side]:
    return [side for group in balanced(groups) for side in group][:most_sides]


def _in_turn(lists: Iterable[list[Group]]) -> list[Group]:
    return [group for turn in zip_longest(*lists) for group in turn if group]
