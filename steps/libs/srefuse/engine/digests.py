"""Content hashes of files, settings and code."""

import hashlib
from functools import cache
from pathlib import Path

import xxhash

from srefuse.sources import LIBRARY, is_in_library, module_file, source_digests


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@cache
def code_digests(*code: str | Path) -> dict[str, str]:
    """{file: digest} of library modules, named as `kinds.mfcc`, or of scripts, with all that they import."""
    modules = [f"srefuse.{item.removeprefix('srefuse.')}" for item in code if isinstance(item, str)]
    files = [*map(module_file, modules), *(item for item in code if isinstance(item, Path))]
    if None in files:
        raise LookupError(f"one of {code} is not a module of the library")
    return {source_name(path): digest for path, digest in source_digests(*files).items()}


def source_name(path: Path) -> str:
    """A source file as messages name it: `kinds/mfcc.py` in the library, or `local/protocol.py`."""
    return str(path.relative_to(LIBRARY) if is_in_library(path) else path.relative_to(path.parents[1]))
