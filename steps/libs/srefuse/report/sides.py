"""What the report says of single sides."""

from srefuse.arrays import Array
from srefuse.engine.artifacts import Artifact
from srefuse.files.archive import read_entry
from srefuse.report.tables import Table
from srefuse.stages.sides import scp_entries
from srefuse.stages.work import Work

QUALITY = "quality"  # the stream that is empty for a side without speech


def side_vectors(work: Work, stream: str, set_name: str) -> dict[str, Array]:
    archive = work.stream(stream, set_name)
    archive.require()
    return {utterance: read_entry(entry) for utterance, entry in scp_entries(archive.scp).items()}


def quality_streams(work: Work) -> dict[str, Artifact]:
    return {name: work.stream(QUALITY, name) for name in work.demand.get(QUALITY, [])}


def silent_sides_table(work: Work) -> Table:
    rows = [
        {"set": set_name, "utterance": utterance, "seconds": work.data(set_name).duration.get(utterance)}
        for set_name in quality_streams(work)
        for utterance, vector in side_vectors(work, QUALITY, set_name).items()
        if not vector.size
    ]
    note = "They give no evidence: their trials are kept, with a normalised score of 0."
    return Table("no_speech", "Sides with no speech", rows, note)
