"""Fisher and Switchboard: two-channel calls, with tables of who spoke on each channel."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nist.corpus import Corpus, Side, of_sides
from nist.rows import read_cells
from nist.tree import Tree

FISHER_TABLES = r"fe_03_p\d_calldata\.tbl"
SWITCHBOARD_TABLES = r"callinfo\.tbl|callstat\.tbl|swb_callstats\.tbl"
DAMAGED = {"fe_03_00446", "fe_03_01243", "fe_03_06716", "sw_40019", "sw_40022", "sw_45024"}  # as Kaldi's recipes list
FISHER_PHONES = {"1": "cell", "2": "cordless", "3": "landline"}


class Columns(NamedTuple):
    """Where a table of calls has channel A's PIN and sex, counted from 0. Channel B's come next."""

    table: str
    pin: int
    sex: int
    names_call: bool = True  # in its first column


CALL_TABLES = {
    "swbd2_phase1": Columns(r"callstat\.tbl", 2, 5),
    "swbd2_phase2": Columns(r"callstat\.tbl", 2, 4, names_call=False),
    "swbd2_phase3": Columns(r"callstat\.tbl", 3, 5),
    "swbd_cell1": Columns(r"swb_callstats\.tbl", 1, 3),
    "swbd_cell2": Columns(r"swb_callstats\.tbl", 1, 3),
}


class Talker(NamedTuple):
    file: str
    channel: str
    pin: str
    sex: str
    phone: str = ""


def read_calls(tree: Tree, notes: list[str]) -> Corpus:
    """The sides that have both audio and a row in the tables; none if there are no tables."""
    family, talkers = ("fisher", _fisher(tree)) if tree.name == "fisher" else ("swbd", _switchboard(tree))
    sides, absent = [], set()
    for file, channel, pin, sex, phone in talkers:
        if not (pin.isascii() and pin.isdecimal() and sex in ("m", "f")):
            continue
        if file in tree.audio and file not in DAMAGED:
            speaker = f"{family}{pin}{sex}"  # couples shared a PIN
            sides.append(tree.locate(Side(file, channel, speaker, sex, handset=phone), file))
        else:
            absent.add(file)
    corpus = of_sides(sides)
    if sides and absent:
        notes.append(f"{tree.title}: {len(absent):,} listed calls are left out, as missing or known to be damaged")
    if sides and (unlisted := 2 * len(tree.audio.keys() - absent) - len(corpus.sides)):
        notes.append(f"{tree.title}: {unlisted:,} sides are left out, as the tables give them no speaker or gender")
    return corpus


def _fisher(tree: Tree) -> Iterator[Talker]:
    for cells in read_cells(tree.all(FISHER_TABLES), 15):
        for channel, (pin, sex, _, _, phone) in (("a", cells[5:10]), ("b", cells[10:15])):
            yield Talker(_file("fe_03", cells[0]), channel, pin, sex[:1], FISHER_PHONES.get(phone, ""))


def _switchboard(tree: Tree) -> Iterator[Talker]:
    """Each side's talker, from whichever tables the release has: of calls, of sides, and of people."""
    columns = CALL_TABLES[tree.name]
    pins, sexes = {}, {}
    for cells in read_cells(tree.all(columns.table), columns.sex + 2):
        for offset, channel in enumerate("ab"):
            sexes[cells[columns.pin + offset]] = cells[columns.sex + offset][:1]
            if columns.names_call:
                pins[_file("sw", cells[0]), channel] = cells[columns.pin + offset]
    for cells in read_cells(tree.all(r"callinfo\.tbl"), 4):
        if cells[3] in ("a", "b"):
            pins[_file("sw", cells[0]), cells[3]] = cells[2]
    for pin, sex, *_ in read_cells(tree.all(r"spkrinfo\.tbl|swb_callsubjects\.tbl"), 2):
        if sex[:1] in ("m", "f"):
            sexes[pin] = sex[:1]
    for (file, channel), pin in pins.items():
        yield Talker(file, channel, pin, sexes.get(pin, ""))


def _file(prefix: str, call: str) -> str:
    """The audio file's name for a call, which a table may give by its file or by its number."""
    number = re.search(r"(\d+)(\.sph)?$", call)
    return f"{prefix}_{number[1].zfill(5)}" if number else call
