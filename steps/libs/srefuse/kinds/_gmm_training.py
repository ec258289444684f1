"""Training GMMs on the sides of a stream, in shards, without ever holding all their frames."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from srefuse.arrays import Matrix, Model
from srefuse.errors import InputError
from srefuse.kinds.base import LabelledSide, Side, Training
from srefuse.numerics.batches import batches
from srefuse.numerics.gmm import Gmm, Statistics, components_for, train_gmm, variance_floor_for

SHARD_WORK = 2e8  # frames x components: a second or two
MAX_SHARD_SIDES = 512
SAMPLE_PER_COMPONENT = 100
MIN_SAMPLE = 20_000
MAX_SAMPLED_SIDES = 1500
SAMPLE_ITERATIONS = 3
JOINED_FRAMES = 25_000  # of several sides, since adding up each side's statistics would cost more


def shards(sides: Sequence[LabelledSide], size: int = 64) -> list[Sequence[LabelledSide]]:
    return [sides[start : start + size] for start in range(0, len(sides), size)]


def by_gender(sides: Sequence[LabelledSide]) -> dict[str, list[LabelledSide]]:
    return {gender: [s for s in sides if s.gender == gender] for gender in sorted({side.gender for side in sides})}


def random_sides(sides: Sequence[LabelledSide], count: int) -> Sequence[LabelledSide]:
    """At most `count` sides, drawn at random but the same each time."""
    return [sides[index] for index in sorted(np.random.default_rng(0).permutation(len(sides))[:count])]


def sample_frames(sides: Sequence[LabelledSide], stream: str, count: int) -> tuple[Matrix, int]:
    """About `count` frames, as many from each side, and an estimate of how many frames the sides have."""
    rng = np.random.default_rng(0)
    chosen = random_sides(sides, MAX_SAMPLED_SIDES)
    parts, total = [], 0
    for side in chosen:
        if len(frames := side[stream]):
            if frames.ndim != 2:
                raise InputError(f"a GMM needs frames, and '{stream}' has one vector a side")
            total += len(frames)
            parts.append(frames[rng.permutation(len(frames))[: math.ceil(count / len(chosen))]])
    if not parts:
        raise InputError(f"no background side has any speech in '{stream}'")
    return np.concatenate(parts), total * len(sides) // len(chosen)


def start_gmm(sides: Sequence[LabelledSide], stream: str, components: int) -> Model:
    frames, total = sample_frames(sides, stream, max(SAMPLE_PER_COMPONENT * components, MIN_SAMPLE))
    gmm = train_gmm(frames, components_for(total, components), SAMPLE_ITERATIONS)
    return gmm.to_model() | {"floor": variance_floor_for(frames), "frames": np.array(total)}


def accumulate(model: Model, sides: Sequence[Side], stream: str, first: int, every: int) -> Model:
    gmm = Gmm.from_model(model)
    total = gmm.statistics(np.zeros((0, gmm.means.shape[1])))
    # Copies, since a view would hold on to all of its side's frames.
    sampled = (frames.copy() for side in sides if len(frames := side[stream][first % every :: every]))
    for parts in batches(sampled, len, JOINED_FRAMES):
        total += gmm.pruned_statistics(np.concatenate(parts))
    return vars(total)


def group_statistics(
    data: Training, groups: Sequence[tuple[Gmm, Sequence[LabelledSide], int, int]], stream: str, first: int = 0
) -> list[Statistics]:
    """For each (GMM, sides, how many frames they have, use one frame in so many)."""
    calls, counts = [], []
    for gmm, sides, frames, every in groups:
        size = len(sides) / math.ceil(frames / every * len(gmm.weights) / SHARD_WORK)
        pieces = shards(sides, min(math.ceil(size), MAX_SHARD_SIDES))
        calls += [(gmm.to_model(), piece, stream, first, every) for piece in pieces]
        counts.append(len(pieces))
    results = data.map(accumulate, calls)
    return [reduce(add, (Statistics(**next(results)) for _ in range(count))) for count in counts]


def train_gmms(
    data: Training, groups: Sequence[Sequence[LabelledSide]], stream: str, components: int, passes: int, frames: int
) -> list[Gmm]:
    """One GMM for each group of sides: started on a sample, then `passes` of EM over about `frames` a component."""
    starts = list(data.map(start_gmm, [(sides, stream, components) for sides in groups]))
    gmms = [Gmm.from_model(start) for start in starts]
    if (smallest := min(len(gmm.weights) for gmm in gmms)) < components:
        data.note(f"{smallest} components in place of {components}, to fit the amount of background speech")
    totals = [int(start["frames"]) for start in starts]
    strides = [max(round(total / (frames * len(gmm.weights))), 1) for total, gmm in zip(totals, gmms, strict=True)]
    for index in range(passes):
        statistics = group_statistics(data, list(zip(gmms, groups, totals, strides, strict=True)), stream, index)
        gmms = [gmm.reestimated(s, start["floor"]) for gmm, s, start in zip(gmms, statistics, starts, strict=True)]
    return gmms


def stored_gmms(model: Model) -> dict[str, Gmm]:
    """The GMMs that were stored with the prefixes "<name>/"."""
    names = [key.removesuffix("/weights") for key in model if key.endswith("/weights")]
    return {name: Gmm.from_model(model, f"{name}/") for name in names}


def store_gmms(gmms: dict[str, Gmm]) -> Model:
    return {key: array for name, gmm in gmms.items() for key, array in gmm.to_model(f"{name}/").items()}


def only_gmm(model: Model, name: str) -> Gmm:
    gmm, *others = stored_gmms(model).values()
    if others:
        raise InputError(f"'{name}' is used where the gender is not known, so it needs by_gender = false")
    return gmm


def mean_log_likelihoods(gmms: Sequence[Gmm], frames: Matrix) -> Matrix:
    """Under each GMM, from enough of the frames to tell the GMMs apart."""
    sample = np.ascontiguousarray(frames[:: max(len(frames) // 400, 1)])
    return np.array([gmm.mean_log_likelihood(sample) for gmm in gmms])
