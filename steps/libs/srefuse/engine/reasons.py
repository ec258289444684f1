"""Why an artifact is out of date, in words: what differs between its record and the present."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from srefuse.corpus.stamps import digest_of

Causes: TypeAlias = dict[str, dict[str, str]]  # {"settings" | "code" | "inputs": {name: value or digest}}

MAX_SETTINGS = 60  # that a record names one by one
MAX_NAMED = 3
SETTINGS = "its settings have changed"


def flattened(settings: Any, prefix: str = "") -> dict[str, str]:
    """{dotted name: value as text}. The items of a list that holds tables share its name."""
    if isinstance(settings, Mapping):
        parts = [flattened(value, f"{prefix}.{key}".lstrip(".")) for key, value in settings.items()]
    elif isinstance(settings, list) and any(isinstance(item, Mapping) for item in settings):
        parts = [flattened(item, prefix) for item in settings if isinstance(item, Mapping)]
    else:
        return {prefix: json.dumps(settings, default=str)}
    flat = {name: value for part in parts for name, value in part.items()}
    return flat if len(flat) <= MAX_SETTINGS else {prefix: digest_of(flat)}


def differences(old: Causes | None, new: Causes, pending: Sequence[str]) -> str:
    """`pending` names the inputs that are themselves yet to be made."""
    if old is None:
        return "made by another version"

    def changed(part: str) -> list[str]:
        return [name for name in new[part] | old[part] if old[part].get(name) != new[part].get(name)]

    before, after = old["settings"], new["settings"]
    both = before.keys() & after.keys() - {""}
    reasons = [f"{key} was {before[key]}, is {after[key]}" if key in both else SETTINGS for key in changed("settings")]
    reasons += [f"{name} was edited" for name in changed("code")]
    reasons += [f"{name} has changed" for name in changed("inputs") if name not in pending]
    reasons = list(dict.fromkeys(reasons)) or [f"follows {name}" for name in pending[:1]] or [SETTINGS]
    return "; ".join(reasons[:MAX_NAMED]) + (f"; and {len(reasons) - MAX_NAMED} more" if reasons[MAX_NAMED:] else "")
