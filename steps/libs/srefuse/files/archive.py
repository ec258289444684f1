"""Kaldi ark/scp files of matrices and vectors.

Only kaldiio's plain matrix functions are called: its loaders would unpickle entries and run pipes.
"""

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
from srefuse.files import compressed
from srefuse.files.tables import clean_id, read_table, write_table

MAX_KEY = 4096
MAX_HEADER = 22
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
    with Path(entry.ark).open("rb") as file:
        file.seek(entry.offset)
        array = _read_array(file)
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
    array = np.ascontiguousarray(array, np.float32)
    if compress and _shrinks(array):
        file.write(compressed.encode(array))
    else:
        matio.write_array(file, array)
    return file.tell() - start


def as_compressed(array: Array) -> Array:
    """What `write_entry` with `compress` makes of an array."""
    return compressed.decode(compressed.encode(np.ascontiguousarray(array, np.float32))) if _shrinks(array) else array


def _shrinks(array: Array) -> bool:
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
    head = file.read(MAX_HEADER)
    file.seek(start)
    try:
        with np.errstate(all="ignore"):  # whoever uses the values refuses those that are not finite
            if not head.startswith(b"\0B"):
                return _read_text_array(file)
            end = start + _binary_size(head[2:]) + 2
            if end > os.fstat(file.fileno()).st_size:
                raise ValueError("it is cut off")
            if head.startswith(compressed.MARK) and not skip:
                return compressed.decode(file.read(end - start))
            array = np.zeros(0) if skip else matio.read_matrix_or_vector(file)
            file.seek(end)
            return array.astype(np.float32, copy=False)
    except (ValueError, AssertionError, struct.error) as error:
        raise InputError(f"{file.name}: no whole float matrix or vector at byte {start} ({error})") from error


def _binary_size(head: bytes) -> int:
    """The bytes of an array. This is checked before it is read, so that a damaged header cannot ask for gigabytes."""
    token = head.partition(b" ")[0]
    if token not in LAYOUTS:
        raise ValueError("it is another type")
    layout, value_bytes, column_bytes = LAYOUTS[token]
    shape = struct.unpack_from(layout, head, len(token) + 1)
    if min(shape) < 0:
        raise ValueError("its size is negative")
    if token == b"CM" and shape == (0, 0):  # Kaldi writes four bytes more for an empty one
        return len(token) + 1 + struct.calcsize(layout) + 4
    return len(token) + 1 + struct.calcsize(layout) + value_bytes * math.prod(shape) + column_bytes * shape[-1]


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
