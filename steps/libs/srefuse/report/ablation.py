"""Named variants of a configuration, and their paired differences from the base."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path

from srefuse.engine.config import Config, apply_layer, read_toml, select
from srefuse.engine.fusion_tables import fusion_tables
from srefuse.engine.plan import SAFE_NAME, make_plan
from srefuse.errors import InputError
from srefuse.report import markup, notes
from srefuse.report.measures import WHOLE, protocol_files
from srefuse.report.results import Place, Results, differences, figures
from srefuse.report.settings import report_settings
from srefuse.report.tables import Row, Table
from srefuse.sources import find_recipe
from srefuse.stages.fusers import score_artifact, tables_of
from srefuse.stages.work import Work

BASE = "base"
KEYS = ("eer", "min_dcf")
# Variants are chosen on dev, so eval is left alone, and a combiner must not be judged on trials that trained it.
FOR_CHOOSING = {
    "sets": ["dev"],
    "combiners": ["primary"],
    "side_information": [],
    "defaults": {"fusion": {"out_of_fold": True}},
    "report": {"page": False},
}


def read_variants(path: Path) -> tuple[Config, dict[str, Config]]:
    """The settings that all runs share, and those of each variant."""
    shared = read_toml(path)
    if "variants" not in shared:
        hint = next((f" ('{key}' is not that)" for key in shared if key.lower().startswith("variant")), "")
        raise InputError(f"{path} needs a table [variants.NAME] for each variant{hint}")
    variants = shared.pop("variants")
    if not isinstance(variants, dict) or not variants:
        raise InputError(f"{path}: write each variant as a table [variants.NAME]")
    taken = {BASE}
    for name, changes in variants.items():
        if name.lower() in taken or not SAFE_NAME.fullmatch(name) or name.endswith((".toml", ".tsv")):
            raise InputError(f"{path}: the name of [variants.{name}] is taken, or is not made of letters, digits and _")
        if not isinstance(changes, dict) or not changes:
            raise InputError(f"{path}: [variants.{name}] must be a table that holds at least one setting")
        taken.add(name.lower())
    return shared, variants


def variant_configs(base: Config, variants: Mapping[str, Config]) -> dict[str, Config]:
    """The base's and each variant's settings. All are checked now, so that a mistake in one does not cost a run."""
    configs, default = {}, read_toml(find_recipe() / "conf" / "default.toml")
    for name, changes in {BASE: {}, **variants}.items():
        configs[name] = config = copy.deepcopy(base)
        try:
            apply_layer(config, changes)
            select(config, "", "")
            if "dev" not in config["sets"]:
                raise InputError('sets must hold "dev"')
            make_plan(config, default)
            fusion_tables(config)
            settings, first = report_settings(config), report_settings(base)
            if (settings.costs, settings.draws) != (first.costs, first.draws):
                raise InputError("the costs and the draws of [report] must be the same in all variants")
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    return configs


def ablation_table(works: Mapping[str, Work]) -> Table:
    """Each variant's reference system, and every other system whose scores the variant changed or added."""
    base, rows = Results(works[BASE]), []
    runs = {name: Results(work) for name, work in works.items() if name != BASE}
    for place in dict.fromkeys(place for run in (base, *runs.values()) for place in run.at if place.trials == WHOLE):
        changed = [{"variant": name, **row} for name, run in runs.items() for row in _compared(run, base, place)]
        shown = {base.reference, *(row["system"] for row in changed)}
        own = [
            {"variant": BASE, "system": name, **figures(measured, KEYS)}
            for name, measured in base.at.get(place, {}).items()
            if name in shown
        ]
        order = list(dict.fromkeys(row["system"] for row in own + changed))
        for row in sorted(own + changed, key=lambda row: order.index(row["system"])):
            rows.append({"system": row["system"], "set": place.set, "condition": place.condition, **row})
    return Table("ablation", "Variants against the base", rows, by=("set", "condition"))


def ablation_text(table: Table, works: Mapping[str, Work], form: str = "text") -> str:
    """The table with its cautions and remarks, in one of `markup.FORMS`."""
    remarks = [f"Δ is the variant minus the base: below 0 is better. {markup.clear_mark(form)}"]
    trained = {name for work in works.values() for name, entry in tables_of(work).items() if not entry.out_of_fold}
    if flattered := sorted(trained & {row["system"] for row in table.rows}):
        remarks.append(f"On dev, {', '.join(flattered)} met the same trials in training, which favours larger fusions.")
    found = (caution for work in works.values() for name in work.scored_sets for caution in notes.cautions(work, name))
    above, below = (markup.paragraph(lines, form) for lines in (notes.as_lines(list(dict.fromkeys(found))), remarks))
    return "\n\n".join(filter(None, [above, markup.render_parts(table.groups(), form), below]))


def _compared(run: Results, base: Results, place: Place) -> Iterator[Row]:
    """A variant's rows. With other trials than the base's, it has figures but no paired difference."""

    def protocol(work: Work) -> list[str]:
        return [work.digest(path) for path in protocol_files(work, place.set, place.condition)]

    def scores(work: Work, name: str) -> str:
        return score_artifact(work, name, place.set, place.condition).digest

    for name, measured in run.at.get(place, {}).items():
        row = {"system": name, **figures(measured, KEYS)}
        if name not in base.at.get(place, {}) or protocol(run.work) != protocol(base.work):
            yield row
        elif name == run.reference or scores(run.work, name) != scores(base.work, name):
            yield row | differences(measured, base.at[place][name], KEYS)
