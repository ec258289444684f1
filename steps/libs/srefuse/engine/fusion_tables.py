"""The [fusion] tables of a configuration, checked."""

from typing import Any

import msgspec

from srefuse.engine.config import Config, checking, split_names, with_likeness
from srefuse.errors import InputError, unknown
from srefuse.fusion.base import Combiner
from srefuse.fusion.registry import combiner, combiner_class
from srefuse.fusion.side_information import SideInformation

FAMILIARITY = "familiarity"  # the stream that shares the ratio between a combiner and its fallback


class FusionTable(msgspec.Struct, frozen=True, kw_only=True):
    method: str
    systems: list[str]  # those of the run, in the order of the combiner's columns
    classes: str = ""  # a stream of posteriors
    test_classes: str = ""  # another for the test side, which otherwise has `classes` too
    quality: str = ""  # a stream of quality measures
    vectors: list[str] = []  # streams of a few values a side, in which the combiner finds classes itself
    fallback: list[str] = []  # those of `systems` that score unfamiliar audio
    hard: bool
    split_dev: bool
    out_of_fold: bool
    settings: dict[str, Any]  # of the method

    @property
    def side_information(self) -> SideInformation:
        return SideInformation(
            classes=self.classes,
            test_classes=self.test_classes,
            hard=self.hard,
            quality=self.quality,
            vectors=tuple(self.vectors),
            familiarity=FAMILIARITY if self.fallback else "",
        )

    @property
    def streams(self) -> list[str]:
        return self.side_information.streams

    def build(self) -> Combiner:
        return combiner(self.method, **self.settings, fallback=[self.systems.index(name) for name in self.fallback])


def fusion_table(config: Config, name: str) -> FusionTable:
    with checking(f"fusion.{name}"):
        table = _parse(config, config["defaults"]["fusion"] | with_likeness(config["fusion"], name))
        return _within_run(config, name, table) if name in config["combiners"] else table


def fusion_tables(config: Config) -> dict[str, FusionTable]:
    """The run's combiners."""
    return {name: fusion_table(config, name) for name in config["combiners"]}


def _parse(config: Config, written: Config) -> FusionTable:
    method = combiner_class(str(written.get("method", "")))
    own = set(FusionTable.__struct_fields__) - {"settings"}
    for key in written.keys() - own - set(method.__struct_fields__):
        raise unknown("setting", key, [*own, *method.__struct_fields__])
    fields = {key: value for key, value in written.items() if key in own}
    for key in ("systems", "vectors", "fallback"):
        if isinstance(fields.get(key), str):
            fields[key] = split_names(fields[key])
    settings = method().set_params(**{key: value for key, value in written.items() if key not in own}).get_params()
    del settings["fallback"]  # the table names the systems, and `build` turns them into columns
    table = msgspec.convert(fields | {"settings": settings}, FusionTable)

    for system in {*table.systems, *table.fallback} - config["systems"].keys():
        raise unknown("subsystem", system, config["systems"])
    uses = [(table.classes, method.uses_classes), (table.quality, method.uses_quality)]
    uses += [(stream, method.uses_vectors) for stream in table.vectors]
    if unused := [stream for stream, is_used in uses if stream and not is_used]:
        raise InputError(f"the method {table.method} has no use for {', '.join(unused)}")
    if not table.classes and (table.test_classes or (method.uses_classes and not method.uses_vectors)):
        raise InputError('it needs classes = "NAME", a stream of posteriors such as a [clusters] table')
    if table.systems and (outside := sorted(set(table.fallback) - set(table.systems))):
        raise InputError(f"the fallback's {', '.join(outside)} must be among its systems too")
    return table


def _within_run(config: Config, name: str, table: FusionTable) -> FusionTable:
    """The table with only the subsystems that the run has."""
    systems = sorted(set(table.systems or config["subsystems"]) & set(config["subsystems"]))
    fallback = sorted(set(table.fallback) & set(systems))
    if not systems:
        raise InputError(
            f"the run has none of its systems ({', '.join(table.systems)}): add one, or add '{name}' to `without`"
        )
    if table.fallback and not fallback:
        raise InputError(
            f"the run has none of its fallback's systems ({', '.join(table.fallback)}): "
            f"add one, or --set 'fusion.{name}.fallback=[]'"
        )
    return msgspec.structs.replace(table, systems=systems, fallback=fallback)
