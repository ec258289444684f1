"""A work folder as the engine sees it: its configuration, plan, records and jobs."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from srefuse.corpus.stamps import digest_of
from srefuse.engine.config import Config, read_toml
from srefuse.engine.digests import file_digest
from srefuse.engine.jobs import Jobs
from srefuse.engine.plan import Plan, make_plan
from srefuse.engine.store import Store
from srefuse.errors import InputError
from srefuse.sources import LIBRARY, find_recipe

A = TypeVar("A")


@cache
def _planning_code() -> list[str]:
    """The digests of the source files that decide a plan."""
    sources = [*(path for name in ("kinds", "backends", "fusion") for path in (LIBRARY / name).rglob("*.py"))]
    sources += [LIBRARY / "engine" / f"{name}.py" for name in ("plan", "config", "fusion_tables")]
    return [file_digest(path) for path in sorted(sources)]


class Folder:
    """A work folder. With `is_dry`, its artifacts are judged and nothing is written."""

    def __init__(
        self, path: Path, *, jobs: int = 1, launcher: str = "", force: bool = False, is_dry: bool = False
    ) -> None:
        self.path, self.force, self.is_dry = path.resolve(), force, is_dry
        self.recipe, self.tables_root = find_recipe(), self.path
        self.store = Store(self.path, is_read_only=is_dry)
        self.jobs = Jobs(self.path, jobs, launcher)
        self._digests: dict[Path, str] = {}
        self._artifacts: dict[Path, Any] = {}

    @cached_property
    def config(self) -> Config:
        if not (self.path / "config.toml").is_file():
            raise InputError(f"{self.path} is not a work folder: it has no config.toml. ./run.sh makes one")
        return read_toml(self.path / "config.toml")

    @cached_property
    def default_config(self) -> Config:
        return read_toml(self.recipe / "conf" / "default.toml")

    @cached_property
    def plan(self) -> Plan:
        key = digest_of([self.config, _planning_code()])
        if (cached := self.store.read("plan")).get("key") == key:
            return msgspec.convert(cached["nodes"], Plan)
        plan = make_plan(self.config, self.default_config)
        self.store.write("plan", {"key": key, "nodes": msgspec.to_builtins(plan)})
        return plan

    @cached_property
    def lenders(self) -> list[Store]:
        folders = [(self.path / folder).resolve() for folder in self.config["reuse"]]
        return [Store(folder, is_read_only=self.is_dry) for folder in folders if folder != self.path]

    def digest(self, path: Path) -> str:
        """The digest of a file that the running step does not change."""
        if path not in self._digests:
            self._digests[path] = self.store.digest(path)
        return self._digests[path]

    def once(self, path: Path, make: Callable[[Path], A]) -> A:
        """The one Artifact of a path, so that what is known of it is found out once."""
        if path not in self._artifacts:
            self._artifacts[path] = make(path)
        return self._artifacts[path]
