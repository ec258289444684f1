"""Choose a recording's decoder by its content: libsndfile where it is exact, and FFmpeg for the rest."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np

from srefuse.arrays import Matrix
from srefuse.errors import InputError
from srefuse.files.audio import containers, ffmpeg, mp3, sound, sphere
from srefuse.files.audio.limits import check_limits
from srefuse.files.audio.sound import Sound

NO_LENGTH = 1 << 62  # libsndfile counts more frames than this in a stream that states none


@contextmanager
def open_sound(file: IO[bytes]) -> Iterator[Sound]:
    if not (opening := containers.peek(file, 0, len(sphere.MAGIC))):
        raise InputError("it is empty")
    if opening == sphere.MAGIC:
        header = sphere.read_header(file)
        check_limits(header.rate, header.channels, header.frames)
        yield Sound(header.rate, header.channels, _sphere_blocks(file, header), lambda: header.frames)
        return
    containers.check_whole(file)
    with ExitStack() as stack:
        whole = stack.enter_context(containers.finished(file))
        if (reader := _libsndfile(whole, stack)) is None:
            yield stack.enter_context(ffmpeg.open_sound(whole))
            return
        check_limits(reader.samplerate, reader.channels, reader.frames)
        is_float = reader.subtype in ("FLOAT", "DOUBLE")
        yield Sound(reader.samplerate, reader.channels, _blocks(reader), lambda: _frames(reader), is_float)


def _libsndfile(file: IO[bytes], stack: ExitStack) -> Any:
    """Open the file with libsndfile, unless that cannot read it or might stop short of its end."""
    import soundfile

    if mp3.is_mp3(file) or containers.is_unusual_ogg(file):
        return None
    # libsndfile reads a descriptor far faster than a Python object, and closes it on failure, so it gets a copy.
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    try:
        reader = stack.enter_context(soundfile.SoundFile(os.dup(file.fileno())))
    except soundfile.LibsndfileError:
        return None
    return None if reader.frames >= NO_LENGTH or reader.subtype.startswith("MPEG") else reader


def _frames(reader: Any) -> int:
    if reader.frames and reader.format == "FLAC":  # its header gives no size in bytes
        try:
            reader.seek(reader.frames - 1)
            is_whole = len(reader.read(1)) == 1
        except RuntimeError:
            is_whole = False
        if not is_whole:
            raise InputError("the file is cut off or damaged: its last samples cannot be read")
    return reader.frames


def _blocks(reader: Any) -> Iterator[Matrix]:
    import soundfile

    reader.seekable = lambda: False  # or soundfile seeks after each block, which restarts a lossy decoder
    is_16_bit, frames = reader.subtype == "PCM_16", 0  # numpy scales those faster than libsndfile does
    try:
        while wanted := min(sound.BLOCK, reader.frames - frames):
            if not len(block := reader.read(wanted, "int16" if is_16_bit else "float32", always_2d=True)):
                raise InputError(f"the file is cut off or damaged: it holds {frames} of {reader.frames} samples")
            frames += len(block)
            yield block * np.float32(2**-15) if is_16_bit else block
    except soundfile.LibsndfileError as error:
        raise InputError(f"the file is cut off or damaged: {error.error_string}") from error


def _sphere_blocks(file: IO[bytes], header: sphere.Header) -> Iterator[Matrix]:
    import soundfile

    samples, layout = sphere.open_samples(file, header)
    try:
        reader = soundfile.SoundFile(samples, **layout)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot be read as audio: {error.error_string}") from error
    with reader:
        if (reader.channels, reader.samplerate) != (header.channels, header.rate):
            raise InputError("the shorten stream is damaged: it disagrees with the SPHERE header")
        yield from _blocks(reader)
