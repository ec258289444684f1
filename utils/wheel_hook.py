"""Puts the recipe into the wheel as srefuse/recipe_files, where `srefuse run` and `srefuse init` find it."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class RecipeFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # the library then lies in the recipe itself
            return
        root = Path(self.root)
        for path in (path for pattern in self.config["recipe"] for path in root.glob(pattern)):
            build_data["force_include"][str(path)] = f"srefuse/recipe_files/{path.relative_to(root)}"
