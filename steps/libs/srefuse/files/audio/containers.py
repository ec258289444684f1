"""Signs that an audio file was cut off, which libsndfile passes over in silence."""

import os
import re
import struct
from typing import IO

from srefuse.errors import InputError

OGG_PAGE = 27 + 255 + 255 * 255  # the largest one
UNKNOWN_SIZE = 0x7FFF0000  # writers that cannot seek put this much or more
METADATA_BYTES = 4096
ESTIMATE_ERROR = 0.005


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
        if claimed == 0 and _size(file) - start > METADATA_BYTES:
            raise InputError("its header counts no samples, as if the recorder was stopped before it finished")
    elif _peek(file, 0, 4) == b"OggS":
        tail = _peek(file, max(_size(file) - OGG_PAGE, 0), OGG_PAGE)
        page = tail[max(tail.rfind(b"OggS\0"), 0) :]
        if len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise InputError("the file is cut off: its Ogg stream has no end")


def check_log(log: str) -> None:
    """For the rarer containers, libsndfile's log is the only witness."""
    sizes = re.findall(r"(?m)^\s*(?:SSND|Data Size|data|riff|Riff size)\s*: (\d+) \(should be (\d+)", log)
    if any(int(stored) < int(claimed) < UNKNOWN_SIZE for claimed, stored in sizes):
        raise InputError("the file is cut off: it is shorter than its header says")


def finish_streamed_wav(file: IO[bytes]) -> None:
    """A command that writes to a pipe cannot go back to the header, so it leaves the size at 0 or at an estimate."""
    file.flush()
    if samples := _wav_samples(file):
        start, claimed = samples
        stored = min(_size(file) - start, 0xFFFFFFFF)
        if claimed == 0 or 0 < claimed - stored <= ESTIMATE_ERROR * claimed:
            os.pwrite(file.fileno(), struct.pack("<I", stored), start - 4)
