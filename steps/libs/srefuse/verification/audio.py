"""New audio, from a file, an array or a data directory, at whatever rate an extractor asks for."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeGuard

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


def is_audio(item: object) -> TypeGuard[Audio]:
    """Whether it is one recording. A tuple of two files is not."""
    is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Real) and not is_audio(item[0])
    return is_pair or isinstance(item, str | PathLike | Utterance)


def one_audio(item: object) -> Audio:
    if not is_audio(item):
        raise InputError(f"audio is a file's name, or a pair (samples, rate) in that order, not {reprlib.repr(item)}")
    return item


def audio_list(given: Audio | Iterable[Audio]) -> list[Audio]:
    """One recording, or any collection of them, as a list."""
    if is_audio(given) or not isinstance(given, Iterable):
        return [one_audio(given)]
    return list(map(one_audio, given))


class NewSide:
    """`cuts` are stretches to leave out, each a first frame and an end."""

    def __init__(
        self, audio: Audio, channel: str | None, word_settings: Mapping[str, Any], cuts: Sequence[tuple[int, int]] = ()
    ) -> None:
        if isinstance(one_audio(audio), str | PathLike):
            self.title = str(audio)
        elif isinstance(audio, Utterance):
            self.title = f"utterance '{audio.name}'"
        else:
            self.title = "the array"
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
            from srefuse.corpus.recordings import OVERSHOOT  # slow to import

            try:
                whole = _whole_recording(audio.source._replace(channel=audio.source.channel or self._channel), rate)
            except InputError as error:
                raise InputError(f"{self.title}: {error}") from error
            if max(audio.start, audio.end or 0) > (seconds := len(whole) / rate) + OVERSHOOT:
                raise InputError(f"{self.title} runs past the end of its recording, which lasts {seconds:.1f} s")
            return whole[round(audio.start * rate) : None if audio.end is None else round(audio.end * rate)]
        if isinstance(audio, tuple):
            return resample(_checked(*audio), audio[1], rate)
        return read_audio_file(Path(audio), self._channel, rate)


def _checked(samples: Array, rate: int) -> Vector:
    """An array's samples, within [-1, 1]."""
    try:
        samples = np.squeeze(samples)
    except ValueError as error:
        raise InputError(f"the samples are not an array of numbers: {error}") from error
    if samples.ndim != 1 or samples.dtype.kind not in "if":
        raise InputError(f"give one channel of float or signed integer samples, not {samples.dtype} {samples.shape}")
    if not 1000 <= rate <= 1_000_000 or len(samples) > MAX_HOURS * 3600 * rate:
        raise InputError(f"audio has a rate from 1 kHz to 1 MHz, not {rate}, and lasts at most {MAX_HOURS} hours")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold a value that is not a finite number")
    return samples / 32768 if samples.dtype == np.int16 else to_full_scale(samples.astype(np.float32, copy=False))
