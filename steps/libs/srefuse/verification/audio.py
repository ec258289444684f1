"""New audio, from a file, an array or a data directory, at whatever rate an extractor asks for."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, RATE, Array, Vector
from srefuse.errors import InputError
from srefuse.files.audio import MAX_HOURS, Source, read_audio, read_audio_file, resample, to_full_scale


class Utterance(NamedTuple):
    """One of a Kaldi data directory."""

    name: str
    source: Source
    start: float
    end: float | None


Audio: TypeAlias = str | PathLike[str] | tuple[Array, int] | Utterance  # the pair is (samples, rate)

_whole_recording = lru_cache(2)(read_audio)  # a recording's utterances come one after another, at up to two rates


class NewSide:
    """`cuts` are stretches to leave out, each a first frame and an end."""

    def __init__(
        self, audio: Audio, channel: str | None, word_settings: Mapping[str, Any], cuts: Sequence[tuple[int, int]] = ()
    ) -> None:
        if isinstance(audio, Utterance):
            self.title = f"utterance '{audio.name}'"
        elif isinstance(audio, str | PathLike):
            self.title = str(audio)
        elif isinstance(audio, tuple) and len(audio) == 2:
            self.title = "the array"
        else:
            raise InputError("audio is a file's name, or a pair (samples, rate)")
        self._audio, self._channel, self._word_settings, self._cuts = audio, channel, word_settings, cuts
        self._samples: dict[int, Vector] = {}
        self._words: Sequence[tuple[float, float, str]] | None = None

    def without(self, cuts: Sequence[tuple[int, int]] = ()) -> "NewSide":
        """The same audio, not yet read."""
        return NewSide(self._audio, self._channel, self._word_settings, cuts)

    def __getitem__(self, stream: str) -> Array:
        raise InputError(f"the exported model cannot compute '{stream}'")

    def samples(self, rate: int = RATE) -> Vector:
        if rate not in self._samples:
            samples = self._read(rate)
            if self._cuts:
                is_kept = np.ones(len(samples), bool)
                for start, end in self._cuts:
                    is_kept[start * rate // FRAMES_PER_SECOND : end * rate // FRAMES_PER_SECOND] = False
                samples = samples[is_kept]
            self._samples[rate] = samples
        return self._samples[rate]

    def words(self) -> Sequence[tuple[float, float, str]]:
        from srefuse.stages.transcription import transcribe_samples

        if self._words is None:
            self._words = transcribe_samples(self.samples(), self._word_settings)
        return self._words

    def _read(self, rate: int) -> Vector:
        audio = self._audio
        if isinstance(audio, Utterance):
            whole = _whole_recording(audio.source._replace(channel=audio.source.channel or self._channel), rate)
            return whole[round(audio.start * rate) : None if audio.end is None else round(audio.end * rate)]
        if isinstance(audio, tuple):
            return resample(_checked(*audio), audio[1], rate)
        return read_audio_file(Path(audio), self._channel, rate)


def _checked(samples: Array, rate: int) -> Vector:
    """An array's samples, within [-1, 1]."""
    samples = np.squeeze(samples)
    if samples.ndim != 1 or samples.dtype.kind not in "if":
        raise InputError(f"give one channel of float or signed integer samples, not {samples.dtype} {samples.shape}")
    if not 1000 <= rate <= 1_000_000 or len(samples) > MAX_HOURS * 3600 * rate:
        raise InputError(f"audio has a rate from 1 kHz to 1 MHz, not {rate}, and lasts at most {MAX_HOURS} hours")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold a value that is not a finite number")
    return samples / 32768 if samples.dtype == np.int16 else to_full_scale(samples.astype(np.float32, copy=False))
