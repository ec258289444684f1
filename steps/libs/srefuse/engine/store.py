"""A work folder's bookkeeping: records of what made each artifact, cached digests, and scratch space."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from srefuse.corpus.stamps import digest_of
from srefuse.engine.digests import file_digest, sliced_digests
from srefuse.files.atomic import write_text

SMALL_FILE = 1 << 16  # quicker to hash again than to look up


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = path / ".records"

    def name_of(self, path: Path) -> str:
        """Relative to the work folder, so that the folder can move."""
        text, root = str(path), f"{self.path}/"
        return text.removeprefix(root) if text.startswith(root) else f"outside/{digest_of(text)}"

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.records / f"{name}.json").read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            return {"state": "writing"}  # a damaged record vouches for nothing, so its artifact is made again

    def write(self, name: str, record: dict[str, Any]) -> None:
        write_text(self.records / f"{name}.json", json.dumps(record))

    def digest(self, path: Path) -> str:
        try:
            status = path.stat()
        except FileNotFoundError:
            return "absent"
        if status.st_size < SMALL_FILE:
            return file_digest(path)
        cached = self.read(f"digests/{self.name_of(path)}")
        if cached.get("stamp") == _stamp(status):
            return cached["digest"]
        return self._remember(path, status, file_digest(path))

    def describe(self, path: Path) -> dict[str, Any]:
        """What an artifact's record keeps of its file, to tell damage from a replacement later."""
        status = path.stat()
        digest, slices = sliced_digests(path, status.st_size)
        self._remember(path, status, digest)
        return {"digest": digest, "slices": slices, "file": [status.st_size, status.st_mtime_ns, status.st_ino]}

    def scratch(self, name: str, key: str) -> Path:
        """Where unfinished work waits for a rerun. Work that was left under another key is of no more use."""
        for other in (self.path / ".scratch" / name).glob("*"):
            if other.name != key:
                shutil.rmtree(other, ignore_errors=True)
        return self.path / ".scratch" / name / key

    def clear_scratch(self, name: str) -> None:
        shutil.rmtree(self.path / ".scratch" / name, ignore_errors=True)

    def _remember(self, path: Path, status: os.stat_result, digest: str) -> str:
        if status.st_size >= SMALL_FILE:
            with suppress(OSError):  # a folder that `reuse` names may be read-only
                self.write(f"digests/{self.name_of(path)}", {"stamp": _stamp(status), "digest": digest})
        return digest


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
