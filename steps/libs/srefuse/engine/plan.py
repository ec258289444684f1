"""The nodes that a configuration needs, checked and in dependency order.

Making a plan imports every kind that it uses. The result is plain data, so steps with nothing to do import none.
"""

import importlib
import pkgutil
import re
import typing
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from srefuse.arrays import Array, Model
from srefuse.engine.config import STAGE_OF_FAMILY, STAGE_OF_SECTION, Config, Stage, checking, with_likeness
from srefuse.engine.fusion_tables import fusion_table, fusion_tables
from srefuse.errors import InputError, unknown
from srefuse.files.archive import as_compressed
from srefuse.kinds.base import Kind, ModelOf, Models, Side, Stream, TrainingStream, UserPath

SOURCES = {"audio": Stage.DATA, "words": Stage.PHONES}  # streams that are always there, and their stages
ENGINE_SETTINGS = {"train_on": "", "augmented": False}  # every node has these
SAFE_NAME = re.compile(r"\w[\w.+-]*")


class Node(msgspec.Struct, frozen=True):
    name: str
    section: str
    stage: int
    kind: str  # such as "mfcc": a module of kinds/, or of backends/ for a system
    settings: dict[str, Any]
    train_on: str
    augmented: bool
    streams: list[str]
    training_streams: list[str]
    models: list[str]
    trains: bool
    extracts: bool
    user_paths: list[str] = []
    extra: str = ""  # of pyproject.toml, which the kind needs installed
    is_compressed: bool = False  # whether its stream, or a system's enrolled models, are stored rounded
    is_derived: bool = False  # whether its stream is not stored, but computed by each reader

    @property
    def module(self) -> str:
        return f"{package_of(self.section)}.{self.kind}"

    def build(self) -> Any:
        """The node's Kind or Backend."""
        return msgspec.convert(self.settings, settings_class(package_of(self.section), self.kind))

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        """The kind's extractor, giving exactly what the recipe would store and read back."""
        extract = self.build().extractor(model, models)
        return (lambda side: as_compressed(extract(side))) if self.is_compressed else extract


Plan = dict[str, Node]


def package_of(section: str) -> str:
    return "srefuse.backends" if section == "systems" else "srefuse.kinds"


def settings_class(package: str, kind: str) -> Any:
    """The one Kind subclass that the module defines. Only modules of srefuse's own packages can be named."""
    modules = [module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)]
    known = [name for name in modules if name != "base" and not name.startswith("_")]
    if kind in known:
        module = importlib.import_module(f"{package}.{kind}")
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, Kind) and value.__module__ == module.__name__:
                return value
    raise unknown("kind", kind, set(known) - {kind})


def make_plan(config: Config, default: Config) -> Plan:
    """Tables that differ from the `default` configuration's are checked even if the run does not use them."""
    sections: dict[str, str] = {}
    for section in STAGE_OF_SECTION:
        for name in config.get(section, {}):
            if name in sections or name in SOURCES or not SAFE_NAME.fullmatch(name):
                raise InputError(f"[{section}.{name}]: the name is taken, or is not made of letters, digits and _")
            sections[name] = section
    _check_changed_tables(config, default, sections)
    for name in config["fusion"]:
        fusion_table(config, name)

    plan: Plan = {}

    def visit(name: str, path: tuple[str, ...]) -> Node:
        if name in path:
            raise InputError(f"these tables depend on each other in a circle: {' -> '.join((*path, name))}")
        if name not in sections:
            raise unknown(f"name (used by {path[-1]})" if path else "name", name, sections)
        if name not in plan:
            node = _node(config, sections[name], name)
            for other in [*node.streams, *node.training_streams]:
                if other not in SOURCES and not visit(other, (*path, name)).extracts:
                    raise InputError(f"[{node.section}.{name}] needs a stream, which '{other}' does not give")
            for other in node.models:
                if not visit(other, (*path, name)).trains:
                    raise InputError(f"[{node.section}.{name}] needs a model, which '{other}' does not train")
            for other in [*node.streams, *node.training_streams, *node.models]:
                if (SOURCES[other] if other in SOURCES else plan[other].stage) > node.stage:
                    raise InputError(f"[{node.section}.{name}] uses '{other}', which belongs to a later stage")
            plan[name] = node
        return plan[name]

    for name in config["subsystems"]:
        visit(name, ())
    if not any("words" in node.streams + node.training_streams for node in plan.values()):
        config = _without_words(config)
    for name in side_information(config):
        if not visit(name, ()).extracts:
            raise InputError(f"side_information and the combiners need streams, and '{name}' does not give one")
    return plan


def side_information(config: Config) -> list[str]:
    """The streams that the combiners and the report read on the scored sets."""
    named = [name for table in fusion_tables(config).values() for name in table.streams]
    return list(dict.fromkeys([*config["side_information"], *named]))


def _without_words(config: Config) -> Config:
    """The configuration with stand-ins for the projections' vectors, so that the clusters need no recogniser."""
    stand_ins = config["without_words"]
    projections = {
        name: table | {"vectors": stand_ins[table["vectors"]]} if table.get("vectors") in stand_ins else table
        for name, table in config["projections"].items()
    }
    return config | {"projections": projections}


def _check_changed_tables(config: Config, default: Config, sections: dict[str, str]) -> None:
    for name, section in sections.items():
        if section != "fusion" and config[section][name] != default.get(section, {}).get(name):
            _node(config, section, name)
    used = {table.get("kind") for section in STAGE_OF_SECTION for table in config.get(section, {}).values()}
    for kind, table in config["defaults"].items():
        if kind not in default["defaults"] and kind not in used:
            raise unknown("kind in [defaults]", kind, default["defaults"])
        known = default["defaults"].get(kind, table)
        for key in table.keys() - known.keys() - ENGINE_SETTINGS.keys():
            raise unknown(f"setting in [defaults.{kind}]", key, known)


def _kind(config: Config, section: str, name: str) -> tuple[Any, str, bool]:
    """A table's Kind, and its ENGINE_SETTINGS."""
    if name not in config[section]:
        raise unknown(f"table of [{section}]", name, config[section])
    table = with_likeness(config[section], name)
    kind = str(table.pop("kind", ""))
    with checking(f"{section}.{name}"):
        cls = settings_class(package_of(section), kind)
        if cls.train is Kind.train and (idle := [key for key in ENGINE_SETTINGS if table.get(key)]):
            raise InputError(f"the kind '{kind}' trains nothing, so {idle[0]} would have no effect")
        table = ENGINE_SETTINGS | _defaults(config, cls) | table
        for key in table.keys() - {*cls.__struct_fields__, *ENGINE_SETTINGS}:
            raise unknown("setting", key, [*cls.__struct_fields__, *ENGINE_SETTINGS])
        train_on = msgspec.convert(table.pop("train_on"), str)
        augmented = msgspec.convert(table.pop("augmented"), bool)
        return msgspec.convert(table, cls), train_on, augmented


def _node(config: Config, section: str, name: str) -> Node:
    built, train_on, augmented = _kind(config, section, name)
    with checking(f"{section}.{name}"):
        built = built.resolved(lambda other: _kind(config, section, other)[0], config["compress"])
    cls = type(built)
    return Node(
        name=name,
        section=section,
        stage=int(STAGE_OF_FAMILY[cls.family] if section == "systems" else STAGE_OF_SECTION[section]),
        kind=cls.__module__.rpartition(".")[2],
        settings=msgspec.json.decode(msgspec.json.encode(built)),
        train_on=train_on,
        augmented=augmented,
        streams=list(_named(built, Stream)),
        training_streams=list(_named(built, TrainingStream)),
        models=list(_named(built, ModelOf)),
        trains=cls.train is not Kind.train,
        extracts=cls.extractor is not Kind.extractor,
        user_paths=list(_named(built, UserPath)),
        extra=cls.extra,
        is_compressed=config["compress"] and cls.is_compressible and not built.is_derived,
        is_derived=built.is_derived,
    )


def _defaults(config: Config, cls: type) -> Config:
    """[defaults.<module>] of the class and of those that it extends. Every back end extends [defaults.system]."""
    merged: Config = {}
    for base in reversed(cls.__mro__):
        name = "system" if base.__module__ == "srefuse.backends.base" else base.__module__.rpartition(".")[2]
        merged |= config["defaults"].get(name.lstrip("_"), {})
    return merged


def _named(settings: Kind, role: Any) -> Iterator[str]:
    for field in msgspec.structs.fields(settings):
        if field.type is role or role in typing.get_args(field.type):
            value = getattr(settings, field.name)
            yield from filter(None, [value] if isinstance(value, str) else value or ())
