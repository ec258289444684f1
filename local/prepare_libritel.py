"""LibriTel, rebuilt from LibriSpeech, for --corpus libritel. See docs/libritel.md."""

from pathlib import Path
from typing import Any

from libritel.build import build_corpus


def build(out: Path, settings: dict[str, Any]) -> dict[str, str]:
    return build_corpus(out, settings, is_mixed=False)
