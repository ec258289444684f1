"""The answer keys: who speaks in each model and test segment. Each year has its own form."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nist.catalog import KINDS
from nist.lists import Place
from nist.rows import Row, read_rows
from nist.tree import Tree
from srefuse.files.datadir import GENDERS
from srefuse.files.problems import Problems


class KeyFile(NamedTuple):
    pattern: str
    description: str


SRE04_KEY = KeyFile(r"sre04[-_]key[\w-]*\.txt", "the key sre04_key-v2.txt (OpenSLR 10)")
SRE04_SPEAKERS = KeyFile(
    r"speaker_list(\.txt)?|2004_1s\.txt", "a table of its speakers, speaker_list (OpenSLR 15) or 2004_1s.txt"
)
SRE05_KEY = KeyFile(r"sre05[-_]key(?!.descr)[\w-]*\.txt", "the key sre05-key-v7b.txt (OpenSLR 10)")
SRE06_MODELS = KeyFile(r"sre06_model_key(?!.descr)[\w-]*\.txt", "the key sre06_model_key*.txt")
SRE06_TESTS = KeyFile(r"sre06_test_seg_key(?!.descr)[\w-]*\.txt", "the key sre06_test_seg_key*.txt")
KEY_FILES = {"sre04": (SRE04_KEY, SRE04_SPEAKERS), "sre05": (SRE05_KEY,), "sre06": (SRE06_MODELS, SRE06_TESTS)}


class Form(NamedTuple):
    """The columns of a key of test segments, counted from 1."""

    text: str
    columns: int  # at least
    segment: int
    channel: int


SRE04_FORM = Form("'segment language call side type PIN sex ...'", 7, segment=1, channel=4)
SRE05_FORM = Form("'model segment language call channel PIN file microphone sex ...'", 9, segment=2, channel=5)
SRE06_FORM = Form("'segment type call file PIN sex channel language ...'", 8, segment=1, channel=7)
PLACEHOLDER = "xxxx"
ENGLISH = ("eng", "use")  # SRE06 marks American English apart
HANDSETS = {
    "cell": "cell",
    "cellphone": "cell",
    "cord": "cordless",
    "cordless_phone": "cordless",
    "land": "landline",
    "regular_phone": "landline",
    "stnd": "landline",
}


class Segment(NamedTuple):
    """What a key tells of a side besides its speaker."""

    gender: str
    call: str
    handset: str
    common: bool  # meets the common condition
    whole: bool | None = None  # None where the key does not say


@dataclass
class Key:
    model_speakers: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    side_speakers: dict[Place, set[str]] = field(default_factory=lambda: defaultdict(set))
    segments: dict[Place, Segment] = field(default_factory=dict)
    common_models: set[str] | None = None  # None where the key says nothing of training
    bad: set[tuple[str, Place]] = field(default_factory=set)
    labels_trials: bool = False  # False if a part is missing, without which no trial has a label
    skipped: Counter[str] = field(default_factory=Counter)  # rows that describe no side, by the reason

    def is_common(self, model: str, place: Place) -> bool:
        trained = self.common_models is None or model in self.common_models
        return trained and place in self.segments and self.segments[place].common


def read_key(tree: Tree, problems: Problems) -> Key:
    files = [tree.newest(file.pattern) for file in KEY_FILES[tree.name]]
    return {"sre04": _sre04, "sre05": _sre05, "sre06": _sre06}[tree.name](files, problems)


def _speaker(pin: str) -> set[str]:
    """The speaker of a PIN, or none for a placeholder. All three years share the PINs of the Mixer collection."""
    return {f"mixer{pin}"} if pin.isascii() and pin.isalnum() and pin.strip("x") else set()


def _describes_side(row: Row, form: Form, key: Key, problems: Problems) -> bool:
    """Whether a row is of one channel of a real segment. Any other is counted or, if it lacks columns, refused."""
    if row.column(form.segment) == PLACEHOLDER:
        key.skipped["without a segment"] += 1
    elif len(row) < form.columns:
        row.refuse(form.text, problems)
    elif row.column(form.channel) not in ("a", "b"):
        key.skipped["of a summed or unknown channel"] += 1
    else:
        return True
    return False


def _sre04(files: list[list[Path]], problems: Problems) -> Key:
    """Read SRE04's key, which covers test segments only, and the table that gives training files their speakers."""
    key = Key(labels_trials=bool(files[1]))
    for row in read_rows(files[0], problems):
        if _describes_side(row, SRE04_FORM, key, problems):
            key.side_speakers[row[0], ""] |= _speaker(row.column(6))
            phone = HANDSETS.get(row.column(11), "")
            common = row.column(2) == "e" and row.column(10) == "handset" and phone == "landline"
            gender = GENDERS.get(row.column(7), "")
            key.segments[row[0], ""] = Segment(gender, row.column(3), phone, common, row.column(5) == "1s")

    table: dict[str, list[Place]] = defaultdict(list)
    for row in read_rows(files[1], problems):
        if row.column(1) in GENDERS and len(row) > 2:
            table[row[1]] += [(file, "") for file in row[2:]]
        elif row.column(2) not in GENDERS or len(row) < 4:
            row.refuse("'speaker m|f corpus segment A|B' or 'm|f PIN segment...'", problems)
        elif row[2].endswith("04"):
            table[row[0]].append((row[3], ""))

    # The table may number its speakers in its own way. Then it labels both ends of every trial, and the test
    # segments that it shares with the key turn its numbers into PINs.
    pins = {}
    for name, places in table.items():
        if votes := Counter(pin for place in places for pin in key.side_speakers.get(place, ())):
            pins[name] = {votes.most_common(1)[0][0]}
    renumbered = sum(pin != _speaker(name) for name, pin in pins.items()) > len(pins) / 2
    if renumbered:
        key.side_speakers.clear()
    for name, places in table.items():
        for place in places:
            key.side_speakers[place] |= pins.get(name, {f"sre04_{name}"}) if renumbered else _speaker(name)
    return key


def _sre05(files: list[list[Path]], problems: Problems) -> Key:
    """Read SRE05's key. A row names a segment and a model of its speaker. A skipped row still gives the PIN."""
    key = Key(labels_trials=bool(files[0]))
    for row in read_rows(files[0], problems):
        if _describes_side(row, SRE05_FORM, key, problems):
            place = row.column(2), row.column(5)
            key.side_speakers[place] |= _speaker(row.column(6))
            phone = HANDSETS.get(row.column(17)[:4], "")
            key.segments[place] = Segment(GENDERS.get(row.column(9), ""), row.column(4), phone, common=False)
        key.model_speakers[row.column(1)] |= _speaker(row.column(6))
    return key


def _sre06(files: list[list[Path]], problems: Problems) -> Key:
    key = Key(labels_trials=all(files))
    key.common_models = set()
    for row in read_rows(files[0], problems):
        if len(row) < 6 or row.column(4) not in GENDERS:
            row.refuse("'model condition PIN sex language files ...'", problems)
            continue
        key.model_speakers[row[0]] |= _speaker(row.column(3))
        if row.column(5) in ENGLISH:
            key.common_models.add(row[0])
    for row in read_rows(files[1], problems):
        if row.column(2) in ("1conv2w", "1convmic"):
            continue
        if _describes_side(row, SRE06_FORM, key, problems):
            place = row[0], row.column(7)
            if row.column(16) == "bad":
                key.bad.add((row.column(10), place))
                continue
            key.side_speakers[place] |= _speaker(row.column(5))
            gender, phone = GENDERS.get(row.column(6), ""), HANDSETS.get(row.column(12), "")
            whole = KINDS[row.column(2)].seconds is None if row.column(2) in KINDS else None
            key.segments[place] = Segment(gender, row.column(3), phone, row.column(8) in ENGLISH, whole)
    return key
