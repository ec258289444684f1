"""Kaldi ark/scp files of matrices and vectors.

Only kaldiio's plain matrix functions are called: its loaders would unpickle entries and run pipes.
"""

import math
import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from kaldiio import matio

from srefuse.arrays import Array
from srefuse.errors import InputError
from srefuse.files import compressed
from srefuse.files.tables import read_table, write_table

MAX_KEY = 4096
MAX_HEADER = 22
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


def read_scp(scp: Path) -> dict[str, Entry]:
    """A relative ark path counts from the current folder, as in Kaldi, or else from the scp's."""
    table, entries = read_table(scp), {}
    for key, location in table.items():
        ark, _, offset = location.rpartition(":")
        if not offset.isdecimal() or len(offset) > 15:
            raise InputError(f"{table.where(key)}: expected 'key file.ark:offset'; pipes and ranges are not read")
        is_beside = not ark.startswith("/") and not Path(ark).exists()
        entries[key] = Entry(str(scp.parent / ark) if is_beside else ark, int(offset))
    return entries


def write_scp(scp: Path, ark: Path, offsets: Mapping[str, int]) -> None:
    write_table(scp, {key: f"{ark.absolute()}:{offset}" for key, offset in offsets.items()})


def read_entry(entry: Entry) -> Array:
    with Path(entry.ark).open("rb") as file:
        file.seek(entry.offset)
        return _read_array(file)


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
    if compress and array.ndim == 2 and len(array) > 8:  # as in Kaldi: a shorter one would not shrink
        file.write(compressed.encode(array))
    else:
        matio.write_array(file, array)
    return file.tell() - start


def _keys(file: BinaryIO) -> Iterator[tuple[str, int]]:
    """Yields with the file at an entry's array, which the caller then reads."""
    while (head := file.read(MAX_KEY)).strip():
        name, space, rest = head.lstrip().partition(b" ")
        key = name.decode(errors="surrogateescape")
        if not space or not key.isprintable():
            raise InputError(f"{file.name} is not a Kaldi archive at byte {file.tell() - len(head)}")
        yield key, file.seek(-len(rest), 1)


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
    """Checked before anything is read, so that a damaged header cannot ask for gigabytes."""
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
    blank, bracket, first = file.readline().partition(b"[")
    if blank.strip() or not bracket:
        raise ValueError("it is another type")
    lines = [first]
    while b"]" not in lines[-1]:
        if not (line := file.readline()):
            raise ValueError("it is cut off")
        lines.append(line)
    rows = [row for line in lines if (row := line.partition(b"]")[0].split())]
    array = np.array(rows, np.float32)
    return array.ravel() if len(lines) == 1 else array
