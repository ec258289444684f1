"""What a container's own sizes say: that the file is whole, cut off, or was never finished.

Decoders pass over a cut in silence, and stop at a size that the writer did not go back to correct.
"""

import os
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from srefuse.errors import InputError

UNKNOWN_SIZE = 0x7F000000  # writers that cannot seek put 0, or this much or more
ESTIMATE_ERROR = 0.005
PADDING = 4096  # bytes after the samples that may be anything
MAX_CHUNKS = 1000
OGG_PAGE = 27 + 255 + 255 * 255  # the largest one
PLAIN_WAV = re.compile(rb"RIFF....WAVEfmt ....\x01\0\x01\0.{10}\x10\0", re.DOTALL)
TAG = re.compile(rb"ID3[\x02-\x04]|TAG|APETAGEX")


class Chunks(NamedTuple):
    """How a container of named chunks is laid out."""

    first: int  # where the first chunk starts
    name_bytes: int
    size_format: str
    alignment: int
    samples: bytes  # the name of their chunk
    counted_header: int = 0  # bytes of a chunk's header that its size includes


CHUNKS = {
    b"RIFF": Chunks(12, 4, "<I", 2, b"data"),
    b"RIFX": Chunks(12, 4, ">I", 2, b"data"),
    b"RF64": Chunks(12, 4, "<I", 2, b"data"),
    b"FORM": Chunks(12, 4, ">I", 2, b"SSND"),
    b"caff": Chunks(8, 4, ">Q", 1, b"data"),
    b"riff": Chunks(40, 16, "<Q", 8, b"data", 24),
}


class Samples(NamedTuple):
    start: int
    claimed: int  # bytes, as the header has it
    size_at: int  # where the header has it
    size_format: str


def peek(file: IO[bytes], start: int, size: int) -> bytes:
    """Read without moving the file's position, which a decoder may share."""
    return os.pread(file.fileno(), size, start) if start < _size(file) else b""


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _number(file: IO[bytes], start: int, size_format: str) -> int:
    if len(field := peek(file, start, struct.calcsize(size_format))) < struct.calcsize(size_format):
        raise InputError("the file is cut off before its first sample")
    return struct.unpack(size_format, field)[0]


def _samples(file: IO[bytes]) -> Samples | None:
    """Find the samples of a WAV, RF64, W64, AIFF, CAF or AU file, or the whole body of an AVI."""
    opening = peek(file, 0, 12)
    if opening.startswith(b".snd"):
        return Samples(_number(file, 4, ">I"), _number(file, 8, ">I"), 8, ">I")
    if opening[8:] == b"AVI ":
        return Samples(8, _number(file, 4, "<I"), 4, "<I")
    if (chunks := CHUNKS.get(opening[:4])) is None:
        return None
    position = chunks.first
    for _ in range(MAX_CHUNKS):
        size_at, size_format = position + chunks.name_bytes, chunks.size_format
        start, size = size_at + struct.calcsize(size_format), _number(file, size_at, size_format)
        size = max(size - chunks.counted_header, 0)
        if peek(file, position, 4) == chunks.samples:
            if opening.startswith(b"RF64"):  # its sizes stand in the first chunk
                return Samples(start, _number(file, 28, "<Q"), 28, "<Q")
            return Samples(start, size, size_at, size_format)
        position = start + size + -size % chunks.alignment
    return None


def check_whole(file: IO[bytes]) -> None:
    opening = peek(file, 0, 8)
    if samples := _samples(file):
        if (stored := _size(file) - samples.start) < samples.claimed < UNKNOWN_SIZE:
            raise InputError(f"the file is cut off: it holds {max(stored, 0)} of {samples.claimed} bytes of samples")
    elif opening.startswith(b"OggS"):
        page = _last_ogg_page(file)
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise InputError("the file is cut off: its last Ogg page is incomplete")
    elif opening.startswith(b"\x1a\x45\xdf\xa3"):
        _check_matroska(file)
    elif opening[4:] in (b"ftyp", b"moov", b"mdat", b"wide"):
        _check_mp4(file)


def _last_ogg_page(file: IO[bytes]) -> bytes:
    tail = peek(file, max(_size(file) - OGG_PAGE, 0), OGG_PAGE)
    return tail[max(tail.rfind(b"OggS\0"), 0) :]


def is_unusual_ogg(file: IO[bytes]) -> bool:
    """Whether an Ogg file has no end flag, as from Android's recorder, or holds more than one stream."""
    if not (first := peek(file, 0, 18)).startswith(b"OggS"):
        return False
    last = _last_ogg_page(file)
    return not last[5] & 4 or last[14:18] != first[14:18]


def _check_mp4(file: IO[bytes]) -> None:
    position, end = 0, _size(file)
    while len(header := peek(file, position, 16)) >= 8:
        size = int.from_bytes(header[:4])
        if (size := int.from_bytes(header[8:]) if size == 1 else size) < 8:  # 0: the box runs to the end
            return
        if position + size > end and header[4:8] in (b"mdat", b"moov", b"moof"):
            raise InputError(f"the file is cut off: it holds {end} of at least {position + size} bytes")
        position += size


def _check_matroska(file: IO[bytes]) -> None:
    """Each element is an id, a size and a body. Browsers leave the outer sizes unknown; those are stepped into."""
    position, end = 0, _size(file)
    while header := peek(file, position, 12):
        id_bytes = 9 - header[0].bit_length()
        size_bytes = 9 - header[id_bytes].bit_length() if id_bytes < len(header) else 1
        if id_bytes > 4 or size_bytes > 8:
            return  # this is no element; the decoder judges the rest
        unknown = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown
        position += id_bytes + size_bytes + (0 if size == unknown else size)
        if position > end:
            raise InputError(f"the file is cut off: it holds {end} of at least {position} bytes")
        if header.startswith(b"\x18\x53\x80\x67") and size != unknown:
            return  # the segment, which holds everything, is whole


@contextmanager
def finished(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Give the file or, if it is a WAV whose header counts fewer samples than follow it, a copy that counts all."""
    samples = _samples(file) if peek(file, 8, 4) == b"WAVE" else None
    if samples is None or not _has_uncounted_samples(file, samples):
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        _count_all(copy, samples)
        yield copy


def _has_uncounted_samples(file: IO[bytes], samples: Samples) -> bool:
    end = samples.start + samples.claimed
    if (left := _size(file) - end) <= (PADDING if samples.claimed else 0):
        return False
    after = peek(file, end, 13)
    for chunk in (after, after[samples.claimed % 2 :]):  # not every writer pads a chunk of odd size
        if chunk[:4] == b"RIFF" and chunk[8:12] == b"WAVE":
            raise InputError("it holds several WAV files, one after another; join them with sox or ffmpeg")
        if TAG.match(chunk) or (re.match(rb"[ -~]{4}", chunk) and int.from_bytes(chunk[4:8], "little") <= left):
            return False
    return True


def is_plain_wav(file: IO[bytes]) -> bool:
    """Whether this is a finished WAV file of 16-bit mono PCM, which Kaldi reads as this recipe does."""
    if not PLAIN_WAV.match(peek(file, 0, 36)) or not (samples := _samples(file)):
        return False
    return samples.start + samples.claimed <= _size(file) and not _has_uncounted_samples(file, samples)


def mend_estimated_size(file: IO[bytes]) -> None:
    """Correct a WAV header in place, where a command that wrote to a pipe guessed a little too much."""
    samples = _samples(file) if peek(file, 8, 4) == b"WAVE" else None
    if samples and 0 < samples.start + samples.claimed - _size(file) <= ESTIMATE_ERROR * samples.claimed:
        _count_all(file, samples)


def _count_all(file: IO[bytes], samples: Samples) -> None:
    largest = 256 ** struct.calcsize(samples.size_format) - 1
    total_at = 20 if peek(file, 0, 4) == b"RF64" else 4
    for size, place in ((_size(file) - samples.start, samples.size_at), (_size(file) - 8, total_at)):
        os.pwrite(file.fileno(), struct.pack(samples.size_format, min(size, largest)), place)
