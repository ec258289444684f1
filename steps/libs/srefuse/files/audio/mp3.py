"""Signs that an MP3 file was cut off, which its decoder passes over in silence."""

import re
from typing import IO

from srefuse.files.audio.containers import peek

MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
HEADER = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..", re.DOTALL)  # sync bits, any version, layer III
FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(....)", re.DOTALL)
MAX_PADDING = 4 * 1152


def _tag_end(opening: bytes) -> int:
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(opening[6:10])))
    return 10 + size if opening.startswith(b"ID3") else 0


def is_mp3(file: IO[bytes]) -> bool:
    """Whether the file starts with a frame, or with an ID3 tag that no other format follows."""
    start = _tag_end(peek(file, 0, 10))
    opening = peek(file, start, 4)
    return opening not in (b"fLaC", b"RIFF", b"OggS") if start else frame_size(opening) > 0


def frame_size(header: bytes) -> int:
    """The bytes of the frame that starts with these four, or 0 if they start none."""
    if not HEADER.match(header) or (rate := header[2] >> 2 & 3) == 3:
        return 0
    version, bit_rate, padding = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 1 & 1
    hertz = (44100, 48000, 32000)[rate] // {3: 1, 2: 2, 0: 4}[version]
    size = (144_000 * MPEG1_KBPS[bit_rate] if version == 3 else 72_000 * MPEG2_KBPS[bit_rate]) // hertz
    return size and size + padding


def least_samples(file: IO[bytes]) -> int:
    """The samples that the first frame promises, less the encoder's padding; 0 if it states no length."""
    first = peek(file, _tag_end(peek(file, 0, 10)), 60)
    if not (frame_size(first) and (stated := FRAME_COUNT.search(first))):
        return 0
    return int.from_bytes(stated[1]) * (1152 if first[1] >> 3 & 3 == 3 else 576) - MAX_PADDING
