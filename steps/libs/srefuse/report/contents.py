"""Every file of the report, as text."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import tomli_w

from srefuse.errors import unknown
from srefuse.report import classes, found_classes, markup, notes, timing
from srefuse.report.contributions import contributions_table
from srefuse.report.measures import TUNING_HALF, WHOLE, measure, metrics_of
from srefuse.report.page import Plot, Section, render
from srefuse.report.paths import PAGE, RESULTS, SUMMARY
from srefuse.report.published import beside_iir06, beside_sri05, published_tables
from srefuse.report.results import Results, differences_table, figures, overview_table, results_tables, summary_text
from srefuse.report.sides import silent_sides_table
from srefuse.report.submissions import submissions
from srefuse.report.tables import Table
from srefuse.stages.work import Work

Item: TypeAlias = str | Table | Plot  # of a section; text names a table
FOR_PAPERS = ("results", "overview", "class_gains", "sri_", "iir_", "published_")  # also written as Markdown and LaTeX
BESIDE_PUBLISHED = ("sri_beside_published", "iir_beside_published")  # these have rows only on SRE04 and SRE06


def report_files(work: Work) -> dict[str, str]:
    """The text of each file, by its path under exp/."""
    measure(work)
    results = Results(work)
    submitted, submissions_table = submissions(results)
    made = [*results_tables(results), overview_table(results), differences_table(results), submissions_table]
    made += [classes.table_1(results), classes.table_2(results), classes.significance_table(results)]
    cpu_times = timing.cpu_table(work, results.focus.set)
    made += [found_classes.members_table(results), found_classes.gains_table(results)]
    made += [classes.weights_table(results), cpu_times, timing.stage_table(work)]
    made += [beside_sri05(results), beside_iir06(results, cpu_times)]
    tables = {table.name: table for table in [*made, silent_sides_table(work)]}
    cautions = notes.cautions(work, results.focus.set) + [notes.optimism_of_dev(work)] * (results.focus.set == "dev")
    remarks = [*notes.remarks(results, len(tables["no_speech"].rows)), *classes.cautions(results)]

    files = {f"submissions/{name}.txt": text for name, text in submitted.items()}
    files[SUMMARY] = _summary(results, tables, cautions, remarks)
    items: list[Table | Plot] = [table for table in tables.values() if table.rows]
    if results.settings.page:
        tables["contributions"] = contributions_table(results)
        sections = _sections(results, tables)
        items += [item for section in sections for item in section.items] + [tables["contributions"]]
        files[PAGE] = _page(results, sections, cautions, remarks)
    texts = {file_of(item): item for item in items if isinstance(item, Plot) or item.rows}
    for item in texts.values():
        if isinstance(item, Table) and item.name.startswith(FOR_PAPERS):
            for form, suffix in markup.SUFFIXES.items():
                files[f"report/{item.name}{suffix}"] = _for_paper(results, item, cautions, form)
    return files | {name: item.svg if isinstance(item, Plot) else item.tsv() for name, item in texts.items()}


def file_of(item: Table | Plot) -> str:
    if isinstance(item, Plot):
        return f"report/{item.name}.svg"
    return RESULTS if item.name == "results" else f"report/{item.name}.tsv"


def _sections(results: Results, tables: Mapping[str, Table]) -> list[Section]:
    from srefuse.report import figures  # matplotlib is slow to import

    def section(name: str, title: str, items: Iterable[Item], lead: str = "") -> Section:
        found = [tables[item] if isinstance(item, str) else item for item in items]
        return Section(name, title, [item for item in found if isinstance(item, Plot) or item.rows], lead)

    costs = results.settings.costs
    method = (
        f"DCF is normalised, at Cmiss {costs.miss:g}, Cfa {costs.false_alarm:g} and Ptarget {costs.target_prior:g}. "
        "EER groups ties and interpolates the crossing. Brackets and bars are 95% intervals from "
        f"{results.settings.draws:,} bootstrap draws of the speakers, on both sides of each trial."
    )
    adds: list[Item] = [*figures.contributions(tables["contributions"]), replace(tables["contributions"], note="")]
    by_class: list[Item] = ["class_members", "class_gains", *figures.clusters(results), *figures.weights(results)]
    by_class += ["sri_table1", "sri_table2", "sri_significance"]
    other_data = "These are the papers' figures. Only a run on a paper's own data can be compared with them."
    sections = [
        section(
            "results", "Results", [figures.ranking(results), "overview", "results", "subsets", "submissions"], method
        ),
        section("curves", "DET curves and calibration", [figures.det_curves(results), figures.calibration(results)]),
        section("differences", "Is a difference real?", ["differences"]),
        section("subsystems", "What each subsystem adds", adds),
        section("classes", "Class-dependent combination", by_class),
        section("time", "Time", [figures.stage_times(tables["stage_times"]), "iir_table2"]),
        section("data", "Data", ["no_speech"]),
        section("beside", "This run beside the paper", BESIDE_PUBLISHED),
        section("published", "Published figures, from other data", published_tables(), other_data),
    ]
    return [entry for entry in sections if entry.items or entry.name == "data"]


def _page(results: Results, sections: list[Section], cautions: list[str], remarks: list[str]) -> str:
    work, focus = results.work, results.focus
    measured = results.at[focus][results.reference]
    metrics = metrics_of(measured)
    title = f"{results.reference} on {focus.set}, {focus.condition}"
    title += f": {metrics.targets:,} target and {metrics.nontargets:,} non-target trials"
    counts = {"subsystem": work.config["subsystems"], "combiner": work.config["combiners"]}
    counts["condition"] = list(results.conditions(focus.set))
    sizes = ", ".join(f"{len(names)} {what}{'s' * (len(names) != 1)}" for what, names in counts.items())
    corpus = Path(work.store.read("run").get("corpus", "")).name
    return render(
        sections,
        subtitle=f"Corpus {corpus}: {sizes}" if corpus else sizes,
        headline=Table("headline", title, [figures(measured) | {"cllr": metrics.cllr}]),
        cautions=cautions,
        remarks=[remark for remark in (notes.optimism_of_dev(work), *remarks) if remark not in cautions],
        system_remarks=notes.system_remarks(work),
        data_notes=notes.data_notes(work),
        configuration=tomli_w.dumps(work.config),
        file_of=file_of,
        first_shown=lambda table: _first_shown(results, table),
    )


def _first_shown(results: Results, table: Table) -> tuple[str, ...]:
    """The part of a table that is nearest to the report's focus. On dev, the half that did not train is the fairer."""
    wanted = results.focus._asdict()

    def nearness(key: tuple[str, ...]) -> list[bool]:
        values = dict(zip(table.by, key, strict=True))
        is_fairer = table.name.startswith("sri_") and values.get("trials") == TUNING_HALF
        return [values.get("set") == wanted["set"], values.get("condition") == wanted["condition"], is_fairer]

    return max(table.groups(), key=nearness)


def _for_paper(results: Results, table: Table, cautions: list[str], form: str) -> str:
    """The parts of a table that are of the report's condition, which are few enough for a paper."""
    parts = table.groups()
    if "condition" in table.by:
        place = table.by.index("condition")
        parts = {key: part for key, part in parts.items() if key[place] == results.focus.condition} or parts
    above = [] if table.name.startswith("published_") else notes.as_lines(cautions)
    is_marked = any(cell.is_clear for part in parts.values() for row in part.cells() for cell in row)
    below = markup.paragraph([table.note, markup.clear_mark(form) * is_marked], form)
    blocks = [markup.paragraph(above, form), markup.render_parts(parts, form, table.title), below]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _legend(results: Results) -> str:
    combiners = [name for name in results.names if name in results.work.config["combiners"]]
    text = "Lower is better. A column is a condition: the speech for enrolment, then for the test."
    if len(combiners) == 1:
        return f"{text}\n{combiners[0]} combines the other rows."
    return f"{text}\nThe rows from {combiners[0]} to {combiners[-1]} combine the others." if combiners else text


def _summary(results: Results, tables: Mapping[str, Table], cautions: list[str], remarks: list[str]) -> str:
    parts = dict.fromkeys(at.trials for at in results.at if at.set == results.focus.set and at.trials != TUNING_HALF)
    blocks = [summary_text(results, part) for part in sorted(parts, key=lambda part: part != WHOLE)]
    blocks[0] = "\n".join([*notes.as_lines(cautions), blocks[0]])  # the headline is that table's first row
    blocks.append(_legend(results))
    for name in dict.fromkeys([*results.settings.printed, *BESIDE_PUBLISHED]):
        if name not in tables:
            raise unknown("table in report.printed", name, tables)
        if (table := tables[name]).rows:
            key = _first_shown(results, table)
            blocks.append(markup.render_parts({key: table.groups()[key]}, "text", table.title))
    return "\n\n".join(filter(None, [*blocks, "\n".join(remarks)])) + "\n"
