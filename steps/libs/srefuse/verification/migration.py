"""The model.json of releases 0.1.0 and 0.2.0, brought to today's format as it is read."""

from typing import Any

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


def _feature(kind: str, streams: list[str]) -> dict[str, Any]:
    node = {"name": kind, "section": "features", "stage": 1, "kind": kind, "settings": {}, "streams": streams}
    untrained = {"train_on": "", "augmented": False, "training_streams": [], "models": [], "trains": False}
    return {kind: node | untrained | {"extracts": True}}
