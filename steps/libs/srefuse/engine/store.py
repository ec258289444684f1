"""A work folder's bookkeeping: records of what made each artifact, cached digests, and scratch space."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from srefuse.corpus.stamps import digest_of
from srefuse.engine.digests import file_digest
from srefuse.files.atomic import write_text

ABSENT = "absent"  # the digest of no file
SMALL_FILE = 1 << 16  # quicker to hash again than to look up


class Store:
    def __init__(self, path: Path, *, is_read_only: bool = False) -> None:
        self.path, self.is_read_only = path, is_read_only
        self.records = path / ".records"

    def name_of(self, path: Path) -> str:
        """The name of a file's record. It is relative to the work folder, so that the folder can move."""
        text, root = str(path), f"{self.path}/"
        return text.removeprefix(root) if text.startswith(root) else f"outside/{digest_of(text)}"

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.records / f"{name}.json").read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            return {"is_unreadable": True}

    def write(self, name: str, record: dict[str, Any]) -> None:
        if not self.is_read_only:
            write_text(self.records / f"{name}.json", json.dumps(record))

    def users_files(self) -> list[str]:
        """The names of the files that a run has accepted as the user's, and that it has not made itself since."""
        names = (str(path.relative_to(self.records).with_suffix("")) for path in self.records.rglob("*.json"))
        return sorted(name for name in names if "yours" in self.read(name))

    def digest(self, path: Path) -> str:
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        if status.st_size < SMALL_FILE:
            return file_digest(path)
        cached = self.read(f"digests/{self.name_of(path)}")
        if cached.get("stamp") == _stamp(status):
            return cached["digest"]
        digest = file_digest(path)
        self.remember(path, digest, status)
        return digest

    def remember(self, path: Path, digest: str, status: os.stat_result | None = None) -> None:
        """Keep a large file's digest until its size or a date changes."""
        if (status := status or path.stat()).st_size >= SMALL_FILE:
            with suppress(OSError):  # a folder that `reuse` names may be read-only
                self.write(f"digests/{self.name_of(path)}", {"stamp": _stamp(status), "digest": digest})

    def scratch(self, name: str, key: str) -> Path:
        """Where unfinished work waits for a rerun. Work that was left under another key is of no more use."""
        for other in (self.path / ".scratch" / name).glob("*"):
            if other.name != key:
                shutil.rmtree(other, ignore_errors=True)
        return self.path / ".scratch" / name / key

    def clear_scratch(self, name: str) -> None:
        if not self.is_read_only:
            shutil.rmtree(self.path / ".scratch" / name, ignore_errors=True)


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
