"""Files that the recipe makes, and the fingerprints that say whether they are up to date."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from srefuse.corpus.stamps import digest_of
from srefuse.engine.digests import code_digests, sliced_digests
from srefuse.engine.folder import Folder
from srefuse.engine.store import Store
from srefuse.errors import InputError
from srefuse.files.atomic import link_or_copy, replacing

FORMAT_VERSION = 1


class DamagedError(InputError):
    """A file that cannot be read. Unlike a readable one that does not fit, it is set aside and made again."""


@dataclass(eq=False)
class Artifact:
    """One file. Its fingerprint covers its settings, its inputs' content, its step's script and the library `code`.

    A file that the recipe did not write is the user's: if `check` accepts it, it is used and counts as up to date.
    """

    work: Folder
    path: Path
    stage: int
    step: str  # such as "steps/score.py"
    settings: Any = None
    code: Sequence[str] = ()  # such as "kinds.mfcc"
    inputs: Sequence["Artifact | Path"] = ()
    check: Callable[[Path], object] | None = None  # raises InputError, or DamagedError
    is_replaceable: bool = True  # if not, any other file in its place is a damaged one
    _verified: bool = field(default=False, init=False)
    _told: bool = field(default=False, init=False)

    @cached_property
    def name(self) -> str:
        return self.work.store.name_of(self.path)

    @property
    def cpu_seconds(self) -> float:
        return self.work.store.read(self.name).get("cpu_seconds", 0.0)

    @cached_property
    def digest(self) -> str:
        return self.work.store.digest(self.path)

    def fingerprint(self, digest: Callable[["Artifact"], str] = lambda artifact: artifact.digest) -> str:
        inputs = [digest(item) if isinstance(item, Artifact) else self.work.digest(item) for item in self.inputs]
        script = self.work.digest(self.work.recipe / self.step)
        return digest_of([FORMAT_VERSION, self.settings, script, code_digests(*self.code), inputs])

    def is_users(self) -> bool:
        """Whether a valid file that the recipe did not write stands here."""
        record = self.work.store.read(self.name)
        if record.get("state") == "writing" or self.digest in ("absent", record.get("digest")):
            return False
        if record.get("user's") != self.digest:
            try:
                self.adopt(record)
            except DamagedError as error:
                self._set_aside(self.path, error)
                self.digest = "absent"
                return False
            # The rest of the record stays, so that our own file is known again if the user's scp is removed.
            self.work.store.write(self.name, record | {"user's": self.digest})
            self._tell_of_users()
        return True

    def adopt(self, record: dict[str, Any]) -> None:
        """Raise unless the file, which is not the one of this record, can be the user's."""
        if not self.is_replaceable:
            raise DamagedError(f"{self.path} has changed since it was written")
        status = self.path.stat()
        size, modified, inode = record.get("file", (None, None, None))
        if (status.st_size, status.st_mtime_ns) == (size, modified):
            raise DamagedError(f"{self.path} has changed, although nothing wrote to it")
        if size and status.st_size <= size:
            now = sliced_digests(self.path, size)[1]
            self.refuse_damage(size, [new != old for new, old in zip(now, record["slices"], strict=True)])
        if self.check:
            self.check(self.path)
        if status.st_ino == inode and status.st_nlink > 1:
            raise InputError(
                f"{self.path} was overwritten, and with it the file in another work folder that it is linked to. "
                "In the folder that is meant, remove it and put yours there again. In the other, remove it"
            )

    def refuse_damage(self, size: int, changed: list[bool]) -> None:
        """`changed` says which slices of the `size` bytes that the recipe wrote are now different."""
        left = self.path.stat().st_size
        whole = left * len(changed) // size
        if left < size - 1 and not any(changed[:whole]) and (left == 0 or whole):
            with self.path.open("rb") as file:
                if os.pread(file.fileno(), 1, max(left - 1, 0)) != b"\n":
                    raise DamagedError(f"{self.path} is cut off")

    def is_current(self) -> bool:
        if not self._verified:
            self._verified = self.is_users() or (
                all(item.is_current() for item in self.inputs if isinstance(item, Artifact))
                and (self._matches(self.work.store) or self._borrow())
            )
        return self._verified

    def is_wanted(self) -> bool:
        """Whether the step that owns this artifact has to make it."""
        if not self.work.force and self.is_users():
            self._tell_of_users()  # on every run, as no setting reaches this file any more
        return self.work.force or not self.is_current()

    def require(self) -> None:
        if not self.is_current():
            self.require_inputs()
            state = "out of date" if self.path.exists() else "missing"
            raise InputError(f"{self.path} is {state}: run stage {self.stage} first (--stage {self.stage})")

    def require_inputs(self) -> None:
        for item in sorted((item for item in self.inputs if isinstance(item, Artifact)), key=lambda item: item.stage):
            item.require()

    def scratch(self) -> Path:
        """A folder for this artifact's shards, which a rerun with the same fingerprint finds again."""
        return self.work.store.scratch(self.name, self.fingerprint())

    @contextmanager
    def writing(self, cpu_seconds: float = 0.0) -> Iterator[Path]:
        """Yield a temporary path to write; it becomes the artifact if the block succeeds."""
        store = self.work.store
        with replacing(self.path) as temporary:
            yield temporary
            store.write(self.name, {"state": "writing"})  # or a kill just here would leave a file that seems the user's
        self.written()
        record = {"state": "made", "fingerprint": self.fingerprint(), "stage": self.stage, "cpu_seconds": cpu_seconds}
        record |= store.describe(self.path)
        store.write(self.name, record)
        self.digest = str(record["digest"])
        store.clear_scratch(self.name)
        self._verified = True

    def written(self) -> None:
        """Called once the file is in place."""

    def borrowed(self, source: Path) -> None:
        """Called while the file is being taken from another work folder."""

    def _matches(self, store: Store) -> bool:
        record = store.read(self.name)
        if record.get("state") != "made" or record.get("fingerprint") != self.fingerprint():
            return False
        digest = self.digest if store is self.work.store else store.digest(store.path / self.name)
        return record.get("digest") == digest

    def _borrow(self) -> bool:
        """Link to the same artifact in a folder that `reuse` names."""
        for store in self.work.lenders:
            if self._matches(store):
                self.borrowed(store.path / self.name)
                with self.writing(store.read(self.name)["cpu_seconds"]) as temporary:
                    link_or_copy(store.path / self.name, temporary)
                return True
        return False

    def _tell_of_users(self) -> None:
        if not self._told:
            print(f"  {self.name} is not the file that the recipe wrote: using it as yours (--force replaces it)")
        self._told = True

    def _set_aside(self, path: Path, error: InputError) -> None:
        """It may be the user's, so it is kept."""
        names = (path.with_name(f".{path.name}.damaged{number or ''}") for number in itertools.count())
        kept = path.rename(next(name for name in names if not name.exists()))
        print(f"  {error}\n  {path.name} is damaged and will be made again; the old file is kept as {kept.name}")


def damaged_unless(read: Callable[[Path], object]) -> Callable[[Path], None]:
    """A `check` that takes any file which `read` refuses for a damaged one."""

    def check(path: Path) -> None:
        try:
            read(path)
        except InputError as error:
            raise DamagedError(str(error)) from error

    return check
