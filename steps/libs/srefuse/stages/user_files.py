"""The user's files that a node's settings name: what fingerprints cover of them, and reading an `external` stream."""

from collections.abc import Callable
from pathlib import Path

from srefuse.arrays import Array
from srefuse.engine.plan import Node
from srefuse.errors import InputError
from srefuse.stages.sides import CUT_SUFFIX, CUTS, ComputedSide, StoredSide, scp_entries


def user_files(node: Node) -> list[Path]:
    """Those of its `UserPath` settings. A folder stands for the files directly inside it."""
    paths = map(Path, node.user_paths)
    return [file for path in paths for file in (sorted(path.glob("*")) or [path]) if file.is_file()]


def is_external(node: Node) -> bool:
    return node.kind == "external"


def external_files(node: Node, set_name: str) -> list[Path]:
    """The scp of an `external` node, and the arks that it names."""
    scp = _external_scp(node, set_name)
    if not scp.is_file():
        raise InputError(f"[{node.section}.{node.name}] needs {scp}, for the utterances of the set '{set_name}'")
    return [scp, *sorted({Path(entry.ark).absolute() for entry in scp_entries(scp).values()})]


def external_reader(node: Node) -> Callable[..., Array]:
    """Stands in for an extractor, which could not see a side's id."""

    def read(side: ComputedSide) -> Array:
        stored = side.source
        assert isinstance(stored, StoredSide)
        scp = _external_scp(node, stored.folder.name)
        if stored.folder.name == CUTS and stored.utterance not in scp_entries(scp):
            stored = StoredSide(stored.folder, stored.utterance.rpartition(CUT_SUFFIX)[0])
        return stored.entry_in(scp)

    return read


def _external_scp(node: Node, set_name: str) -> Path:
    """The background's stands in for the cuts', unless the user made one for them."""
    scp = Path(node.settings["scp"].replace("{set}", set_name)).absolute()
    return _external_scp(node, "background") if set_name == CUTS and not scp.exists() else scp
