"""What the cepstral front ends share. A new one subclasses FrontEnd and gives `cepstra`."""

from collections.abc import Callable
from typing import ClassVar, Literal, Self

import msgspec
import numpy as np

from srefuse.arrays import Array, Mask, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.kinds._latest import Latest
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Whole
from srefuse.numerics import trajectories
from srefuse.numerics.cepstra import power_spectrum
from srefuse.numerics.vad import INTRUSION, widened

WARP_FRAMES = 300
STATIC = {"c0": True, "deltas": 0, "normalise": "none", "keep": "all", "every": 1}  # the settings that change nothing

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
    statics: Stream = Stream("")  # a front end that stores the bare cepstra, from which these frames can be derived

    def cepstra(self, power: Matrix) -> Matrix:
        """(frames, 1 + count), c0 first, from the power spectrum (frames, 129). No column depends on `count`."""
        raise NotImplementedError

    def resolved(self, kind_of: Callable[[str], Kind], compress: bool) -> Self:
        """Keep either `statics` or the audio: the first if it saves disk, and holds the very cepstra asked for."""
        if self.statics and compress and self._has_cepstra_of(kind_of(self.statics)):
            return msgspec.structs.replace(self, audio=Stream(""))
        return msgspec.structs.replace(self, statics=Stream(""))

    @property
    def is_derived(self) -> bool:
        return bool(self.statics)

    def _has_cepstra_of(self, other: Kind) -> bool:
        if not isinstance(other, FrontEnd) or any(getattr(other, key) != value for key, value in STATIC.items()):
            wanted = ", ".join(f"{key} = {msgspec.json.encode(value).decode()}" for key, value in STATIC.items())
            raise InputError(f"statics must name a front end with {wanted}")
        maker = next(cls for cls in type(self).__mro__ if "cepstra" in vars(cls))
        if type(other) is not maker or type(other).trajectories is not FrontEnd.trajectories or other.statics:
            return False
        names = {*other.__struct_fields__} - {*FrontEnd.__struct_fields__} | {"audio", "vad", "sounds"}
        return self.count <= other.count and all(getattr(self, name) == getattr(other, name) for name in names)

    def trajectories(self, cepstra: Matrix) -> Matrix:
        return trajectories.with_deltas(cepstra, self.deltas, self.delta_width)

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        return self.features

    def features(self, side: Side) -> Matrix:
        source = side[self.statics] if self.statics else shared_spectrum(side.samples())
        is_speech, is_clear = side[self.vad][: len(source)], np.ones(len(source), bool)
        if not is_speech.any():
            return np.zeros((0, 0), np.float32)
        if self.sounds:
            is_clear = side[self.sounds] != INTRUSION
            if len(is_clear) != len(source):
                raise InputError(f"'{self.sounds}' has {len(is_clear)} frames, and the cepstra have {len(source)}")
            is_clear[np.flatnonzero(is_speech)] = True  # a user's own `vad` has the last word
        if not is_clear.all():
            source = source[is_clear] if self.statics else shared_spectrum(side.samples(), is_clear)
            is_speech = is_speech[is_clear[: len(is_speech)]]
        speech = np.flatnonzero(widened(is_speech, self.context))
        cepstra = source[:, : 1 + self.count] if self.statics else self.cepstra(source)
        if self.statics and cepstra.shape[1] <= self.count:
            raise InputError(f"'{self.statics}' has {cepstra.shape[1]} cepstra, and {1 + self.count} are needed")
        # Before frames are dropped, so that no slope straddles a cut.
        frames = self.trajectories(cepstra if self.c0 else cepstra[:, 1:])
        kept = spoken = speech[:: self.every]
        if self.keep == "all":  # the quietest frame stands in for each intrusion, so that frames keep their times
            kept = np.where(is_clear, np.cumsum(is_clear) - 1, cepstra[:, 0].argmin())[:: self.every]
        if self.normalise == "warp":
            return trajectories.warp(frames[kept], WARP_FRAMES // self.every)
        return trajectories.normalise(frames, kept, spoken, self.normalise != "none", self.normalise == "mean_variance")
