"""LibriMixed: LibriTel with a third of its sides in wideband, for --corpus librimixed. See docs/libritel.md."""

from pathlib import Path
from typing import Any

from libritel.build import build_corpus

KEEPS_AUDIO = True  # between builds: `build` writes only the sides that have changed


def build(out: Path, settings: dict[str, Any]) -> dict[str, str]:
    return build_corpus(out, settings, is_mixed=True)
