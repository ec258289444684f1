"""Finding a corpus's files by name. Most corpora exist in several layouts, so no path below a root is assumed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nist.catalog import CATALOG
from nist.corpus import Side
from srefuse.errors import InputError
from srefuse.files.datadir import GENDERS

AUDIO = (".sph", ".flac", ".wav")  # the discs' own format first, then what people convert it to
TRANSCRIPT = re.compile(r"(?:((?:sw_|fe_03_)?[a-z0-9]+)(?:[._-].*)?\.(?:ctm|cmt)|(fe_03_\d{5})\.txt)(?:\.gz)?")


class Tree:
    """The files under a corpus's roots. A root is a folder, or a file such as a key."""

    def __init__(self, name: str, roots: Sequence[Path]) -> None:
        self.name = name
        self.title = CATALOG[name].title
        self.roots = list(roots)
        self.audio: dict[str, Path] = {}  # by name without extension, in lower case
        self.transcripts: dict[str, list[Path]] = defaultdict(list)
        self.tables: list[Path] = []
        self.searched: list[Path] = []  # every folder and file
        for path in _walk(self.roots, _names_of_others(name), self.searched):
            self.searched.append(path)
            stem, suffix = path.stem.lower(), path.suffix.lower()
            if suffix in AUDIO:
                if AUDIO.index(suffix) < AUDIO.index(self.audio.setdefault(stem, path).suffix.lower()):
                    self.audio[stem] = path
            elif match := TRANSCRIPT.fullmatch(path.name.lower()):
                self.transcripts[match[1] or match[2]].append(path)
            else:
                self.tables.append(path)

    def all(self, pattern: str) -> list[Path]:
        """The tables whose whole name matches, in any letter case, gzipped or not."""
        name = re.compile(rf"(?:{pattern})(\.gz)?", re.IGNORECASE)
        return [path for path in self.tables if name.fullmatch(path.name)]

    def newest(self, pattern: str) -> list[Path]:
        """The copies of one version of a table: one that is itself a root, else the highest."""
        paths = self.all(pattern)
        paths = [path for path in paths if path in self.roots] or paths
        latest = max(map(_version, paths), default=None)
        return [path for path in paths if _version(path) == latest]

    def locate(self, side: Side, file: str) -> Side:
        return replace(side, audio=self.audio[file], transcripts=(*self.transcripts.get(file, ()),))

    def where(self) -> str:
        return ", ".join(map(str, self.roots))


def folder_gender(path: Path) -> str:
    """m or f for a file in or just below a folder named male or female, else empty."""
    return next((GENDERS[name] for p in path.parents[:2] if (name := p.name.lower()) in ("male", "female")), "")


def _version(path: Path) -> list[str]:
    """A sort key that puts key_v9 before key_v11."""
    return [part.zfill(9) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower().split(".")[0])]


def _names_of_others(name: str) -> set[str]:
    """The folder names of the other corpora. A bundle holds several, and their lists have the same names."""
    return {word.lower() for other, entry in CATALOG.items() if other != name for word in (other, *entry.numbers)}


def _walk(roots: Sequence[Path], skipped: set[str], entered: list[Path]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for root in roots:
        if not root.exists():
            raise InputError(f"{root} does not exist")
        if not root.is_dir():
            yield root
            continue
        for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
            real = os.path.realpath(folder)
            if real in seen:  # links may form a loop
                folders.clear()
                continue
            seen.add(real)
            entered.append(Path(folder))
            folders[:] = sorted(f for f in folders if f[0] != "." and f.lower() not in skipped | {"lost+found"})
            yield from (Path(folder, file) for file in sorted(files) if file[0] != ".")
