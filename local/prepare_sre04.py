#!/usr/bin/env python3
"""SRE04 with the data of SRI05: some Fisher speakers and SRE03 as background, other Fisher speakers for development.

./run.sh --corpus sre04 --set corpus.paths=FILE calls this. See docs/nist.md.
"""

from pathlib import Path
from typing import Any

from nist.build import build_corpus, lists_program
from nist.paths import Roles
from srefuse.errors import run_program

SRI05 = Roles(background=("fisher", "sre03"), dev=("fisher",))


def build(out: Path, settings: dict[str, Any]) -> dict[str, str]:
    return build_corpus(out, settings, "sre04", SRI05)


if __name__ == "__main__":
    run_program(lambda: lists_program(__doc__, "sre04"))
