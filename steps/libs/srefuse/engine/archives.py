"""The artifact that is an ark with its scp. Users may replace either file."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.arrays import Array
from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact, DamagedError
from srefuse.errors import InputError
from srefuse.files import archive
from srefuse.files.atomic import write_text

DAMAGED_SLICES = 2  # one stretch may straddle two


@contextmanager
def shard_writer(ark: Path, compress: bool = False) -> Iterator[Callable[[str, Array], None]]:
    """Yield write(key, array). The entries' sizes go beside the shard, so that joining shards parses nothing."""
    sizes = []
    with ark.open("wb") as file:
        yield lambda key, array: sizes.append(f"{key} {archive.write_entry(file, key, array, compress)}\n")
    write_text(ark.with_suffix(".sizes"), "".join(sizes))


@dataclass(eq=False)
class Archive(Artifact):
    keys: Callable[[], Sequence[str]] = list  # what a replacement must hold

    def __post_init__(self) -> None:
        self.scp = self.path.with_suffix(".scp")
        self.check = lambda ark: self._check(ark, ((key, array) for key, _, array in archive.read_ark(ark)))
        self._offsets: dict[str, int] = {}

    @cached_property
    def digest(self) -> str:
        store = self.work.store
        if not self._has_users_scp():
            return store.digest(self.path)
        arks = sorted({entry.ark for entry in archive.read_scp(self.scp).values()})
        return digest_of([store.digest(self.scp), [store.digest(Path(ark)) for ark in arks]])

    def is_users(self) -> bool:
        result = super().is_users()
        is_astray = self.work.store.read(f"{self.name}.scp").get("ark") != str(self.path) or not self.scp.exists()
        if is_astray and self.path.exists() and not self._has_users_scp():  # the folder moved, or the scp is gone
            try:
                self._write_scp(archive.read_offsets(self.path))
            except InputError as error:
                self._set_aside(self.path, error)
                self.digest = "absent"
                return False
        return result

    def adopt(self, record: dict[str, Any]) -> None:
        if self._has_users_scp():
            entries = archive.read_scp(self.scp)
            self._check(self.scp, ((key, archive.read_entry(entry)) for key, entry in entries.items()))
            return
        try:
            offsets = archive.read_offsets(self.path)
        except InputError as error:
            raise DamagedError(str(error)) from error
        if len(offsets) < len(self.keys()) and list(offsets) == sorted(self.keys())[: len(offsets)]:
            raise DamagedError(f"{self.path} is cut off after {len(offsets)} entries")
        super().adopt(record)
        self._write_scp(offsets)

    def refuse_damage(self, size: int, changed: list[bool]) -> None:
        """A program writes a user's ark afresh. One that is ours but for a small stretch has been damaged."""
        if self.path.stat().st_size == size and sum(changed) <= DAMAGED_SLICES:
            raise DamagedError(
                f"{self.path} has changed in a small part only. (To use such a file, give it another name and "
                f"point {self.scp.name} at it.)"
            )

    def join(self, shards: Iterable[Path], cpu_seconds: float) -> None:
        """Write the ark, sorted by key, from the files of `shard_writer`."""
        pieces = {}
        for shard in shards:
            start = 0
            for line in shard.with_suffix(".sizes").read_text(encoding="utf-8").splitlines():
                key, length = line.split()
                pieces[key] = (shard, start, int(length))
                start += int(length)
        self._offsets = {}
        with self.writing(cpu_seconds) as temporary, temporary.open("wb") as file:
            for key in sorted(pieces):
                shard, start, size = pieces[key]
                self._offsets[key] = file.tell() + len(key.encode()) + 1
                with shard.open("rb", buffering=0) as source:
                    copied = file.write(os.pread(source.fileno(), size, start))
                if copied != size:  # as after a power cut
                    shutil.rmtree(shard.parent)
                    raise InputError(f"{shard} was cut off and has been removed. The same command resumes the run")

    def borrowed(self, source: Path) -> None:
        self._offsets = archive.read_offsets(source)

    def written(self) -> None:
        self._write_scp(self._offsets)

    def _write_scp(self, offsets: dict[str, int]) -> None:
        store, name = self.work.store, f"{self.name}.scp"
        store.write(name, {"state": "writing"})
        archive.write_scp(self.scp, self.path, offsets)
        store.write(name, {"ark": str(self.path), "digest": store.digest(self.scp)})

    def _has_users_scp(self) -> bool:
        """An scp that names other arks than ours. One that names only ours is an index, and is kept right."""
        store, name = self.work.store, f"{self.name}.scp"
        record = store.read(name)
        if not self.scp.exists() or record.get("digest") == store.digest(self.scp):
            return False
        try:
            arks = {Path(entry.ark).absolute() for entry in archive.read_scp(self.scp).values()}
            if self.path in arks and (absent := [ark for ark in arks - {self.path} if not ark.is_file()]):
                raise InputError(f"{self.scp} names {absent[0]}, which does not exist")
        except InputError as error:
            if re.search(rb"\.ark:\d+\[.*\]\s*$| \|\s*$", self.scp.read_bytes(), re.MULTILINE):
                raise  # a range or a pipe is no accident
            self._set_aside(self.scp, error)
            return False
        if arks <= {self.path} or record.get("state") == "writing":
            store.write(name, {"state": "writing"})
            return False
        return True

    def _check(self, path: Path, entries: Iterable[tuple[str, Array]]) -> None:
        missing, shapes = set(self.keys()), set()
        for key, array in entries:
            missing.discard(key)
            if not np.isfinite(array).all():
                fault = DamagedError if path == self.path else InputError
                raise fault(f"{path}: '{key}' holds a value that is not a finite number")
            shapes |= {(array.ndim, array.shape[-1])} if array.size else set()
            if len(shapes) > 1:
                raise InputError(f"{path}: '{key}' has another dimension than the entries before it")
        if missing:
            raise InputError(
                f"{path} lacks {len(missing)} utterances, such as '{min(missing)}'. "
                "Add them, or remove the file so that the recipe makes its own"
            )
