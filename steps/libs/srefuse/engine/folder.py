"""A work folder as the engine sees it: its configuration, plan, records and jobs."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from srefuse.corpus.stamps import digest_of
from srefuse.engine.config import Config, read_toml
from srefuse.engine.jobs import Jobs
from srefuse.engine.plan import Plan, make_plan
from srefuse.engine.store import Store
from srefuse.errors import InputError
from srefuse.sources import LIBRARY

A = TypeVar("A")


def find_recipe() -> Path:
    """The folder of run.sh: the checkout that holds this library, or the copy inside an installed package."""
    packaged = LIBRARY / "recipe_files"
    return packaged if packaged.is_dir() else LIBRARY.parents[2]


class Folder:
    def __init__(self, path: Path, *, jobs: int = 1, launcher: str = "", force: bool = False) -> None:
        self.path, self.force = path.resolve(), force
        self.recipe = find_recipe()
        self.store = Store(self.path)
        self.jobs = Jobs(self.path, jobs, launcher)
        self._digests: dict[Path, str] = {}
        self._artifacts: dict[Path, Any] = {}

    @cached_property
    def config(self) -> Config:
        if not (self.path / "config.toml").is_file():
            raise InputError(f"{self.path} is not a work folder: it has no config.toml. ./run.sh makes one")
        return read_toml(self.path / "config.toml")

    @cached_property
    def plan(self) -> Plan:
        sources = sorted(path for folder in ("kinds", "backends") for path in (LIBRARY / folder).glob("*.py"))
        key = digest_of([self.config, [self.digest(path) for path in [*sources, LIBRARY / "engine" / "plan.py"]]])
        if (cached := self.store.read("plan")).get("key") == key:
            return msgspec.convert(cached["nodes"], Plan)
        plan = make_plan(self.config, read_toml(self.recipe / "conf" / "default.toml"))
        self.store.write("plan", {"key": key, "nodes": msgspec.to_builtins(plan)})
        return plan

    @cached_property
    def lenders(self) -> list[Store]:
        return [Store((self.path / folder).resolve()) for folder in self.config["reuse"]]

    def digest(self, path: Path) -> str:
        """Of an input that the running step does not change."""
        if path not in self._digests:
            self._digests[path] = self.store.digest(path)
        return self._digests[path]

    def once(self, path: Path, make: Callable[[Path], A]) -> A:
        """The one Artifact of a path, so that what is known of it is found out once."""
        if path not in self._artifacts:
            self._artifacts[path] = make(path)
        return self._artifacts[path]
