"""A background model made of one small GMM for each phone."""

import numpy as np

from srefuse.arrays import Model
from srefuse.errors import InputError
from srefuse.kinds._alignment import PHONES
from srefuse.kinds._gmm_training import random_sides, store_gmms
from srefuse.kinds.base import Count, Kind, Training, TrainingStream
from srefuse.kinds.phone_supervector import frame_phones
from srefuse.numerics.gmm import MIN_FRAMES_PER_COMPONENT, Gmm, components_for, train_gmm, variance_floor_for

MAX_SIDES = 1500
FRAMES_PER_SIDE = 1000
FRAMES_PER_COMPONENT = 2000
ITERATIONS = 4


class PhoneUbm(Kind, frozen=True):
    features: TrainingStream
    alignment: TrainingStream
    components: Count  # for each phone

    def train(self, data: Training) -> Model:
        frames, phones = [], []
        for side in random_sides(data.sides, MAX_SIDES):
            if len(own := side[self.features]):
                step = -(-len(own) // FRAMES_PER_SIDE)
                frames.append(own[::step].copy())
                phones.append(frame_phones(side[self.alignment], own)[::step])
        labels = np.concatenate([*phones, np.zeros(0, int)])
        common = np.flatnonzero(np.bincount(labels)[: len(PHONES)] >= MIN_FRAMES_PER_COMPONENT)
        if not len(common):
            raise InputError(f"the background has too few aligned frames in '{self.alignment}'")
        pooled, rng = np.concatenate(frames), np.random.default_rng(0)
        floor, gmms = variance_floor_for(pooled), []
        for phone in common:
            rows = rng.permutation(np.flatnonzero(labels == phone))[: FRAMES_PER_COMPONENT * self.components]
            gmms.append(train_gmm(pooled[rows], components_for(len(rows), self.components), ITERATIONS, floor))
        weights, means, variances = map(
            np.concatenate, zip(*((g.weights, g.means, g.variances) for g in gmms), strict=True)
        )
        owners = np.repeat(common, [len(gmm.weights) for gmm in gmms])
        return store_gmms({"u": Gmm(weights / len(gmms), means, variances)}) | {"phones": owners}
