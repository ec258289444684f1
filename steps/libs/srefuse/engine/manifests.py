"""The artifact of a step that learns only as it works which files it reads and writes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from srefuse.corpus import stamps
from srefuse.engine.artifacts import Artifact
from srefuse.engine.store import ABSENT, Store


@dataclass(eq=False)
class Manifest(Artifact):
    """A JSON list of those files. It is up to date only while they are as they were.

    A corpus is too large to hash on every run, so the files that were read count by their sizes and dates.
    """

    is_replaceable: bool = False
    outputs: Callable[[], dict[str, str]] = dict  # gives {name: digest} of the files that the step has written

    @cached_property
    def content(self) -> dict[str, Any]:
        if self.digest == ABSENT or (self.is_foreign and self.work.force) or self.is_users():
            return {}
        return json.loads(self.path.read_bytes())

    def write(self, read: dict[str, str], **content: Any) -> None:
        """`read` holds each path's `file_state` from before it was read.

        A file under one of content["roots"] does not count while that whole folder is away, as on another machine.
        """
        content |= {"read": read, "outputs": self.outputs()}
        with self.writing() as temporary:
            temporary.write_text(json.dumps(content))
        self.content = content

    def is_made_in(self, store: Store) -> bool:
        return store is self.work.store and super().is_made_in(store) and not self._changed_file()

    def why(self) -> str:
        if self.digest == ABSENT or not super().is_made_in(self.work.store):
            return super().why()
        return f"{self._changed_file()} has changed"

    def _changed_file(self) -> str | None:
        away = tuple(f"{root}/" for root in self.content.get("roots", []) if not Path(root).exists())
        for path, state in reversed(self.content["read"].items()):  # the audio first, and its folders after
            if stamps.file_state(path) != state and not f"{path}/".startswith(away):
                return path
        before, now = self.content["outputs"], self.outputs()
        return next((name for name in before | now if before.get(name) != now.get(name)), None)
