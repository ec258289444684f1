"""Files that the recipe makes, and the fingerprints that say whether they are up to date."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from srefuse.corpus.stamps import digest_of
from srefuse.engine.digests import code_digests, file_digest
from srefuse.engine.folder import Folder
from srefuse.engine.reasons import Causes, differences, flattened
from srefuse.engine.store import ABSENT, Store
from srefuse.errors import InputError
from srefuse.files.atomic import replacing

FORMAT_VERSION = 1


@dataclass(eq=False)
class Artifact:
    """One file. Its fingerprint covers its settings, its inputs' content, its step's script and the library `code`.

    A file that the recipe did not write is the user's. It counts as up to date if `check` accepts it and nothing that
    it rests on has changed since it was put there. Otherwise it is an error, and only --force moves it away.
    """

    work: Folder
    path: Path
    stage: int
    step: str  # such as "steps/score.py"
    settings: Any = None
    code: Sequence[str | Path] = ()  # modules such as "kinds.mfcc", the one that holds the method first; or scripts
    inputs: Sequence["Artifact | Path"] = ()
    check: Callable[[Path], object] | None = None  # raises InputError
    is_replaceable: bool = True  # whether a file of the user's may stand in for it
    _is_verified: bool = field(default=False, init=False)
    _is_adopted: bool = field(default=False, init=False)
    _is_announced: bool = field(default=False, init=False)

    @cached_property
    def name(self) -> str:
        return self.work.store.name_of(self.path)

    @cached_property
    def record(self) -> dict[str, Any]:
        """What the recipe last wrote here and from what, and under "yours" the user's file that it last accepted."""
        return self.work.store.read(self.name)

    @property
    def cpu_seconds(self) -> float:
        return self.record.get("cpu_seconds", 0.0)

    @cached_property
    def digest(self) -> str:
        return self.work.store.digest(self.path)

    @property
    def input_artifacts(self) -> list["Artifact"]:
        return [item for item in self.inputs if isinstance(item, Artifact)]

    # Is it up to date?

    def fingerprint(self, digest: Callable[["Artifact"], str] = lambda artifact: artifact.digest) -> str:
        inputs = [digest(item) if isinstance(item, Artifact) else self.work.digest(item) for item in self.inputs]
        return digest_of([FORMAT_VERSION, self.settings, self._code_digests(), inputs])

    def is_current(self) -> bool:
        if not self._is_verified:
            if self.is_users():
                self._is_verified = True
            elif all(item.is_current() for item in self.input_artifacts):
                self._is_verified = self.is_made_in(self.work.store) or self._borrow()
                kept = {key: value for key, value in self.record.items() if key not in ("yours", "replaces")}
                if self._is_verified and self.record != kept | {"origin": self.origin}:
                    self._save(kept | {"origin": self.origin})
        return self._is_verified

    def is_wanted(self) -> bool:
        """Whether the step that owns this artifact has to make it."""
        if not self.work.force and self.is_users():
            self.announce()  # on every run, so that nobody takes it for the recipe's
        if self.work.force or not self.is_current():
            return True
        self.work.store.clear_scratch(self.name)  # of a run that was killed just as the file appeared
        return False

    def require(self) -> None:
        if not self.is_current():
            self.require_inputs()
            state = "missing" if self.digest == ABSENT else f"out of date ({self.why()})"
            raise InputError(f"{self.path} is {state}: run stage {self.stage} first (--stage {self.stage})")

    def require_inputs(self) -> None:
        for item in sorted(self.input_artifacts, key=lambda item: item.stage):
            item.require()

    def why(self) -> str:
        """What makes an artifact that is not current out of date, in a few words."""
        if self.digest == ABSENT:
            return "not made yet"
        pending = [item.name for item in self.input_artifacts if not item.is_current()]
        return differences(self.record.get("causes"), self._causes(), pending)

    def is_made_in(self, store: Store) -> bool:
        """Whether this work folder, or one that `reuse` names, holds what the recipe would write now."""
        if store is self.work.store:
            record, digest = self.record, self.digest
        else:
            record, digest = store.read(self.name), store.digest(self.file_in(store))
        return record.get("digest") == digest and record.get("fingerprint") == self.fingerprint()

    def file_in(self, store: Store) -> Path:
        return store.path / self.name

    def _code_digests(self) -> dict[str, str]:
        return {self.step: self.work.digest(self.work.recipe / self.step)} | code_digests(*self.code)

    def _causes(self) -> Causes:
        inputs = {
            item.name if isinstance(item, Artifact) else str(item).removeprefix(f"{self.work.tables_root}/"): (
                item.digest if isinstance(item, Artifact) else self.work.digest(item)
            )
            for item in self.inputs
        }
        return {"settings": flattened(self.settings), "code": self._code_digests(), "inputs": inputs}

    # Is it the user's?

    @property
    def is_foreign(self) -> bool:
        """Whether a file that the recipe did not write stands here."""
        ours = (ABSENT, self.record.get("digest"), self.record.get("replaces"))
        return self.digest not in ours and self.record.get("state") != "writing"  # 0.2.0 marked a killed write so

    def is_users(self) -> bool:
        """Whether the user's file stands here. It is an error if that file cannot be used."""
        if self.is_foreign and not self._is_adopted:
            self._adopt()
            self._is_adopted = True
        return self.is_foreign

    @cached_property
    def origin(self) -> str:
        """A fingerprint that reaches back to the corpus's tables, and so is known before anything is made."""
        return self.fingerprint(lambda artifact: artifact.origin)

    @cached_property
    def ancestors(self) -> set["Artifact"]:
        """Every artifact that this one rests on."""
        return {older for item in self.input_artifacts for older in (item, *item.ancestors)}

    def files(self) -> list[Path]:
        """The files that stand here, the first being the one to touch or remove."""
        return [self.path]

    def validate(self) -> None:
        if self.check:
            self.check(self.path)

    def announce(self) -> None:
        if not self._is_announced and not self.work.is_dry:
            print(f"  {self.name} is not the file that the recipe wrote: using it as yours")
        self._is_announced = True

    def last_change(self, has_history: bool) -> int:
        """When a table or, if the artifact has a history to compare with, a setting last changed, in nanoseconds."""
        paths = {item for each in (self, *self.ancestors) for item in each.inputs if isinstance(item, Path)}
        if has_history:
            paths.add(self.work.path / "config.toml")
        return max((_changed_at(path) for path in paths if path.exists()), default=0)

    def _adopt(self) -> None:
        shown, known = self.files()[0], self.record.get("yours", {})
        way_back = f"To get the recipe's own, remove {shown} or run stage {self.stage} with --force"
        if self.record.get("is_unreadable"):
            raise InputError(f"the record of {shown} is damaged, so the file may or may not be yours. {way_back}")
        if not self.is_replaceable:
            raise InputError(f"{shown} is not the file that the recipe wrote, and no other can stand in. {way_back}")
        seen = {
            "digest": self.digest,
            "modified": [path.stat().st_mtime_ns for path in self.files()],
            "origin": self.origin,
            "rests_on": sorted(item.digest for item in self.ancestors if item.is_foreign),
        }
        if any(known.get(key) != seen[key] for key in ("digest", "origin", "rests_on")):
            is_untouched = all(known.get(key) == seen[key] for key in ("digest", "modified"))
            if is_untouched or self._is_older_than_a_change(known):
                raise InputError(
                    f"{shown} is your own file, and the data, settings or code behind it have changed since it was "
                    f"put there, which cannot reach it. If it is still right, touch it or write it anew. {way_back}"
                )
            try:
                self.validate()
            except InputError as error:
                raise InputError(f"{error}\nIt is not the file that the recipe wrote. {way_back}") from error
            self.announce()
        if known != seen:  # the rest of the record stays, so that our own file is known again if it comes back
            self._save(self.record | {"yours": seen})

    def _is_older_than_a_change(self, known: dict[str, Any]) -> bool:
        """Whether something behind a newly seen file changed after it was put there. Only the dates can tell."""
        earlier = {record["origin"] for record in (known, self.record) if "origin" in record}
        return self.origin not in earlier and self.last_change(bool(earlier)) > max(map(_changed_at, self.files()))

    def clear_way(self) -> None:
        """Under --force, move the user's file aside. Otherwise such a file is an error, as it is never replaced."""
        if not self.is_foreign:
            return
        if not self.work.force:
            self.is_users()
            raise InputError(f"{self.files()[0]} is your own file: move it away, or give --force")
        path = self.files()[0]
        names = (path.with_name(f".{path.name}.yours{number or ''}") for number in itertools.count())
        kept = path.rename(next(name for name in names if not name.exists()))
        print(f"  --force: your {self.work.store.name_of(path)} is kept as {kept.name}")
        del self.digest
        self._is_verified = self._is_adopted = False
        self.clear_way()  # an ark of the user's may stand behind their scp

    # Making it

    def scratch(self) -> Path:
        """A folder for this artifact's shards, which a rerun with the same fingerprint finds again."""
        return self.work.store.scratch(self.name, self.fingerprint())

    @contextmanager
    def writing(self, cpu_seconds: float = 0.0) -> Iterator[Path]:
        """Yield a temporary path to write; it becomes the artifact if the block succeeds."""
        with replacing(self.path) as temporary:
            yield temporary
            self.__dict__.pop("digest", None)  # the user may have put a file here during the work
            self.clear_way()
            record = self.new_record(file_digest(temporary), cpu_seconds)
            # Until the rename both files are ours, so that a kill makes neither look like the user's.
            self._save(record | ({} if self.digest in (ABSENT, record["digest"]) else {"replaces": self.digest}))
        self.work.store.remember(self.path, record["digest"])
        self.finish(record)

    def new_record(self, digest: str, cpu_seconds: float) -> dict[str, Any]:
        record = {"digest": digest, "fingerprint": self.fingerprint(), "origin": self.origin, "causes": self._causes()}
        return record | {"cpu_seconds": cpu_seconds}

    def finish(self, record: dict[str, Any]) -> None:
        """Called once the file is in place."""
        if self.record != record:
            self._save(record)
        self.digest, self._is_verified = record["digest"], True
        self.work.store.clear_scratch(self.name)

    def remove(self) -> None:
        """Delete the recipe's file, which no run needs any more. A file of the user's stays."""
        if not self.is_foreign and self.digest != ABSENT:
            self.path.unlink()
            self.digest, self._is_verified = ABSENT, False

    def take(self, source: Path, record: dict[str, Any]) -> None:
        """Copy the file of another work folder. A hard link would let a write to one change both."""
        with self.writing(record["cpu_seconds"]) as temporary:
            shutil.copyfile(source, temporary)

    def _borrow(self) -> bool:
        for store in self.work.lenders:
            if self.is_made_in(store):
                if self.work.is_dry:
                    self.record = store.read(self.name)
                    self.digest = self.record["digest"]
                else:
                    self.take(self.file_in(store), store.read(self.name))
                return True
        return False

    def _save(self, record: dict[str, Any]) -> None:
        self.record = record
        self.work.store.write(self.name, record)


def _changed_at(path: Path) -> int:
    """The inode's time, which a copy or a move that keeps a file's date cannot set back."""
    return max(path.stat().st_ctime_ns, path.lstat().st_ctime_ns)
