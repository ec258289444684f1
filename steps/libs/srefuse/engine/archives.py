"""The artifact that is an ark with its scp. Users may replace either file."""

import os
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
from srefuse.engine.artifacts import Artifact
from srefuse.engine.store import ABSENT, Store
from srefuse.errors import InputError
from srefuse.files import archive
from srefuse.files.atomic import link_or_copy, replacing, write_text

MAX_COPIED_BYTES = 16 << 20  # of an ark that `reuse` takes from another work folder


@contextmanager
def shard_writer(ark: Path, compress: bool = False) -> Iterator[Callable[[str, Array], None]]:
    """Yield write(key, array). The entries' sizes go beside the shard, so that joining shards parses nothing."""
    sizes = []
    with ark.open("wb") as file:
        yield lambda key, array: sizes.append(f"{key} {archive.write_entry(file, key, array, compress)}\n")
    write_text(ark.with_suffix(".sizes"), "".join(sizes))


@dataclass(eq=False)
class Archive(Artifact):
    """An scp that is not simply the index of the ark beside it is the user's, and then stands for the whole."""

    keys: Callable[[], Sequence[str]] = list  # what a replacement must hold
    is_by_frame: bool = False  # then a vector has a value a frame, and any length

    def __post_init__(self) -> None:
        self.scp = self.path.with_suffix(".scp")
        self._offsets: dict[str, int] = {}

    @cached_property
    def digest(self) -> str:
        store = self.work.store
        if self._has_users_scp():
            return digest_of([store.digest(path) for path in self.files()])
        digest = store.digest(self.ark)
        return digest if self.ark == self.path or digest == self.record.get("digest") else ABSENT

    @property
    def ark(self) -> Path:
        return self.file_in(self.work.store)

    def file_in(self, store: Store) -> Path:
        """The ark or, where there is none, the hidden link to a large one that another work folder has lent."""
        ark = store.path / self.name
        return ark if ark.exists() or not _link_for(ark).exists() else _link_for(ark)

    def files(self) -> list[Path]:
        if not self._has_users_scp():
            return [self.path]
        try:
            arks = {Path(entry.ark).absolute() for entry in archive.read_scp(self.scp).values()}
        except InputError:  # `validate` reports it
            arks = set()
        return [self.scp, *sorted(filter(Path.is_file, arks))]

    def is_users(self) -> bool:
        result = super().is_users()
        is_indexed = self.digest == ABSENT or self.work.store.read(f"{self.name}.scp") == self._index_record()
        if not (is_indexed or self.work.is_dry or self._has_users_scp()):  # the folder moved, or the ark is new
            self._write_scp(archive.read_offsets(self.ark))
        return result

    def validate(self) -> None:
        path, missing, shapes = self.files()[0], set(self.keys()), set()
        for key, array in self._entries():
            missing.discard(key)
            if not np.isfinite(array).all():
                raise InputError(f"{path}: '{key}' holds a value that is not a finite number")
            if array.size:
                shapes.add(self.shape_of(array))
            if len(shapes) > 1:
                raise InputError(f"{path}: '{key}' has another dimension than the entries before it")
        if missing:
            raise InputError(f"{path} lacks {len(missing)} utterances, such as '{min(missing)}'")

    def shape_of(self, array: Array) -> tuple[int, int]:
        """What all entries with evidence share: their number of axes, and their dimension."""
        return array.ndim, 1 if self.is_by_frame and array.ndim == 1 else array.shape[-1]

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

    def take(self, source: Path, record: dict[str, Any]) -> None:
        """A large ark is not copied. It is linked under a hidden name, where no user's file is written over it.

        If the lender's is overwritten, the link no longer matches its record, and counts as absent.
        """
        self._offsets = archive.read_offsets(source)
        if source.stat().st_size <= MAX_COPIED_BYTES:
            super().take(source, record)
            return
        self.path.unlink(missing_ok=True)
        with replacing(_link_for(self.path)) as temporary:
            link_or_copy(source, temporary)
        self.finish(self.new_record(record["digest"], record["cpu_seconds"]))

    def finish(self, record: dict[str, Any]) -> None:
        super().finish(record)
        if self.path.exists():
            _link_for(self.path).unlink(missing_ok=True)
        self._write_scp(self._offsets)

    def remove(self) -> None:
        if not self.is_foreign:
            for path in self.scp, self.path, _link_for(self.path):
                path.unlink(missing_ok=True)
            self.digest, self._is_verified = ABSENT, False

    def _entries(self) -> Iterator[tuple[str, Array]]:
        if not self._has_users_scp():
            yield from ((key, array) for key, _, array in archive.read_ark(self.path))
            return
        for key, entry in archive.read_scp(self.scp).items():
            if not Path(entry.ark).is_file():
                raise InputError(f"{self.scp} names {entry.ark}, which does not exist")
            yield key, archive.read_entry(entry)

    def _write_scp(self, offsets: dict[str, int]) -> None:
        archive.write_scp(self.scp, self.ark, offsets)
        self.work.store.write(f"{self.name}.scp", self._index_record())

    def _index_record(self) -> dict[str, str]:
        return {"ark": str(self.ark), "of": self.digest, "digest": self.work.store.digest(self.scp)}

    def _has_users_scp(self) -> bool:
        store = self.work.store
        if store.digest(self.scp) in (ABSENT, store.read(f"{self.name}.scp").get("digest")):
            return False
        # Kaldi writes an index beside the user's ark, and a killed run may have left ours unrecorded.
        try:
            entries = archive.read_scp(self.scp)
            if {Path(entry.ark).resolve() for entry in entries.values()} != {self.ark.resolve()}:
                return True
            if any(entry.ranges for entry in entries.values()):
                return True
            offsets = {key: entry.offset for key, entry in entries.items()}
            return self.ark.exists() and offsets != archive.read_offsets(self.ark)
        except InputError:
            return True


def _link_for(ark: Path) -> Path:
    return ark.with_name(f".{ark.name}.lent")
