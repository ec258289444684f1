"""A work folder's bookkeeping: records of what made each artifact, cached digests, and scratch space."""

import json
import shutil
from pathlib import Path
from typing import Any

from srefuse.files.atomic import write_text
from srefuse.recipe.digests import digest_of, file_digest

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
            return json.loads((self.records / f"{name}.json").read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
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
        name = f"digests/{self.name_of(path)}"
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        cached = self.read(name)
        if cached.get("stamp") != stamp:
            cached = {"stamp": stamp, "digest": file_digest(path)}
            self.write(name, cached)
        return cached["digest"]

    def scratch(self, name: str, key: str) -> Path:
        """Where unfinished work waits for a rerun. Work that was left under another key is of no more use."""
        for other in (self.path / ".scratch" / name).glob("*"):
            if other.name != key:
                shutil.rmtree(other, ignore_errors=True)
        return self.path / ".scratch" / name / key

    def clear_scratch(self, name: str) -> None:
        shutil.rmtree(self.path / ".scratch" / name, ignore_errors=True)
