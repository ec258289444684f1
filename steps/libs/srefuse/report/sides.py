"""What the report says of single sides."""

from srefuse.arrays import Array
from srefuse.engine.artifacts import Artifact
from srefuse.files.archive import read_entry
from srefuse.report.tables import Table
from srefuse.stages.sides import scp_entries
from srefuse.stages.work import Work

QUALITY = "quality"  # the stream that is empty for a side without speech
FAMILIARITY = "familiarity"  # its first value falls from 1 to 0 as a side's audio gets less like the training's
FAMILIAR = 0.5  # about 2% of sides that are like the training's fall below this


def side_vectors(work: Work, stream: str, set_name: str) -> dict[str, Array]:
    archive = work.stream(stream, set_name)
    archive.require()
    return {utterance: read_entry(entry) for utterance, entry in scp_entries(archive.scp).items()}


def sets_with(work: Work, stream: str) -> list[str]:
    """The scored sets for which the run makes a stream."""
    return [name for name in work.scored_sets if name in work.demand.get(stream, [])]


def side_streams(work: Work) -> list[Artifact]:
    """The archives that this module reads."""
    return [work.stream(stream, name) for stream in (QUALITY, FAMILIARITY) for name in sets_with(work, stream)]


def unfamiliar_sides(work: Work, set_name: str) -> tuple[int, int]:
    """How many sides are unlike the training audio, and how many were checked."""
    vectors = side_vectors(work, FAMILIARITY, set_name) if set_name in sets_with(work, FAMILIARITY) else {}
    values = [vector.flat[0] for vector in vectors.values() if vector.size]
    return sum(bool(value < FAMILIAR) for value in values), len(values)


def silent_sides_table(work: Work) -> Table:
    rows = [
        {"set": set_name, "utterance": utterance, "seconds": work.data(set_name).duration.get(utterance)}
        for set_name in sets_with(work, QUALITY)
        for utterance, vector in side_vectors(work, QUALITY, set_name).items()
        if not vector.size
    ]
    note = "They give no evidence: their trials are kept, with a normalised score of 0."
    return Table("no_speech", "Sides with no speech", rows, note)
