"""New audio, from a file or an array, as a side."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from srefuse.arrays import Array, Vector
from srefuse.errors import InputError
from srefuse.files.audio import MAX_HOURS, read_audio_file, resample

Audio: TypeAlias = str | PathLike[str] | tuple[Array, int]  # a file, or (samples, rate)


class NewSide:
    def __init__(self, audio: Audio, channel: str | None, word_settings: Mapping[str, Any]) -> None:
        if isinstance(audio, str | PathLike):
            self.title, self._samples = str(audio), read_audio_file(Path(audio), channel)
        elif isinstance(audio, tuple) and len(audio) == 2:
            self.title, self._samples = "the array", _from_array(*audio)
        else:
            raise InputError("audio is a file's name, or a pair (samples, rate)")
        self._word_settings = word_settings
        self._words: Sequence[tuple[float, float, str]] | None = None

    def __getitem__(self, stream: str) -> Array:
        raise InputError(f"the exported model cannot compute '{stream}'")

    def samples(self) -> Vector:
        return self._samples

    def words(self) -> Sequence[tuple[float, float, str]]:
        from srefuse.stages.transcription import transcribe_samples

        if self._words is None:
            self._words = transcribe_samples(self._samples, self._word_settings)
        return self._words


def _from_array(samples: Array, rate: int) -> Vector:
    samples = np.squeeze(samples)
    if samples.ndim != 1 or samples.dtype.kind not in "if":
        raise InputError(f"give one channel of float or signed integer samples, not {samples.dtype} {samples.shape}")
    if not 1000 <= rate <= 1_000_000 or len(samples) > MAX_HOURS * 3600 * rate:
        raise InputError(f"audio has a rate from 1 kHz to 1 MHz, not {rate}, and lasts at most {MAX_HOURS} hours")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold a value that is not a finite number")
    peak = float(np.abs(samples, dtype=np.float64).max(initial=0))
    full_scale = 32768 if samples.dtype == np.int16 else max(peak, 1)
    return resample(samples / full_scale, rate)
