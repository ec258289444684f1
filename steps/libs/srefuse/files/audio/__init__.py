"""Audio from files and from wav.scp pipes. A damaged or cut-off recording is an error, never a shorter one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from srefuse.arrays import RATE, Vector
from srefuse.errors import InputError
from srefuse.files.audio import channels, decoders, pipes
from srefuse.files.audio.channels import channel_name, check_channel
from srefuse.files.audio.limits import MAX_HOURS

__all__ = ["MAX_HOURS", "channel_name", "check_channel"]

# These tell a folder's audio from its other files. A file's format is judged by its content alone.
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf", ".wv"),
    *(".sph", ".nist", ".wv1", ".wv2", ".ogg", ".oga", ".opus", ".spx", ".mp2", ".mp3", ".m4a", ".m4b", ".aac"),
    *(".amr", ".awb", ".3gp", ".3ga", ".3gpp", ".3g2", ".wma", ".ac3", ".webm", ".weba", ".mka"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".avi", ".wmv", ".flv", ".ogv", ".mts", ".mpg", ".mpeg"),
}
MAX_HEADROOM = 16  # float samples beyond this are on an integer's scale
CLICKS = 1e-4  # the share of samples that may be stray, and do not count towards a recording's scale


class Source(NamedTuple):
    location: str  # a path, or a shell command that ends in | and writes audio
    channel: str | None = None  # "A", "B", "C"... or "mix"; audio whose channels differ needs one

    @property
    def is_pipe(self) -> bool:
        return self.location.endswith("|")


class AudioInfo(NamedTuple):
    rate: int
    channels: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


def read_audio(source: Source, rate: int = RATE) -> Vector:
    """Read a file or a pipe as float32 mono at `rate`, within [-1, 1]."""
    with opened(source.location) as file:
        return decode(file, source.channel, rate)


def read_audio_file(path: Path, channel: str | None = None, rate: int = RATE) -> Vector:
    """As read_audio, for a name that must never be taken for a command."""
    with opened(Path(path)) as file:
        return decode(file, channel, rate)


def resample(samples: Vector, rate: int, to: int = RATE) -> Vector:
    """Bring mono samples from the rate `rate` to float32 at the rate `to`."""
    samples = np.asarray(samples, np.float32)
    if rate == to:
        return samples
    import soxr

    return np.clip(soxr.resample(samples, rate, to), -1, 1)


def to_full_scale(samples: Vector) -> Vector:
    """Bring float samples within [-1, 1]. Programs also write them with headroom, or on an integer's scale."""
    if max(samples.max(initial=0), -samples.min(initial=0)) <= 1:
        return samples
    scale = max(float(np.quantile(np.abs(samples), 1 - CLICKS, method="higher")), 1)
    if scale > MAX_HEADROOM:  # the margin allows for the overshoot of resampling
        scale = next((2.0**bits for bits in (15, 23, 31) if scale < 1.5 * 2**bits), scale)
    return np.clip(samples / scale, -1, 1)


@contextmanager
def opened(location: str | Path) -> Iterator[IO[bytes]]:
    """Open the bytes of a file or a pipe. Any fault inside the block is reported with the location.

    The file is unbuffered, because libsndfile moves its position behind Python's back.
    """
    try:
        if isinstance(location, str) and location.endswith("|"):
            with pipes.output_of(location[:-1]) as file:
                yield file
        elif Path(location).exists() and not Path(location).is_file():
            raise InputError("this is not a regular file")
        else:
            with Path(location).open("rb", buffering=0) as file:
                yield file
    except OSError as error:
        raise InputError(f"{location}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{location}: {error}") from error


def probe(file: IO[bytes]) -> AudioInfo:
    """Check a recording as far as its header, size and last samples allow. One that states no length is decoded."""
    with decoders.open_sound(file) as sound:
        return AudioInfo(sound.rate, sound.channels, sound.count_frames())


def channels_differ(file: IO[bytes]) -> bool:
    """Whether a channel has to be named. This decodes up to the first difference."""
    with decoders.open_sound(file) as sound:
        return any(map(channels.differ, sound.blocks))


def decode(file: IO[bytes], channel: str | None, rate: int = RATE) -> Vector:
    with decoders.open_sound(file) as sound:
        channel = channel_name(channel) if channel else None
        if channel:
            check_channel(sound.channels, channel)
        resampler = None
        if sound.rate != rate:
            import soxr

            resampler = soxr.ResampleStream(sound.rate, rate, 1)
        pieces = [np.empty(0, np.float32)]
        for block in sound.blocks:
            mono = channels.mono(block, channel)
            pieces.append(resampler.resample_chunk(mono) if resampler else mono)
        if resampler:
            pieces.append(resampler.resample_chunk(pieces[0], last=True))
    samples = np.concatenate(pieces)
    if not np.isfinite(samples).all():
        raise InputError("it holds samples that are not numbers")
    return to_full_scale(samples) if sound.is_float else np.clip(samples, -1, 1, out=samples)
