"""Viterbi training of phone models, with or without transcripts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, TypeVar

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Array, Matrix, Model
from srefuse.errors import InputError
from srefuse.kinds._alignment import NOISE, PHONES, Alignment
from srefuse.kinds._dictionary import Transcript
from srefuse.kinds._gmm_training import JOINED_FRAMES
from srefuse.kinds._latest import Latest
from srefuse.kinds.base import Count, Kind, Models, Positive, Side, Stream, Training
from srefuse.numerics import hmm_search
from srefuse.numerics.gmm import components_for
from srefuse.numerics.hmm import PhoneModels, spread_evenly

JOB_FRAMES = 100_000
EM_STEPS = 4  # on each set of paths, once states have several Gaussians
SLACK = 40  # frames by which a word may lie outside its stated time

AnySide = TypeVar("AnySide", bound=Side)
Example = tuple[Any, Transcript | None]  # a side, or a mapping that stands for one; with no transcript it is decoded


_likelihoods = Latest()


def _shared_likelihoods(hmm: PhoneModels, frames: Matrix) -> Matrix:
    """A side is decoded and then aligned with the same models, so the latest likelihoods serve both."""
    return _likelihoods.get((frames, hmm.gaussians.means), lambda: hmm.likelihoods(frames))


def aligned(hmm: PhoneModels, frames: Matrix, transcript: Transcript) -> Alignment:
    windows = transcript.spans + np.array([-SLACK, SLACK]) if transcript.is_timed else None
    return Alignment.from_visits(
        *hmm_search.align(_shared_likelihoods(hmm, frames), hmm.stay, transcript.pronunciations, windows)
    )


def decoded(hmm: PhoneModels, frames: Matrix, insertion_cost: float) -> Alignment:
    return Alignment.from_visits(*hmm_search.decode(_shared_likelihoods(hmm, frames), hmm.stay, insertion_cost))


def evenly_aligned(transcript: Transcript, frames: int) -> Array:
    """Each frame's state. A word's states share its stated time or, where words have none, all share the side."""
    phones = [entries[0] if entries else [] for entries in transcript.pronunciations]
    spans = [(start, end, word) for (start, end), word in zip(transcript.spans, phones, strict=True)]
    if not transcript.is_timed:
        spans = [(0, frames, [0, *(phone for word in phones for phone in word), 0])]
    return spread_evenly(spans, frames)


def sample_sides(sides: Sequence[AnySide], stream: str, hours: float, seed: int = 0) -> list[AnySide]:
    """Random sides that have frames, `hours` of them at most but for the last."""
    chosen, left = [], hours * 3600 * FRAMES_PER_SECOND
    for index in np.random.default_rng(seed).permutation(len(sides)):
        if left > 0 and (frames := len(sides[index][stream])):
            chosen.append(sides[index])
            left -= frames
    return chosen


def reestimated(hmm: PhoneModels, stream: str, sides: Sequence[Any], paths: Sequence[Array], steps: int) -> PhoneModels:
    """EM with each frame's state held fixed. A path gives each frame's state."""
    entered = np.concatenate([path[np.diff(path, prepend=-1) != 0] for path in paths])
    visits = np.bincount(entered[entered >= 0], minlength=len(hmm.stay))[: len(hmm.stay)]
    for _ in range(steps):
        parts = (hmm.statistics(*joined) for joined in _joined(stream, sides, paths))
        hmm = hmm.reestimated(reduce(add, parts), visits)
    return hmm


def _joined(stream: str, sides: Sequence[Any], paths: Sequence[Array]) -> Iterator[tuple[Matrix, Array]]:
    """The frames and states of several sides at a time."""
    bounds = np.unique(np.cumsum([len(path) for path in paths]) // JOINED_FRAMES, return_index=True)[1].tolist()
    for first, end in pairwise([*bounds, len(paths)]):
        frames = [side[stream][: len(path)] for side, path in zip(sides[first:end], paths[first:end], strict=True)]
        yield np.concatenate(frames), np.concatenate(paths[first:end])


def _best_paths(kind: "PhoneRecogniser", model: Model, examples: Sequence[Example]) -> Model:
    hmm, paths = PhoneModels.from_model(model), {}
    for index, (side, transcript) in enumerate(examples):
        frames = side[kind.frames]
        best = decoded(hmm, frames, kind.insertion_cost) if transcript is None else aligned(hmm, frames, transcript)
        paths[str(index)] = best.frame_states().astype(np.int32)
    return paths


class PhoneRecogniser(Kind, frozen=True):
    """Trains phone models. Its stream is each side's best path through the phone loop."""

    frames: Stream
    gaussians: Count
    hours: Positive
    passes: Count
    insertion_cost: float

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        hmm = PhoneModels.from_model(model)
        return lambda side: decoded(hmm, side[self.frames], self.insertion_cost).pack()

    def flat_start(self, phones: int, examples: Sequence[tuple[Any, Transcript]], source: str) -> PhoneModels:
        if not examples:
            raise InputError(f"cannot train phone models: no side of {source} has speech and a word with known phones")
        sides = [side for side, _ in examples]
        paths = [evenly_aligned(transcript, len(side[self.frames])) for side, transcript in examples]
        flat = PhoneModels.flat(phones, np.concatenate([side[self.frames] for side in sides[:20]]))
        return reestimated(flat, self.frames, sides, paths, 1)

    def refined(self, hmm: PhoneModels, examples: Sequence[Example], data: Training) -> PhoneModels:
        """`passes` searches with one Gaussian a state, then one more before each doubling of the Gaussians."""
        sides = [side for side, _ in examples]
        ends = np.cumsum([len(side[self.frames]) for side in sides])
        firsts = np.unique(ends // JOB_FRAMES, return_index=True)[1].tolist()
        jobs = [examples[first:end] for first, end in pairwise([*firsts, len(examples)])]
        wanted = components_for(int(ends[-1]) // len(hmm.stay), self.gaussians)
        if wanted < self.gaussians:
            data.note(f"states of size {wanted} in place of {self.gaussians}, to fit {ends[-1]:,} frames")
        doublings = [min(2 << step, wanted) for step in range((wanted - 1).bit_length())]
        for size in [1] * self.passes + doublings:
            results = data.map(_best_paths, [(self, hmm.to_model(), job) for job in jobs])
            paths = [result[str(index)] for result in results for index in range(len(result))]
            hmm = reestimated(hmm.split(size), self.frames, sides, paths, 1 if size == 1 else EM_STEPS)
        return hmm


def transcribed(sides: Iterable[Any], transcripts: Iterable[Transcript]) -> list[tuple[Any, Transcript]]:
    """The sides that have a word with a pronunciation."""
    return [(side, text) for side, text in zip(sides, transcripts, strict=True) if any(text.pronunciations)]


def english_models(models: Models, name: str) -> PhoneModels:
    if tuple(models[name].get("phones", ())) != PHONES[:NOISE]:
        raise InputError(f"'{name}' does not hold English phone models: name a node of the kind phone_models")
    return PhoneModels.from_model(models[name])
