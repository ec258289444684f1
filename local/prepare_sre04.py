#!/usr/bin/env python3
"""SRE04 with the data of SRI05: Fisher and Switchboard-2 as background, other Fisher speakers for development.

./run.sh --corpus sre04 --set corpus.paths=FILE calls this. See docs/nist.md.
"""

from pathlib import Path
from typing import Any

from nist.build import build_corpus, lists_program
from nist.paths import Roles
from srefuse.errors import run_program

# The paper's 425 speakers of "EVAL03" are taken to be of SRE03's extended-data task, whose audio is Switchboard-2.
SRI05 = Roles(background=("fisher", "swbd2_phase2", "swbd2_phase3"), switchboard_speakers=425, dev=("fisher",))


def build(out: Path, settings: dict[str, Any]) -> dict[str, str]:
    return build_corpus(out, settings, "sre04", SRI05)


if __name__ == "__main__":
    run_program(lambda: lists_program(__doc__, "sre04"))
