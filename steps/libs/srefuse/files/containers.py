"""Signs that an audio file was cut off, which libsndfile passes over in silence."""

import os
import struct
from typing import IO

from srefuse.errors import InputError

OGG_PAGE = 27 + 255 + 255 * 255  # the largest one
UNKNOWN_SIZE = 0x7FFF0000  # writers that cannot seek put this much or more


def _peek(file: IO[bytes], start: int, size: int) -> bytes:
    """Leaves the position alone, which a decoder may share."""
    return os.pread(file.fileno(), size, start)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _wav_samples(file: IO[bytes]) -> tuple[int, int] | None:
    """Where the samples of a WAV file start, and how many bytes it claims for them."""
    opening = _peek(file, 0, 12)
    if opening[:4] != b"RIFF" or opening[8:] != b"WAVE":
        return None
    position = 12
    for _ in range(1000):
        chunk = _peek(file, position, 8)
        if len(chunk) < 8:
            raise InputError("the file is cut off before its first sample")
        name, size = struct.unpack("<4sI", chunk)
        if name == b"data":
            return position + 8, size
        position += 8 + size + size % 2
    return None


def check_whole(file: IO[bytes]) -> None:
    if samples := _wav_samples(file):
        start, claimed = samples
        if _size(file) - start < claimed < UNKNOWN_SIZE:
            raise InputError(f"the file is cut off: it holds {_size(file) - start} of {claimed} bytes of samples")
    elif _peek(file, 0, 4) == b"OggS":
        tail = _peek(file, max(_size(file) - OGG_PAGE, 0), OGG_PAGE)
        page = tail[max(tail.rfind(b"OggS\0"), 0) :]
        if len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise InputError("the file is cut off: its Ogg stream has no end")


def states_length(file: IO[bytes], container: str) -> bool:
    """Whether a compressed file's header counts its samples, so that the last one can be asked for."""
    if container != "MP3":
        return container == "FLAC"
    tag, start = _peek(file, 0, 10), 0
    if tag.startswith(b"ID3"):
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    first_frame = _peek(file, start, 64)
    return b"Xing" in first_frame or b"Info" in first_frame


def finish_streamed_wav(file: IO[bytes]) -> None:
    """A command that writes to a pipe cannot go back to fill in the size; some leave it at 0."""
    file.flush()
    if (samples := _wav_samples(file)) and samples[1] == 0:
        os.pwrite(file.fileno(), struct.pack("<I", min(_size(file) - samples[0], 0xFFFFFFFF)), samples[0] - 4)
