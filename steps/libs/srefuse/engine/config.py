"""The configuration: conf/default.toml, then presets, then single settings."""

import pickle
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from srefuse.errors import InputError, unknown

Config: TypeAlias = dict[str, Any]


class Stage(IntEnum):
    """The numbers of run.sh's stages."""

    DATA = 0
    FEATURES = 1
    PHONES = 2
    MODELS = 3
    VECTORS = 4
    GMM_SYSTEMS = 5
    VECTOR_SYSTEMS = 6
    PROJECTIONS = 7
    CLUSTERS = 8
    FUSION = 9
    REPORT = 10


# The sections whose tables are nodes. A back end's `family` can move its system to the stage before.
STAGE_OF_SECTION = {
    "features": Stage.FEATURES,
    "phones": Stage.PHONES,
    "models": Stage.MODELS,
    "vectors": Stage.VECTORS,
    "systems": Stage.VECTOR_SYSTEMS,
    "projections": Stage.PROJECTIONS,
    "clusters": Stage.CLUSTERS,
    "fusion": Stage.FUSION,
}
STAGE_OF_FAMILY = {"gmm": Stage.GMM_SYSTEMS, "vector": Stage.VECTOR_SYSTEMS}
LIST_OF_SECTION = {"systems": "subsystems", "fusion": "combiners"}


def read_toml(path: Path) -> Config:
    try:
        return pickle.loads(_parsed(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error


@lru_cache(8)  # every step of a run reads the same two files, and inherits this cache
def _parsed(text: str) -> bytes:
    """The tables as a pickle, from which each caller gets a copy of its own."""
    config = tomllib.loads(text)
    _refuse_nul(config, "")
    return pickle.dumps(config)


def _refuse_nul(value: Any, key: str) -> None:
    """TOML can spell a NUL, as \\u0000, but no path or command can hold one."""
    if isinstance(value, dict):
        for name, item in value.items():
            _refuse_nul([name, item], f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for item in value:
            _refuse_nul(item, key)
    elif isinstance(value, str) and "\0" in value:
        raise InputError(f"setting {key!r} holds a NUL character: remove it")


def find_preset(recipe: Path, name: str) -> Path:
    """A file, or a preset of the recipe named as `fast` or `conf/fast.toml`."""
    for path in (Path(name), recipe / name, recipe / "conf" / f"{name}.toml"):
        if path.is_file():
            return path
    raise unknown("configuration file", name, [f"conf/{path.name}" for path in (recipe / "conf").glob("*.toml")])


def parse_assignment(text: str) -> Config:
    """`a.b=value` as nested tables. The value is TOML, or else bare text."""
    key, equals, written = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes key=value, not '{text}'")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        value = {"true": True, "false": False}.get(written.strip().lower(), written.strip())
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    _refuse_nul(value, "")
    return value


def split_names(text: str) -> list[str]:
    return text.strip("[] ").replace(",", " ").split()


def load_config(recipe: Path, layers: Sequence[Config], systems: str = "", conditions: str = "") -> Config:
    """`systems` and `conditions` are comma-separated, as on the command line."""
    config = read_toml(recipe / "conf" / "default.toml")
    for layer in layers:
        apply_layer(config, layer)
    select(config, systems, conditions)
    return config


def apply_layer(config: Config, layer: Config) -> None:
    for key, value in layer.items():
        if key in STAGE_OF_SECTION or key == "defaults":  # their settings are checked against each kind, in plan.py
            _merge_nodes(config, key, value)
    _merge_plain(config, {k: v for k, v in layer.items() if k not in STAGE_OF_SECTION and k != "defaults"}, "")


def select(config: Config, systems: str, conditions: str) -> None:
    """Settle which subsystems, combiners and conditions the run has."""
    known = [*config["systems"], *config.get("fusion", {})]
    names = split_names(systems)
    for name in names + config["with"] + config["without"]:
        if name not in known:
            raise unknown("system", name, known)
    for section, key in LIST_OF_SECTION.items():
        tables = config.get(section, {})
        chosen = [name for name in names if name in tables] or config[key]
        chosen = [*chosen, *(name for name in config["with"] if name in tables)]
        config[key] = [name for name in dict.fromkeys(chosen) if name not in config["without"]]
        for name in config[key]:
            if name not in tables:
                raise unknown(f"name in {key}", name, tables)
    if not config["subsystems"]:
        raise InputError("the run has no subsystem left")
    if conditions:
        config["conditions"] = split_names(conditions)


def with_likeness(tables: Config, name: str, path: tuple[str, ...] = ()) -> Config:
    """like = "NAME" starts a table from another of its section."""
    table = dict(tables[name])
    if not (other := str(table.pop("like", ""))):
        return table
    if other not in tables or other in (*path, name):
        raise unknown(f"table for '{name}' to be like", other, tables.keys() - {*path, name})
    return with_likeness(tables, other, (*path, name)) | table


@contextmanager
def checking(table: str) -> Iterator[None]:
    """A fault in the block becomes an InputError that names the table."""
    try:
        yield
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"[{table}]: {str(error).replace('`$.', '`')}") from error


def _merge_nodes(config: Config, section: str, tables: Any) -> None:
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"'{section}' holds named tables: write {section}.NAME.SETTING")
    nodes = config.setdefault(section, {})
    for name, table in tables.items():
        if name not in nodes and section != "defaults" and not {"kind", "like", "method"} & table.keys():
            raise InputError(f"{unknown(f'name in [{section}]', name, nodes)} (A new table needs a kind.)")
        if name not in nodes and section in LIST_OF_SECTION:
            config[LIST_OF_SECTION[section]].append(name)
        old = nodes.get(name, {})
        is_another_kind = "kind" in table and table["kind"] != old.get("kind")
        nodes[name] = dict(table) if is_another_kind else old | table


def _merge_plain(table: Config, changes: Config, prefix: str) -> None:
    for key, value in changes.items():
        if key not in table:
            raise unknown("setting", prefix + key, [prefix + name for name in table])
        old = table[key]
        if old == {} and isinstance(value, dict):  # a table of the user's own names
            old.update(value)
        elif isinstance(old, dict) and isinstance(value, dict):
            _merge_plain(old, value, f"{prefix}{key}.")
        elif isinstance(old, list) and isinstance(value, str):
            table[key] = split_names(value)
        elif isinstance(value, list) and not prefix and not all(isinstance(item, str) for item in value):
            raise InputError(f"setting '{key}' takes names, not {value!r}")
        elif type(old) is type(value) or (isinstance(old, float) and type(value) is int):
            table[key] = list(value) if isinstance(value, list) else type(old)(value)
        else:
            raise InputError(f"setting '{prefix}{key}' takes a value like {old!r}, not {value!r}")
