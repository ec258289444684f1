"""docs/tutorial.md, run as it stands in a copy of the recipe."""

import os
import re
import subprocess
import sys
from pathlib import Path

from srefuse.cli.init import copy_recipe

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorial.md"
MARK = "end of a block"


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def lay_out_audio(folder, shared):
    for speaker in (
        line.split()[0]
        for name in ("dev", "eval")
        for line in (shared / "libritel" / name / "spk2gender").read_text().splitlines()
    ):
        sides = sorted((shared / "libritel" / "audio").glob(f"{speaker}-*"))
        for side in {sides[0], sides[len(sides) // 2], sides[-1]}:
            link(folder / "voices" / speaker / side.name, side)
    phones = sorted((shared / "realspeech" / "audio").glob("learner*"))
    for name, file in {"first": phones[0], "second": phones[1], "stranger": phones[4]}.items():
        link(folder / f"{name}.wav", file)
    for file in phones[2::4]:
        link(folder / "phones" / file.name, file)


def test_each_command_runs_and_prints_what_the_page_shows(shared, tmp_path):
    copy_recipe(folder := tmp_path / "recipe")
    lay_out_audio(folder, shared)
    blocks = re.findall(r"^```bash\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    script = "".join(f"{commands}echo {MARK}\n" for commands, _ in blocks)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SREFUSE_")}
    environment |= {"SREFUSE_PYTHON": sys.executable, "SREFUSE_NJ": "1"}
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"], cwd=folder, env=environment, capture_output=True, text=True
    )
    (tmp_path / "output.txt").write_text(done.stdout)
    assert done.returncode == 0, done.stdout

    def words(text):
        """Figures differ between processors, and with them the marks of significance."""
        return re.findall(r"[A-Za-z_]{2,}", text)

    assert sum(bool(shown) for _, shown in blocks) == 5
    for (_, shown), printed in zip(blocks, done.stdout.split(MARK)[:-1], strict=True):
        remaining = iter(words(printed))
        assert [word for word in words(shown) if word not in remaining] == [], printed
