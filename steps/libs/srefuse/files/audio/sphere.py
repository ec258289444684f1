"""NIST SPHERE files: PCM, mu-law and A-law, plain or compressed by shorten."""

import io
from typing import IO, NamedTuple

from srefuse.errors import InputError

MAGIC = b"NIST_1A"
MAX_HEADER = 1 << 20
SUBTYPES = {
    ("pcm", 2): "PCM_16",
    ("pcm", 3): "PCM_24",
    ("pcm", 4): "PCM_32",
    ("ulaw", 1): "ULAW",
    ("mu-law", 1): "ULAW",
    ("mulaw", 1): "ULAW",
    ("alaw", 1): "ALAW",
    ("a-law", 1): "ALAW",
}


class Header(NamedTuple):
    rate: int
    channels: int
    frames: int
    subtype: str  # as libsndfile names it
    endian: str
    is_shortened: bool
    start: int  # of the samples in the file
    size: int  # of the samples in bytes, uncompressed


def read_fields(file: IO[bytes]) -> tuple[dict[str, str], int]:
    """The header's `name -type value` lines, and its length in bytes."""
    file.seek(0)
    file.readline(16)
    stated = file.readline(16).strip()
    if not stated.isdigit() or not 32 <= int(stated) <= MAX_HEADER:
        raise InputError("the SPHERE header does not give its length")
    length = int(stated)
    body, end, _ = file.read(length - file.tell()).decode("latin-1").partition("end_head")
    if not end:
        raise InputError("the SPHERE header is cut off")
    lines = (line.split(maxsplit=2) for line in body.split("\n"))
    return {line[0]: line[2].strip() for line in lines if len(line) == 3}, length


def read_header(file: IO[bytes]) -> Header:
    fields, start = read_fields(file)

    def number(name: str, low: int, high: int, default: str = "") -> int:
        text = fields.get(name, default).removesuffix(".0")
        if not (text.isascii() and text.isdecimal() and len(text) < 19 and low <= int(text) <= high):
            raise InputError(f"the SPHERE header has no valid {name}")
        return int(text)

    coding, _, compression = fields.get("sample_coding", "pcm").lower().partition(",")
    width = number("sample_n_bytes", 1, 4, "2" if coding == "pcm" else "1")
    if (coding, width) not in SUBTYPES or (compression and "shorten" not in compression):
        raise InputError(f"SPHERE coding '{fields.get('sample_coding', '')}' with {width}-byte samples is unknown")
    order = fields.get("sample_byte_format", "")
    if width > 1 and not order.isdecimal():
        raise InputError("the SPHERE header has no valid sample_byte_format")
    channels, stored = number("channel_count", 1, 64, "1"), max(file.seek(0, io.SEEK_END) - start, 0)
    streamed = "" if compression else str(stored // (channels * width))  # a writer to a pipe gives no count
    frames = number("sample_count", 0, 1 << 40, streamed)
    header = Header(
        rate=number("sample_rate", 1, 1 << 24),
        channels=channels,
        frames=frames,
        subtype=SUBTYPES[coding, width],
        endian="FILE" if width == 1 else "LITTLE" if order.startswith("0") else "BIG",
        is_shortened=bool(compression),
        start=start,
        size=frames * channels * width,
    )
    if stored < (min(header.size, 5) if header.is_shortened else header.size):
        raise InputError(f"the file is cut off: it holds {stored} of {header.size} bytes of samples")
    return header


def open_samples(file: IO[bytes], header: Header) -> tuple[IO[bytes], dict[str, object]]:
    """The samples as a file, and the arguments with which soundfile opens it."""
    if not header.is_shortened:
        file.seek(header.start)
        layout = {"samplerate": header.rate, "channels": header.channels, "subtype": header.subtype}
        return io.BytesIO(file.read(header.size)), {"format": "RAW", "endian": header.endian, **layout}
    import desphere

    file.seek(0)
    try:
        return io.BytesIO(desphere.transcode_bytes(file.read())), {}
    except Exception as error:  # a damaged bit stream fails in many ways
        raise InputError(f"the shorten stream is damaged or cut off: {error}") from error
