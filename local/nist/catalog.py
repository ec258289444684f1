"""The corpora that a file of paths may name, and the conditions of the evaluations."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    numbers: tuple[str, ...]  # in the LDC's catalogue

    def __str__(self) -> str:
        return f"{self.title} ({', '.join(self.numbers)})"


CATALOG = {
    "sre02": Entry("SRE02", ("LDC2004S04",)),
    "sre03": Entry("SRE03", ("LDC2010S03",)),
    "sre04": Entry("SRE04", ("LDC2006S44",)),
    "sre05": Entry("SRE05", ("LDC2011S01", "LDC2011S04")),
    "sre06": Entry("SRE06", ("LDC2011S09", "LDC2011S10", "LDC2012S01")),
    "fisher": Entry("Fisher English", ("LDC2004S13", "LDC2004T19", "LDC2005S13", "LDC2005T19")),
    "swbd2_phase1": Entry("Switchboard-2 Phase 1", ("LDC98S75",)),
    "swbd2_phase2": Entry("Switchboard-2 Phase 2", ("LDC99S79",)),
    "swbd2_phase3": Entry("Switchboard-2 Phase 3", ("LDC2002S06",)),
    "swbd_cell1": Entry("Switchboard Cellular 1", ("LDC2001S13",)),
    "swbd_cell2": Entry("Switchboard Cellular 2", ("LDC2004S07",)),
}
EVALUATIONS = ("sre04", "sre05", "sre06")  # those whose lists of models and trials are read
SWITCHBOARD = tuple(name for name in CATALOG if name.startswith("swbd"))


class Kind(NamedTuple):
    """How much speech enrols a model or makes a test."""

    sides: int
    seconds: int | None  # of speech in an excerpt; None for whole sides


# One speaker on one telephone channel. Summed-channel and room-microphone conditions are in neither paper.
SRE04_KINDS = {
    "10sec": Kind(1, 10),
    "30sec": Kind(1, 30),
    "1side": Kind(1, None),
    "3sides": Kind(3, None),
    "8sides": Kind(8, None),
    "16sides": Kind(16, None),
}
LATER_KINDS = {"10sec4w": Kind(1, 10), "1conv4w": Kind(1, None), "3conv4w": Kind(3, None), "8conv4w": Kind(8, None)}
KINDS = SRE04_KINDS | LATER_KINDS
ONE_SIDE = Kind(1, None)
CORE = {"sre04": "1side-1side", "sre06": "1conv4w-1conv4w"}


def kinds_of(evaluation: str) -> dict[str, Kind]:
    return SRE04_KINDS if evaluation == "sre04" else LATER_KINDS


def conditions_of(evaluation: str) -> list[str]:
    kinds = kinds_of(evaluation)
    return [f"{enrolment}-{test}" for enrolment in kinds for test in kinds if kinds[test].sides == 1]
