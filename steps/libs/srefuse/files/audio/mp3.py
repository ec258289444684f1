"""The true length of an MP3 file.

libsndfile stops at the length in the Xing header or, without one, at a guess from the first frame's bit rate.
Either would silently shorten a file of varying bit rate, or two files joined into one, so the frames are counted.
"""

import re
from typing import IO

from srefuse.errors import InputError

MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
# Sync bits, any version, layer III; or an ID3 tag.
START = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]|ID3[\x02-\x04]")


def is_mp3(file: IO[bytes]) -> bool:
    """Other formats may start with an ID3 tag too."""
    file.seek(0)
    if (opening := file.read(10)).startswith(b"ID3"):
        file.seek(_tag_size(opening))
        return file.read(4) not in (b"fLaC", b"RIFF", b"OggS")
    return _frame_size(opening) > 0


def _tag_size(header: bytes) -> int:
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:10])))


def _frame_size(header: bytes) -> int:
    """0 if these four bytes start no frame."""
    if len(header) < 4 or header[0] != 0xFF or not START.match(header):
        return 0
    version, bit_rate, rate, padding = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if bit_rate in (0, 15) or rate == 3:
        return 0
    hertz = (44100, 48000, 32000)[rate] // {3: 1, 2: 2, 0: 4}[version]
    return (144_000 * MPEG1_KBPS[bit_rate] if version == 3 else 72_000 * MPEG2_KBPS[bit_rate]) // hertz + padding


def _frames(data: bytes) -> list[slice]:
    frames: list[slice] = []
    position = 0
    while match := START.search(data, position):
        start = match.start()
        if data[start] != 0xFF:
            position = start + _tag_size(data[start : start + 10])
            continue
        end = start + _frame_size(data[start : start + 4])
        # After other bytes, such as a tag's picture, a header counts only if another follows it.
        follows_on = start == (frames[-1].stop if frames else position)
        if end > start and (follows_on or _frame_size(data[end : end + 4])):
            frames.append(slice(start, end))
            position = end
        else:
            position = start + 1
    return frames


def with_true_length(data: bytes) -> bytes:
    """The file, with a Xing header that counts all its frames."""
    frames = _frames(data)
    if not frames or frames[-1].stop > len(data):
        raise InputError("the file is cut off: its last MP3 frame is incomplete")
    first = data[frames[0]]
    is_mpeg1, is_mono = first[1] >> 3 & 3 == 3, first[3] >> 6 == 3
    tag = 4 + ((17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17))
    if first[tag : tag + 4] in (b"Xing", b"Info") and len(first) >= tag + 12 and first[tag + 7] & 1:
        stated = int.from_bytes(first[tag + 8 : tag + 12])
        if stated > len(frames):
            raise InputError(f"the file is cut off: it holds {len(frames) - 1} of {stated} MP3 frames")
        if stated == len(frames) - 1:
            return data
        frames = frames[1:]
    header = bytes([0xFF, first[1] | 1, 0xE0 | first[2] & 0x0C, first[3]])  # no checksum, and the top bit rate
    xing = header.ljust(tag, b"\0") + b"Xing\0\0\0\1" + len(frames).to_bytes(4)
    return b"".join([xing.ljust(_frame_size(header), b"\0"), *(data[frame] for frame in frames)])
