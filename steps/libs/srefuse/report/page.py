"""The report as one HTML page that needs no other file."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from srefuse.report.tables import Table

MAX_ROWS = 300  # of a table that are shown at once
TEMPLATE = Path(__file__).with_name("page.html")


class Plot(NamedTuple):
    name: str  # of its SVG file
    title: str
    svg: str
    note: str = ""

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    items: Sequence[Table | Plot]
    lead: str = ""


def render(sections: Sequence[Section], **context: Any) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["plot"] = lambda item: isinstance(item, Plot)
    return environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        sections=sections, max_rows=MAX_ROWS, **context
    )
