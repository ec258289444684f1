"""A supervector whose frames lean towards the components of their aligned phone.

Noise and channels move frames between a UBM's components. The recogniser's words move far less.
"""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.kinds._alignment import PHONES, Alignment
from srefuse.kinds._gmm_training import only_gmm
from srefuse.kinds.base import Models, Positive, Side, Stream
from srefuse.kinds.supervector import Supervector
from srefuse.numerics.hmm_search import STATES


class PhoneSupervector(Supervector, frozen=True):
    """`ubm` is of the kind phone_ubm."""

    alignment: Stream
    boost: Positive  # in nats, for the components of a frame's phone

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubm = only_gmm(models[self.ubm], self.ubm).softened(self.sharpness)
        boosts = np.float32(self.boost) * (models[self.ubm]["phones"][:, None] == np.arange(len(PHONES) + 1))

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            hints = boosts, frame_phones(side[self.alignment], frames)
            return self.scaled(ubm, *ubm.centred_sums(frames, hints))

        return extract


def frame_phones(alignment: Array, frames: Matrix) -> Vector:
    """Each frame's phone, or one past the last phone for a side with no aligned word."""
    phones = np.full(len(frames), len(PHONES))
    aligned = Alignment.unpack(alignment).frame_states() // STATES
    if len(aligned) not in (0, len(frames)):
        raise InputError('features that go with an alignment need keep = "all" and every = 1')
    phones[: len(aligned)] = aligned
    return phones
