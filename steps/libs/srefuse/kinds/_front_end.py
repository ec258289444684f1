"""What the cepstral front ends share. A new one subclasses FrontEnd and gives `cepstra`."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from srefuse.arrays import Array, Mask, Matrix, Model, Vector
from srefuse.kinds._latest import Latest
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Whole
from srefuse.numerics import trajectories
from srefuse.numerics.cepstra import power_spectrum
from srefuse.numerics.vad import INTRUSION, widened

WARP_FRAMES = 300

_spectra = Latest()


def shared_spectrum(samples: Vector, is_kept: Mask | None = None) -> Matrix:
    """The power spectrum, or that of the frames in `is_kept`. All of a side's front ends get the same array."""
    if is_kept is None:
        return _spectra.get((samples,), lambda: power_spectrum(samples))
    return _spectra.get((samples,), lambda: shared_spectrum(samples).T[:, is_kept].T, is_kept.tobytes())


class FrontEnd(Kind, frozen=True, kw_only=True):
    is_compressible: ClassVar[bool] = True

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
    sounds: Stream = Stream("")

    def cepstra(self, power: Matrix) -> Matrix:
        """(frames, 1 + count), c0 first, from the power spectrum (frames, 129)."""
        raise NotImplementedError

    def trajectories(self, cepstra: Matrix) -> Matrix:
        return trajectories.with_deltas(cepstra, self.deltas, self.delta_width)

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        return self.features

    def features(self, side: Side) -> Matrix:
        power = shared_spectrum(side.samples())
        is_speech, is_clear = side[self.vad][: len(power)], np.ones(len(power), bool)
        if not is_speech.any():
            return np.zeros((0, 0), np.float32)
        if self.sounds:
            is_clear = side[self.sounds] != INTRUSION
            is_clear[np.flatnonzero(is_speech)] = True  # a user's own `vad` has the last word
        if not is_clear.all():
            power, is_speech = shared_spectrum(side.samples(), is_clear), is_speech[is_clear[: len(is_speech)]]
        speech = np.flatnonzero(widened(is_speech, self.context))
        cepstra = self.cepstra(power)
        # Before frames are dropped, so that no slope straddles a cut.
        frames = self.trajectories(cepstra if self.c0 else cepstra[:, 1:])
        spoken = frames[speech[:: self.every]]
        kept = spoken
        if self.keep == "all":  # the quietest frame stands in for each intrusion, so that frames keep their times
            kept = frames[np.where(is_clear, np.cumsum(is_clear) - 1, cepstra[:, 0].argmin())[:: self.every]]
        if self.normalise == "warp":
            return trajectories.warp(kept, WARP_FRAMES // self.every)
        return trajectories.normalise(kept, spoken, self.normalise != "none", self.normalise == "mean_variance")
