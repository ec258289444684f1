"""MLLR transforms of a side against the phone models of its likelier gender: obstruents, then the other phones."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._alignment import IS_OBSTRUENT, NOISE, SILENCE, Alignment
from srefuse.kinds._phone_training import EM_STEPS, english_models, reestimated, sample_sides
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Positive, Side, Stream, Training
from srefuse.numerics.gmm import components_for
from srefuse.numerics.hmm import PhoneModels
from srefuse.numerics.hmm_search import STATES
from srefuse.numerics.mllr import MllrEstimator


class Mllr(Kind, frozen=True):
    frames: Stream
    path: Stream  # a decoding by `phone_models`, or an alignment
    phone_models: ModelOf
    gaussians: Count
    hours: Positive
    prior: Positive

    def train(self, data: Training) -> Model:
        shared = english_models(data.models, self.phone_models)
        usable = [side for side in data.sides if len(side[self.path])]
        genders = sorted({side.gender for side in usable})
        groups = [sample_sides([s for s in usable if s.gender == g], self.frames, self.hours) for g in genders]
        frames = min((sum(len(side[self.frames]) for side in group) for group in groups), default=0)
        size = components_for(frames // len(shared.stay), self.gaussians)
        if size < self.gaussians:
            data.note(f"{frames:,} frames a gender train {size} Gaussians a state, not {self.gaussians}")
        # Both genders descend from one model, so that their transforms stay comparable.
        calls = [(self, shared.to_model(), [side for group in groups for side in group], size)]
        [grown] = data.map(_adapted, calls) if size > shared.size else [shared.to_model()]
        model = {"genders": np.array(genders)}
        for gender, part in zip(genders, data.map(_adapted, [(self, grown, g, 0) for g in groups]), strict=True):
            model |= PhoneModels.from_model(part).to_model(f"{gender}_")
        return model

    def speech_states(self, side: Side) -> Array:
        """Each frame's state, or -1 in silence."""
        states = Alignment.unpack(side[self.path]).frame_states()
        return np.where(np.isin(states // STATES, (SILENCE, NOISE)), -1, states)

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        references = [PhoneModels.from_model(model, f"{gender}_") for gender in model["genders"]]
        phone = np.repeat(np.arange(NOISE), STATES * references[0].size)
        classes = [IS_OBSTRUENT[phone], ~IS_OBSTRUENT[phone] & (phone != SILENCE)]
        estimators = [
            [MllrEstimator(hmm.gaussians.means[rows], hmm.gaussians.variances[rows], self.prior) for rows in classes]
            for hmm in references
        ]

        def extract(side: Side) -> Array:
            states = self.speech_states(side)
            if not (states >= 0).any():
                return np.zeros(0, np.float32)
            candidates = [hmm.statistics(side[self.frames], states) for hmm in references]
            gender = int(np.argmax([statistics.log_likelihood for statistics in candidates]))
            counts, sums = candidates[gender].counts, candidates[gender].sums
            pairs = zip(estimators[gender], classes, strict=True)
            return np.concatenate([estimator.transform(counts[rows], sums[rows]).ravel() for estimator, rows in pairs])

        return extract


def _adapted(kind: Mllr, model: Model, sides: list[Side], size: int) -> Model:
    """Re-estimate on `sides`, mixing up to `size` Gaussians a state if the model has fewer."""
    hmm, paths = PhoneModels.from_model(model), [kind.speech_states(side).astype(np.int16) for side in sides]
    while True:
        hmm = reestimated(hmm.split(max(min(2 * hmm.size, size), hmm.size)), kind.frames, sides, paths, EM_STEPS)
        if hmm.size >= size:
            return hmm.to_model()
