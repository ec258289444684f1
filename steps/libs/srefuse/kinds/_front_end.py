"""What the cepstral front ends share. A new one subclasses FrontEnd and gives `cepstra`."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Whole
from srefuse.numerics import trajectories
from srefuse.numerics.cepstra import power_spectrum
from srefuse.numerics.vad import widened

WARP_FRAMES = 300

_latest: list[Array] = []


def shared_spectrum(samples: Vector) -> Matrix:
    """A side's front ends run one after another, so the latest spectrum serves them all."""
    if not _latest or _latest[0] is not samples:
        _latest[:] = samples, power_spectrum(samples)
    return _latest[1]


class FrontEnd(Kind, frozen=True, kw_only=True):
    count: Count  # cepstra, from c1
    c0: bool
    deltas: Whole
    delta_width: Count
    normalise: Literal["mean_variance", "mean", "warp", "none"]
    keep: Literal["speech", "all"]
    every: Count
    context: Whole
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")

    def cepstra(self, power: Matrix) -> Matrix:
        """(frames, 1 + count), c0 first, from the power spectrum (frames, 129)."""
        raise NotImplementedError

    def trajectories(self, cepstra: Matrix) -> Matrix:
        return trajectories.with_deltas(cepstra, self.deltas, self.delta_width)

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        return self.features

    def features(self, side: Side) -> Matrix:
        power = shared_spectrum(side.samples())
        speech = np.flatnonzero(widened(side[self.vad][: len(power)], self.context))
        if len(speech) == 0:
            return np.zeros((0, 0), np.float32)
        cepstra = self.cepstra(power)
        # Before frames are dropped, so that no slope straddles a cut.
        frames = self.trajectories(cepstra if self.c0 else cepstra[:, 1:])
        spoken = frames[speech[:: self.every]]
        kept = spoken if self.keep == "speech" else frames[:: self.every]
        if self.normalise == "warp":
            return trajectories.warp(kept, WARP_FRAMES // self.every)
        return trajectories.normalise(kept, spoken, self.normalise != "none", self.normalise == "mean_variance")
