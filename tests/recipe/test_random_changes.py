"""After any sequence of changes, a run that succeeds gives the scores of a run in a new folder.

A run here is run.sh's own start, then its steps. Each is a fork of this process, which spares every run its imports.
"""

import multiprocessing
import os
import random
import re
import runpy
import shlex
import shutil
import sys
import time
import traceback

import numpy as np
import pytest
import soundfile
from recipe_runs import PRESET, bursts, write_corpus

from srefuse.cli import _start
from srefuse.cli._steps import import_working_modules
from srefuse.engine.tasks import use_one_thread
from srefuse.errors import run_program
from srefuse.files.archive import read_ark, write_entry
from srefuse.numerics.cepstra import power_spectrum
from srefuse.numerics.gmm import train_gmm
from srefuse.sources import LIBRARY, find_recipe, source_digests

SEEDS = os.environ.get("CHANGE_SEEDS", "1").split()
ROUNDS, LAST_STAGE = 7, 9
SCORES = "exp/scores/*/*/[!.]*"
SETTINGS = {
    "features.mfcc.low": [100, 200],
    "models.ubm_8.passes": [1, 2],
    "models.ubm_8.augmented": ["false", "true"],
    "systems.cosine_8.augmented": ["false", "true"],
    "augment.copies": [1, 2],
    "cohort.size": [200, 5],
    "compress": ["false", "true"],
    "systems.gmm_mfcc.norm": ["t", "s"],
    "fusion.logistic.prior": [0.1, 0.5],
}


def steps_of_run_sh():
    """(stage, the words of a call) of each step."""
    text = (find_recipe() / "run.sh").read_text().replace("$steps", "steps").replace("$recipe/", "")
    blocks = re.findall(r"^if stage (\d+) .*?\n(.*?)^fi", text, re.MULTILINE | re.DOTALL)
    return [(int(stage), shlex.split(line)[1:]) for stage, block in blocks for line in block.splitlines()]


def forked(function):
    """Whether the function succeeds. Anything but a clear error fails the test."""
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            function()
            os._exit(0)
        except SystemExit as end:
            sys.stdout.flush()
            for worker in multiprocessing.active_children():
                worker.kill()
            os._exit(end.code or 0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 2)
    return status == 0


class Experiment:
    def __init__(self, folder, seed):
        self.folder, self.corpus, self.work = folder, folder / "corpus", folder / "work"
        self.rng, self.settings, self.yours = random.Random(seed), {}, {}
        write_corpus(self.corpus)
        (folder / "tiny.toml").write_text(PRESET.replace("combiners = []", 'combiners = ["logistic"]'))

    def run(self, work, first=0, last=LAST_STAGE):
        options = [f"--corpus={self.corpus}", f"--work={work}", f"--config={self.folder}/tiny.toml", f"--stage={first}"]
        options += [f"--set={key}={value}" for key, value in self.settings.items()]

        def step(script, *words):
            sys.argv = [script, "--nj=1", *({"$work": str(work), "$corpus": str(self.corpus)}.get(w, w) for w in words)]
            runpy.run_path(str(find_recipe() / script), run_name="__main__")

        return forked(lambda: run_program(lambda: _start.start(_start.parse(options), os.getpid()) and 0)) and all(
            forked(lambda call=call: step(*call)) for stage, call in steps_of_run_sh() if first <= stage <= last
        )

    def fresh_scores(self):
        work = self.folder / "fresh"
        shutil.rmtree(work, ignore_errors=True)
        for is_table in (True, False) if self.yours else ():
            assert self.run(work, last=0)
            for name in (name for name in self.yours if name.endswith("segments") == is_table):
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                (work / name).write_bytes(self.yours[name])
        assert self.run(work)
        return scores(work)

    def change_a_setting(self):
        key = self.rng.choice(list(SETTINGS))
        self.settings[key] = next(value for value in SETTINGS[key][::-1] if value != self.settings.get(key))

    def change_audio(self):
        path = self.rng.choice(sorted((self.corpus / "audio").iterdir()))
        soundfile.write(path, bursts(*self.rng.sample(range(999), 2), soundfile.info(path).duration), 8000)

    def change_a_table(self):
        tables = self.rng.choice([["background/utt2spk", "background/wav.scp"], ["eval/trials/1side-1side"]])
        for path in (self.corpus / table for table in tables):
            path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    def put_your_file(self):
        name = self.rng.choice(["data/dev/segments", "exp/scores/cosine_8/dev/1side-1side", "dev", "background"])
        if name.endswith("segments"):  # short sides call for cuts
            self.put(name, re.sub(rb" 1\.\d+ 3", f" {self.rng.uniform(1.6, 1.9):.2f} 3".encode(), self.read(name)))
        elif "/" in name:
            self.put(name, re.sub(rb"\S+\n", lambda _: f"{self.rng.random()}\n".encode(), self.read(name)))
        else:
            name, scale = f"data/{name}/mfcc.ark", np.float32(self.rng.uniform(0.5, 0.9))
            with (self.folder / "ark").open("wb") as file:
                for key, _, array in read_ark(self.work / name):
                    write_entry(file, key, array * scale)
            self.put(name, (self.folder / "ark").read_bytes())

    def read(self, name):
        return (self.work / name).read_bytes()

    def put(self, name, content):
        self.yours[name] = content
        (self.work / name).write_bytes(content)

    def touch_yours(self):
        for name in self.yours:
            (self.work / name).touch()

    def remove_yours(self):
        for name in self.yours:
            (self.work / name).unlink()
        self.yours.clear()


def scores(work):
    lines = ((path, line.split()) for path in work.glob(SCORES) for line in path.read_text().splitlines())
    return {(*path.parts[-3:], model, test): float(score) for path, (model, test, score) in lines}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_run_that_succeeds_equals_a_fresh_one(tmp_path, seed):
    # These happen once, before the forks.
    train_gmm(np.log(power_spectrum(bursts(0, 0).astype(np.float32))), 2, 1)
    import_working_modules()
    source_digests(*LIBRARY.rglob("*.py"))
    use_one_thread()
    lab = Experiment(tmp_path, seed)
    changes = [lab.change_a_setting, lab.change_a_setting, lab.change_audio, lab.change_a_table, lab.put_your_file]
    assert lab.run(lab.work)
    for _ in range(ROUNDS):
        for change in lab.rng.sample(changes, lab.rng.randint(1, 2)):
            change()
            time.sleep(0.01)  # for the file system's clock
        # A refusal is answered as its message advises: start at stage 0, then vouch for your files, then remove them.
        if not (lab.run(lab.work, lab.rng.choice([0, 1, 3, 5, 9])) or lab.run(lab.work)):
            lab.touch_yours()
            if not lab.run(lab.work):
                lab.remove_yours()
                assert lab.run(lab.work)
        assert all(lab.read(name) == content for name, content in lab.yours.items())
        # Beside a score file of the user's, the conditions that are scored with it may differ in their last digit.
        tolerance = 1e-3 if any("scores" in name for name in lab.yours) else 0
        assert len(list(lab.work.glob(SCORES))) == 12
        assert scores(lab.work) == pytest.approx(lab.fresh_scores(), abs=tolerance, rel=0), (lab.settings, *lab.yours)
