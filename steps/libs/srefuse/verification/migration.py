"""What earlier releases exported, brought to today's format as it is read."""

from typing import Any

import numpy as np

from srefuse.arrays import Model

STANDARDISED = ("z", "t", "zt", "s")  # the normalisations that give impostors a mean of 0 and a deviation of 1
SHORTEST_INTRUSION = 20  # frames. Brief silences stay, so that a clean recording scores as it did


def from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Its energy detector stays, as its models were trained on that, but intrusions are cut out first."""
    for node in stored["nodes"].values():
        node["kind"] = node.pop("module").rpartition(".")[2]
        is_front_end = {"vad", "normalise", "context"} <= node["settings"].keys()
        if node["kind"] in ("vad", "quality") or is_front_end:
            node["settings"]["sounds"] = "sounds"
            node["streams"].append("sounds")
    nodes = _feature("sounds", ["audio"]) | stored["nodes"] | _feature("long_term_spectrum", ["audio", "vad", "sounds"])
    nodes["sounds"]["settings"] = {"shortest": SHORTEST_INTRUSION}
    for condition in stored["conditions"].values():
        norms = {name: nodes[name]["settings"]["norm"] for name in condition["systems"]}
        condition["impostors"] = {name: (0.0, 1.0) for name, norm in norms.items() if norm in STANDARDISED}
    return stored | {"nodes": nodes}


def with_rank_tables_of_version_3(model: Model) -> Model:
    """A `rank` transform's table was of 64-bit keys: the column, then the value's bits in an order that sorts."""
    for name in [name for name in model if name.endswith("/table") and f"{name[:-5]}rows" in model]:
        keys, prefix = model.pop(name), name.removesuffix("table")
        bits = ((keys & 0xFFFFFFFF) - 2**31).astype(np.int32)
        model[f"{prefix}sorted"] = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)
        columns = max(int(keys[-1] >> 32) + 1, int(model.get("dimension", 0)))  # the last ones may have no keys
        model[f"{prefix}bounds"] = np.searchsorted(keys, np.arange(columns + 1) << 32)
    return model


def _feature(kind: str, streams: list[str]) -> dict[str, Any]:
    node = {"name": kind, "section": "features", "stage": 1, "kind": kind, "settings": {}, "streams": streams}
    untrained = {"train_on": "", "augmented": False, "training_streams": [], "models": [], "trains": False}
    return {kind: node | untrained | {"extracts": True}}
