"""Content hashes of files, settings and code."""

import hashlib
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import xxhash

from srefuse.corpus.stamps import digest_of

LIBRARY = Path(__file__).resolve().parents[1]
# Parsing the modules in every step would slow a run that has nothing to do.
IMPORT = re.compile(r"^ *(?:from|import) (srefuse\b[\w.]*|\.[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
SLICES = 16
# What these do cannot change an artifact's content, so an import of them is not followed.
PLUMBING = ("engine.", "stages.", "errors", "options", "files.atomic", "files.problems")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def sliced_digests(path: Path, size: int) -> tuple[str, list[int]]:
    """The file's digest, and one for each of SLICES equal parts of its first `size` bytes, to show where it changed."""
    whole, slices = xxhash.xxh3_128(), []
    with path.open("rb") as file:
        for index in range(1, SLICES + 1):
            part = xxhash.xxh3_64()
            while block := file.read(min(size * index // SLICES - file.tell(), 1 << 20)):
                whole.update(block)
                part.update(block)
            slices.append(part.intdigest())
    return whole.hexdigest(), slices


@cache
def code_digest(*modules: str) -> str:
    """Of library modules, named as `kinds.mfcc`, and all that they import from the library."""
    digests: dict[str, str] = {}
    pending = [module.removeprefix("srefuse.") for module in modules]
    while pending:
        module = pending.pop()
        if module not in digests and (source := _source(module)):
            digests[module], imported = source
            pending += imported
    return digest_of(digests)


@cache
def _source(module: str) -> tuple[str, list[str]] | None:
    """Its text's digest, and the names that it imports, some of which are modules."""
    stem = LIBRARY / module.replace(".", "/")
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return None
    text, imported = path.read_text(encoding="utf-8"), []
    package = ".".join(["srefuse", *path.parent.relative_to(LIBRARY).parts])
    for written, members in IMPORT.findall(text):
        source = resolve_name(written, package)
        imported += [source, *(f"{source}.{member}" for member in re.findall(r"\w+", members) if member.islower())]
    names = [name.removeprefix("srefuse.") for name in imported]
    return digest_of(text), [name for name in names if not name.startswith(PLUMBING)]
