"""MLLR transforms of a side against the phone models of its likelier gender: obstruents, then the other phones.

Each is composed with a fixed transform that leads from gender-neutral means to that gender's. The vectors of both
genders then share one origin, and their first principal component is the detected gender, as in SRI05.
"""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.kinds._alignment import IS_OBSTRUENT, NOISE, SILENCE, Alignment
from srefuse.kinds._phone_training import EM_STEPS, english_models, reestimated, sample_sides
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Positive, Side, Stream, Training
from srefuse.numerics.gmm import components_for
from srefuse.numerics.hmm import PhoneModels
from srefuse.numerics.hmm_search import STATES
from srefuse.numerics.mllr import MllrEstimator

GENDER_STEP = 3  # one frame in so many is enough to choose the gender


class Mllr(Kind, frozen=True):
    frames: Stream
    path: Stream  # an alignment, or a decoding by `phone_models`
    phone_models: ModelOf
    gaussians: Count
    hours: Positive
    prior: Positive

    def speech_states(self, side: Side) -> Vector:
        """Each frame's state, or -1 outside phones."""
        states = Alignment.unpack(side[self.path]).frame_states()
        return np.where((states >= STATES * (SILENCE + 1)) & (states < STATES * NOISE), states, -1).astype(np.int16)

    def train(self, data: Training) -> Model:
        shared = english_models(data.models, self.phone_models)
        usable = [side for side in data.sides if len(side[self.path])]
        if not usable:
            raise InputError(f"no background side has phones in '{self.path}'")
        genders = sorted({side.gender for side in usable})
        groups = [sample_sides([s for s in usable if s.gender == g], self.frames, self.hours) for g in genders]
        frames = sum(len(side[self.frames]) for group in groups for side in group)
        size = max(components_for(frames // len(shared.stay), self.gaussians), shared.size)
        if size < self.gaussians:
            data.note(f"states of size {size} in place of {self.gaussians}, to fit {frames:,} frames")
        # Both genders descend from one model, so that their Gaussians correspond.
        [grown] = data.map(_mixed_up, [(self, shared.to_model(), [side for group in groups for side in group], size)])
        parts = list(data.map(_adapted, [(self, grown, group) for group in groups]))
        neutral = np.mean([part["means"] for part in parts], axis=0)
        model = {"genders": np.array(genders)}
        for gender, part in zip(genders, parts, strict=True):
            counts = part["counts_a_side"]
            origin = _Transforms(neutral, part["variances"], self.prior).of(counts, counts[:, None] * part["means"])
            model |= PhoneModels.from_model(part).to_model(f"{gender}_") | {f"{gender}_origin": origin}
        return model

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        hmms = [PhoneModels.from_model(model, f"{gender}_") for gender in model["genders"]]
        origins = [model[f"{gender}_origin"] for gender in model["genders"]]
        transforms = [_Transforms(hmm.gaussians.means, hmm.gaussians.variances, self.prior) for hmm in hmms]

        def extract(side: Side) -> Array:
            frames, states = side[self.frames], self.speech_states(side)
            if not (states >= 0).any():
                return np.zeros(0, np.float32)
            fits = [hmm.log_likelihood(frames[::GENDER_STEP], states[::GENDER_STEP]) for hmm in hmms]
            gender = int(np.argmax(fits))
            found = hmms[gender].statistics(frames, states, squares=False)
            own = transforms[gender].of(found.counts, found.sums)
            composed = own[:, :, :-1] @ origins[gender]
            composed[:, :, -1] += own[:, :, -1]
            return composed.ravel()

        return extract


class _Transforms:
    def __init__(self, means: Matrix, variances: Matrix, prior: float) -> None:
        phone = np.repeat(np.arange(NOISE), len(means) // NOISE)
        self.classes = [IS_OBSTRUENT[phone], ~IS_OBSTRUENT[phone] & (phone != SILENCE)]
        self.estimators = [MllrEstimator(means[rows], variances[rows], prior) for rows in self.classes]

    def of(self, counts: Vector, sums: Matrix) -> Array:
        """(2, dimensions, dimensions + 1), from each Gaussian's statistics."""
        pairs = zip(self.estimators, self.classes, strict=True)
        return np.stack([estimator.transform(counts[rows], sums[rows]) for estimator, rows in pairs])


def _mixed_up(kind: Mllr, model: Model, sides: list[Side], size: int) -> Model:
    hmm, paths = PhoneModels.from_model(model), [kind.speech_states(side) for side in sides]
    while hmm.size < size:
        hmm = reestimated(hmm.split(min(2 * hmm.size, size)), kind.frames, sides, paths, EM_STEPS)
    return hmm.to_model()


def _adapted(kind: Mllr, model: Model, sides: list[Side]) -> Model:
    paths = [kind.speech_states(side) for side in sides]
    hmm = reestimated(PhoneModels.from_model(model), kind.frames, sides, paths, EM_STEPS)
    state_frames = sum(np.bincount(path[path >= 0], minlength=len(hmm.stay)) for path in paths)
    return hmm.to_model() | {"counts_a_side": np.repeat(state_frames, hmm.size) * hmm.gaussians.weights / len(sides)}
