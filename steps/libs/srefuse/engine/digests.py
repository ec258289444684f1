"""Content hashes of files, settings and code."""

from functools import cache
from pathlib import Path

import xxhash

from srefuse.sources import LIBRARY, is_in_library, module_file, source_digests

BLOCK = 1 << 16


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(BLOCK):
            digest.update(block)
    return digest.hexdigest()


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
    return "/".join(path.parts[len(LIBRARY.parts) if is_in_library(path) else -2 :])
