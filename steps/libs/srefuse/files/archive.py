"""Kaldi ark/scp files of matrices and vectors.

Only kaldiio's plain matrix functions are called: its loaders would unpickle entries and run pipes.
"""

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from kaldiio import matio

from srefuse.arrays import Array
from srefuse.errors import InputError
from srefuse.files.tables import read_table, write_table

MAX_KEY = 4096
SPEECH_FEATURE_COMPRESSION = 2  # Kaldi's one byte a value, with a range for each column


class Entry(NamedTuple):
    ark: str
    offset: int


def read_scp(scp: Path) -> dict[str, Entry]:
    """A relative ark path counts from the current folder, as in Kaldi, or else from the scp's."""
    table, entries = read_table(scp), {}
    for key, location in table.items():
        ark, _, offset = location.rpartition(":")
        if not offset.isdecimal():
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
        while (head := file.read(MAX_KEY)).strip():
            key, space, rest = head.lstrip().partition(b" ")
            if not space or not key.decode(errors="replace").isprintable():
                raise InputError(f"{ark} is not a Kaldi archive at byte {file.tell() - len(head)}")
            offset = file.seek(-len(rest), 1)
            yield key.decode(errors="replace"), offset, _read_array(file)


def write_entry(file: BinaryIO, key: str, array: Array, compress: bool = False) -> int:
    """Append one entry, and return its size in bytes."""
    start = file.tell()
    file.write(f"{key} ".encode())
    if array.size == 0:  # Kaldi's only empty matrix is 0 x 0
        array = np.zeros((0,) * array.ndim)
    method = SPEECH_FEATURE_COMPRESSION if compress and array.ndim == 2 and len(array) > 8 else None
    matio.write_array(file, np.ascontiguousarray(array, np.float32), compression_method=method)
    return file.tell() - start


def _read_array(file: BinaryIO) -> Array:
    start = file.tell()
    is_binary = file.read(2) == b"\0B"
    file.seek(start)
    try:
        if not is_binary:
            return _read_text_array(file)
        array, size = matio.read_matrix_or_vector(file, return_size=True)
        if array.ndim == 1 and file.tell() - start != size:
            raise ValueError("it is cut off")
        return array.astype(np.float32, copy=False)
    except (ValueError, AssertionError, OverflowError, MemoryError, struct.error) as error:
        raise InputError(f"{file.name}: no whole float matrix or vector at byte {start} ({error})") from error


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
