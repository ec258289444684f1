"""The [fusion] tables of a configuration, checked."""

from typing import Any

import msgspec

from srefuse.engine.config import Config, checking, split_names, with_likeness
from srefuse.errors import InputError, unknown
from srefuse.fusion.base import Combiner
from srefuse.fusion.registry import combiner, combiner_class


class FusionTable(msgspec.Struct, frozen=True, kw_only=True):
    method: str
    systems: list[str]  # those of the run, in the order of the combiner's columns
    classes: str = ""  # a stream of posteriors
    test_classes: str = ""  # another for the test side, which otherwise has `classes` too
    quality: str = ""  # a stream of quality measures
    hard: bool
    split_dev: bool
    out_of_fold: bool
    settings: dict[str, Any]  # of the method

    @property
    def streams(self) -> list[str]:
        return [name for name in dict.fromkeys([self.classes, self.test_classes, self.quality]) if name]

    def build(self) -> Combiner:
        return combiner(self.method, **self.settings)


def fusion_table(config: Config, name: str) -> FusionTable:
    with checking(f"fusion.{name}"):
        return _parse(config, config["defaults"]["fusion"] | with_likeness(config["fusion"], name))


def fusion_tables(config: Config) -> dict[str, FusionTable]:
    """The run's combiners."""
    return {name: fusion_table(config, name) for name in config["combiners"]}


def _parse(config: Config, written: Config) -> FusionTable:
    method = combiner_class(str(written.get("method", "")))
    own = set(FusionTable.__struct_fields__) - {"settings"}
    for key in written.keys() - own - set(method.__struct_fields__):
        raise unknown("setting", key, [*own, *method.__struct_fields__])
    fields = {key: value for key, value in written.items() if key in own}
    if isinstance(fields["systems"], str):
        fields["systems"] = split_names(fields["systems"])
    settings = method().set_params(**{key: value for key, value in written.items() if key not in own}).get_params()
    table = msgspec.convert(fields | {"settings": settings}, FusionTable)

    for system in set(table.systems) - config["systems"].keys():
        raise unknown("subsystem", system, config["systems"])
    if (table.classes and not method.uses_classes) or (table.quality and not method.uses_quality):
        raise InputError(f"the method {table.method} has no use for {', '.join(table.streams)}")
    if not table.classes and (table.test_classes or (method.uses_classes and not table.quality)):
        raise InputError('it needs classes = "NAME", a stream of posteriors such as a [clusters] table')
    systems = sorted(set(table.systems) & set(config["subsystems"]) or config["subsystems"])
    return msgspec.structs.replace(table, systems=systems)
