"""Streams and files of the user's: what fingerprints cover of them, and how the derived sets read them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from srefuse.arrays import HOP, RATE, WINDOW, Array
from srefuse.engine.archives import Archive
from srefuse.engine.plan import Node
from srefuse.errors import InputError
from srefuse.files.archive import read_entry
from srefuse.stages.sides import CUT_SUFFIX, CUTS, ComputedSide, StoredSide, scp_entries

EDGE_FRAMES = 3  # by which toolkits differ in the number of frames that they find in the same audio


def user_files(node: Node) -> list[Path]:
    """The files that a node's `UserPath` settings name. A folder stands for the files directly inside it."""
    paths = [Path(os.path.expanduser(name)) for name in node.user_paths]  # noqa: PTH111 (Path's fails on ~nobody)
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
    """A function that looks a side up in the user's scp. It stands in for an extractor, which sees no ids."""

    def read(side: ComputedSide) -> Array:
        stored = side.source
        assert isinstance(stored, StoredSide)
        scp = _external_scp(node, stored.folder.name)
        if stored.folder.name == CUTS and stored.utterance not in scp_entries(scp):
            stored = StoredSide(stored.folder, stored.utterance.rpartition(CUT_SUFFIX)[0])
        return stored.entry_in(scp)

    return read


def cut_reader(stream: str) -> Callable[..., Array]:
    """A function that gives a cut the first frames of its origin, in the user's own features of the background."""

    def read(side: ComputedSide) -> Array:
        cut = side.source
        assert isinstance(cut, StoredSide)
        origin = StoredSide(cut.folder.with_name("background"), cut.utterance.rpartition(CUT_SUFFIX)[0])
        frames = origin[stream]
        whole, part = (max(1 + (round(each.seconds * RATE) - WINDOW) // HOP, 0) for each in (origin, cut))
        if abs(len(frames) - whole) <= EDGE_FRAMES:
            return frames[:part]
        if frames.ndim == 1 and len(frames):
            raise InputError(f"your vectors of the background cannot be cut: put yours at {cut.folder / stream}.ark")
        return frames[: round(len(frames) * part / max(whole, 1))]  # only some frames were kept, such as the speech

    return read


def check_sets_agree(archives: Mapping[str, Archive]) -> None:
    """Refuse a stream of the user's whose dimension differs from set to set. `archives` holds each set's."""
    if not any(archive.is_foreign for archive in archives.values()):
        return
    shapes = {}
    for archive in archives.values():
        if (first := next((a for a in map(read_entry, scp_entries(archive.scp).values()) if a.size), None)) is not None:
            shapes[archive.shape_of(first)] = archive
    if len(shapes) > 1:
        found = " and ".join(f"{archive.scp} has {width} values a row" for (_, width), archive in shapes.items())
        raise InputError(f"{found}: put your own stream in each of {', '.join(archives)}, or in none")


def _external_scp(node: Node, set_name: str) -> Path:
    """The user's scp for a set. The background's stands in for the cuts', unless the user made one for them."""
    scp = Path(node.settings["scp"].replace("{set}", set_name)).absolute()
    return _external_scp(node, "background") if set_name == CUTS and not scp.exists() else scp
