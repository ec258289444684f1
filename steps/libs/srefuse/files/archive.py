"""Kaldi ark/scp files of matrices and vectors.

Only kaldiio's plain matrix functions are called: its loaders would unpickle entries and run pipes.
"""

import io
import math
import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from kaldiio import matio

from srefuse.arrays import Array
from srefuse.errors import InputError
from srefuse.files import compressed, whole_numbers
from srefuse.files.tables import clean_id, read_table, write_table

MAX_KEY = 4096
MAX_HEADER = 22
BINARY = b"\0B"
RANGE = r"(\d{1,15}:\d{1,15}|:)"
LOCATION = re.compile(rf"(.+?)(?::(\d{{1,15}}))?(?:\[{RANGE}(?:,{RANGE})?\]|(?<!\]))")
KEY = re.compile(rb"\s*(\S+)(?:[ \t]|(?=\s))")
EXTRA_ROWS = 3  # that a range may ask for past the end, as in Kaldi, where segments are rounded to frames
# For each type: the header that gives its shape, the bytes of a value, and the extra bytes of a column.
LAYOUTS = {
    b"FV": ("<xi", 4, 0),
    b"DV": ("<xi", 8, 0),
    b"FM": ("<xixi", 4, 0),
    b"DM": ("<xixi", 8, 0),
    b"CM": ("<8xii", 1, 8),
    b"CM2": ("<8xii", 2, 0),
    b"CM3": ("<8xii", 1, 0),
}
DECODERS = {b"CM": compressed.decode, b"CM2": compressed.decode_two_bytes}


class Entry(NamedTuple):
    ark: str
    offset: int
    ranges: tuple[tuple[int, int] | None, ...] = ()  # the first and last of the rows, and of the columns; None: all


def read_scp(scp: Path) -> dict[str, Entry]:
    """Lines of `key file`, with :offset and [rows,columns] as in Kaldi.

    A relative path counts from the current folder, as in Kaldi, or else from the scp's.
    """
    table, entries = read_table(scp), {}
    for key, location in table.items():
        if location.endswith("|"):
            raise InputError(f"{table.where(key)}: commands are not run; write their output with copy-feats ark,scp:")
        if not (match := LOCATION.fullmatch(location)):
            raise InputError(f"{table.where(key)}: expected 'key file.ark:offset', and perhaps a range such as [0:99]")
        ark, offset, *ranges = match.groups()
        is_beside = not ark.startswith("/") and not Path(ark).exists()
        bounds = [None if text == ":" else _bounds(text) for text in ranges if text]
        entries[key] = Entry(str(scp.parent / ark) if is_beside else ark, int(offset or 0), tuple(bounds))
    return entries


def _bounds(text: str) -> tuple[int, int]:
    first, last = map(int, text.split(":"))
    return first, last


def write_scp(scp: Path, ark: Path, offsets: Mapping[str, int]) -> None:
    write_table(scp, {key: f"{ark.absolute()}:{offset}" for key, offset in offsets.items()})


def read_entry(entry: Entry) -> Array:
    with io.FileIO(entry.ark) as file:  # a buffer would cost more than most entries do
        head = os.pread(file.fileno(), MAX_HEADER, entry.offset)
        if head.startswith(BINARY):
            array = _read_binary(file, entry.offset, head)[0]
        else:
            file.seek(entry.offset)
            array = _read_array(io.BufferedReader(file))
    return _in_ranges(array, entry) if entry.ranges else array


def _in_ranges(array: Array, entry: Entry) -> Array:
    if array.ndim < len(entry.ranges):  # a text matrix of one row looks like a vector
        array = array[None]
    slices = []
    for bounds, size, extra in zip(entry.ranges, array.shape, (EXTRA_ROWS, 0), strict=False):
        if bounds and not bounds[0] <= bounds[1] < size + extra:
            raise InputError(
                f"{entry.ark}:{entry.offset}: the range {bounds[0]}:{bounds[1]} is not within {array.shape}"
            )
        slices.append(slice(bounds[0], bounds[1] + 1) if bounds else slice(None))
    return np.ascontiguousarray(array[tuple(slices)])


def read_ark(ark: Path) -> Iterator[tuple[str, int, Array]]:
    """(key, offset, array) of each entry."""
    with ark.open("rb") as file:
        for key, offset in _keys(file):
            yield key, offset, _read_array(file)


def read_offsets(ark: Path) -> dict[str, int]:
    """What the ark's scp would say. Binary values are not read."""
    offsets = {}
    with ark.open("rb") as file:
        for key, offset in _keys(file):
            offsets[key] = offset
            _read_array(file, skip=True)
    return offsets


def write_entry(file: BinaryIO, key: str, array: Array, compress: bool = False) -> int:
    """Append one entry, and return its size in bytes."""
    start = file.tell()
    file.write(f"{key} ".encode())
    if array.size == 0:  # Kaldi's only empty matrix is 0 x 0
        array = np.zeros((0,) * array.ndim)
    is_bytes = array.dtype == np.uint8 and array.ndim == 2 and array.size > 0
    array = array if is_bytes else np.ascontiguousarray(array, np.float32)
    if compress and _shrinks(array) and not is_bytes:
        file.write(_compressed(array))
    elif is_bytes or whole_numbers.fits(array):
        file.write(whole_numbers.encode(array))
    else:
        matio.write_array(file, array)
    return file.tell() - start


def as_compressed(array: Array) -> Array:
    """What `write_entry` with `compress` makes of an array."""
    if not _shrinks(array):
        return array
    entry = _compressed(np.ascontiguousarray(array, np.float32))
    return compressed.decode(entry) if array.ndim == 2 else compressed.decode_two_bytes(entry)


def _compressed(array: Array) -> bytes:
    return compressed.encode(array) if array.ndim == 2 else compressed.encode_vector(array)


def _shrinks(array: Array) -> bool:
    if array.ndim == 1:
        return len(array) > compressed.LONG_VECTOR
    return array.ndim == 2 and len(array) > 8 and array.size > 0  # as in Kaldi


def _keys(file: BinaryIO) -> Iterator[tuple[str, int]]:
    """Yield each key and offset, with the file at that entry's array, which the caller then reads."""
    while (head := file.read(MAX_KEY)).strip():
        match = KEY.match(head)
        if not match or not (key := match[1].decode(errors="surrogateescape").lstrip("\ufeff")).isprintable():
            raise InputError(f"{file.name} is not a Kaldi archive at byte {file.tell() - len(head)}")
        yield clean_id(key), file.seek(match.end() - len(head), 1)


def _read_array(file: BinaryIO, skip: bool = False) -> Array:
    start = file.tell()
    head = os.pread(file.fileno(), MAX_HEADER, start)
    if head.startswith(BINARY):
        array, end = _read_binary(file, start, head, skip)
        file.seek(end)
        return array
    try:
        with np.errstate(all="ignore"):  # whoever uses the values refuses those that are not finite
            return _read_text_array(file)
    except ValueError as error:
        raise _damaged(file, start, error) from error


def _read_binary(file: BinaryIO, start: int, head: bytes, skip: bool = False) -> tuple[Array, int]:
    """The array that begins with `head`, and the offset of its end."""
    try:
        token, shape, header_bytes, size = _binary_layout(head)
        # Checked before anything is read, so that a damaged header cannot ask for gigabytes.
        if start + size > os.fstat(file.fileno()).st_size:
            raise ValueError("it is cut off")
        if skip:
            return np.zeros(0, np.float32), start + size
        if token in (b"FV", b"FM"):
            array = np.empty(shape, "<f4")
            file.seek(start + header_bytes)
            if file.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:  # type: ignore[attr-defined]
                raise ValueError("it is cut off")
            return array, start + size
        entry = os.pread(file.fileno(), size, start)
        with np.errstate(all="ignore"):
            return DECODERS.get(token, _through_kaldiio)(entry), start + size
    except (ValueError, AssertionError, struct.error) as error:
        raise _damaged(file, start, error) from error


def _through_kaldiio(entry: bytes) -> Array:
    return matio.read_matrix_or_vector(io.BytesIO(entry)).astype(np.float32, copy=False)


def _damaged(file: BinaryIO, start: int, error: Exception) -> InputError:
    return InputError(f"{file.name}: no whole float matrix or vector at byte {start} ({error})")


def _binary_layout(head: bytes) -> tuple[bytes, tuple[int, ...], int, int]:
    """An array's type and shape, and the bytes of its header and of the whole."""
    token = head[len(BINARY) :].partition(b" ")[0]
    if token not in LAYOUTS:
        raise ValueError("it is another type")
    layout, value_bytes, column_bytes = LAYOUTS[token]
    shape = struct.unpack_from(layout, head, len(BINARY) + len(token) + 1)
    if min(shape) < 0:
        raise ValueError("its size is negative")
    header_bytes = len(BINARY) + len(token) + 1 + struct.calcsize(layout)
    spare = 4 if token == b"CM" and shape == (0, 0) else 0  # Kaldi writes four bytes more for an empty one
    return token, shape, header_bytes, header_bytes + spare + value_bytes * math.prod(shape) + column_bytes * shape[-1]


def _read_text_array(file: BinaryIO) -> Array:
    """Read from [ to ]. A line break or ; ends a row, and without one the numbers are a vector."""
    while (opening := file.read(1)).isspace():
        pass
    if opening != b"[":
        raise ValueError("it is another type")
    lines = [b""]
    while b"]" not in lines[-1]:
        if not (line := file.readline(MAX_KEY)):
            raise ValueError("it is cut off")
        lines.append(line)
    body, _, rest = b"".join(lines).partition(b"]")
    file.seek(-len(rest), 1)
    pieces = body.replace(b";", b"\n").split(b"\n")
    array = np.array([row for piece in pieces if (row := piece.split())], np.float32)
    return array.ravel() if len(pieces) == 1 else array
