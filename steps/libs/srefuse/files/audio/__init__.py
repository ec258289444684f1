"""Audio from files and from wav.scp pipes. A damaged or cut-off recording is an error, never a shorter one."""

import io
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np

from srefuse.arrays import RATE, Matrix, Vector
from srefuse.errors import InputError
from srefuse.files.audio import containers, mp3, sphere

MAX_HOURS = 2
MAX_PIPE_BYTES = 4 << 30
RATES = range(2000, 768_001)
BLOCK = 1 << 19  # frames decoded at a time
SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".nist", ".aif", ".aiff", ".au", ".caf", ".w64"}


class Source(NamedTuple):
    location: str  # a path, or a shell command that ends in | and writes audio
    channel: str | None = None  # "A", "B" or "mix"; audio with several channels needs one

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


def read_audio(source: Source) -> Vector:
    """float32 mono at RATE, within [-1, 1]."""
    with opened(source.location) as file:
        return decode(file, source.channel)


def read_audio_file(path: Path, channel: str | None = None) -> Vector:
    """As read_audio, for a name that must never be taken for a command."""
    with opened(path) as file:
        return decode(file, channel)


def resample(samples: Vector, rate: int) -> Vector:
    """Mono samples at `rate`, as float32 at RATE."""
    samples = np.asarray(samples, np.float32)
    if rate == RATE:
        return samples
    import soxr

    return np.clip(soxr.resample(samples, rate, RATE), -1, 1)


@contextmanager
def opened(location: str | Path) -> Iterator[IO[bytes]]:
    """The bytes of a file or a pipe. Any fault inside the block is reported with the location."""
    import soundfile

    try:
        if isinstance(location, str) and location.endswith("|"):
            with _run_pipe(location[:-1]) as file:
                yield file
        elif Path(location).exists() and not Path(location).is_file():
            raise InputError("this is not a regular file")
        else:
            with Path(location).open("rb") as file:
                yield file
    except soundfile.LibsndfileError as error:
        raise InputError(f"{location}: cannot be read as audio: {error.error_string}") from error
    except OSError as error:
        raise InputError(f"{location}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{location}: {error}") from error


def probe(file: IO[bytes]) -> AudioInfo:
    """Check a recording as far as its header, size and last samples allow."""
    if header := _sphere_header(file):
        return AudioInfo(header.rate, header.channels, header.frames)
    with _sound(file) as sound:
        if sound.frames and sound.format == "FLAC":
            try:
                sound.seek(sound.frames - 1)
                is_whole = len(sound.read(1)) == 1
            except RuntimeError:
                is_whole = False
            if not is_whole:
                raise InputError("the file is cut off or damaged: its last samples cannot be read")
        return AudioInfo(sound.samplerate, sound.channels, sound.frames)


def decode(file: IO[bytes], channel: str | None) -> Vector:
    with _sound(file) as sound:
        check_channel(sound.channels, channel)
        sound.seekable = lambda: False  # or soundfile seeks after each block, which garbles the next one of an MP3
        resampler = None
        if sound.samplerate != RATE:
            import soxr

            resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
        pieces, frames = [np.empty(0, np.float32)], 0
        is_16_bit = sound.subtype == "PCM_16"  # which numpy scales faster than libsndfile does
        stored = "int16" if is_16_bit else "float32"
        while len(block := sound.read(min(BLOCK, sound.frames - frames), stored, always_2d=True)):
            frames += len(block)
            mono = _mono(block * np.float32(2**-15) if is_16_bit else block, channel)
            if not is_16_bit and not np.isfinite(mono).all():
                raise InputError("it holds samples that are not numbers")
            pieces.append(resampler.resample_chunk(mono) if resampler else mono)
        if frames < sound.frames:
            raise InputError(f"the file is cut off or damaged: it holds {frames} of {sound.frames} samples")
        if resampler:
            pieces.append(resampler.resample_chunk(pieces[0], last=True))
    samples = np.concatenate(pieces)
    return np.clip(samples, -1, 1, out=samples)


def check_channel(channels: int, channel: str | None) -> None:
    if channel not in (None, "A", "B", "mix"):
        raise InputError(f"'{channel}' is not a channel: write A, B or mix")
    if channels > 1 and channel is None:
        raise InputError(f"it has {channels} channels and none is named: choose A, B or mix")
    if channels == 1 and channel == "B":
        raise InputError("channel B is named, but it has only one channel")


def _mono(block: Matrix, channel: str | None) -> Vector:
    return block.mean(axis=1) if channel == "mix" else np.ascontiguousarray(block[:, int(channel == "B")])


def _check_limits(rate: int, frames: int) -> None:
    if rate not in RATES:
        raise InputError(f"its sample rate of {rate} Hz is outside {RATES[0]} to {RATES[-1]}")
    if frames > MAX_HOURS * 3600 * rate:
        raise InputError(f"it lasts {frames / rate / 3600:.1f} hours, and the limit is {MAX_HOURS}: split it")


def _sphere_header(file: IO[bytes]) -> sphere.Header | None:
    file.seek(0)
    opening = file.read(len(sphere.MAGIC))
    if not opening:
        raise InputError("it is empty")
    if opening != sphere.MAGIC:
        return None
    header = sphere.read_header(file)
    _check_limits(header.rate, header.frames)
    return header


@contextmanager
def _sound(file: IO[bytes]) -> Iterator[Any]:
    import soundfile

    if header := _sphere_header(file):
        samples, layout = sphere.open_samples(file, header)
        sound = soundfile.SoundFile(samples, **layout)
    elif mp3.is_mp3(file):
        file.seek(0)
        sound = soundfile.SoundFile(io.BytesIO(mp3.with_true_length(file.read())))
    else:
        containers.check_whole(file)
        # libsndfile reads a descriptor far faster than a Python object, and closes it on failure, so it gets a copy.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        sound = soundfile.SoundFile(os.dup(file.fileno()))
    with sound:
        containers.check_log(sound.extra_info)
        if sound.frames >= 1 << 62:
            raise InputError("its header does not give its length; convert it to WAV")
        _check_limits(sound.samplerate, sound.frames)
        yield sound


@contextmanager
def _run_pipe(command: str) -> Iterator[IO[bytes]]:
    """The command's output. Unlike Kaldi, a failure anywhere in the pipeline counts."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        arguments = ["bash", "-o", "pipefail", "-c", command]
        with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
            while chunk := cast(IO[bytes], process.stdout).read(1 << 20):
                output.write(chunk)
                if output.tell() > MAX_PIPE_BYTES:
                    process.kill()
                    raise InputError(f"the command wrote more than {MAX_PIPE_BYTES >> 30} GiB, the limit")
        if process.returncode not in (0, 128 + signal.SIGPIPE):  # a later command may stop reading early
            errors.seek(max(errors.seek(0, io.SEEK_END) - 300, 0))
            said = " ".join(errors.read().decode(errors="replace").split())
            raise InputError(f"the command failed with status {process.returncode}: {said}".rstrip(": "))
        containers.finish_streamed_wav(output)
        yield output
