"""A private copy of the recipe with a tiny corpus, and ways to run it and to see what a run did."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from srefuse.cli.init import copy_recipe
from srefuse.files.atomic import write_text

FAULTS = Path(__file__).parent / "recipe" / "faults"
SHARD = r"\.scratch/[^.].*/\d+$"  # the rename that finishes one
STEPS = ["make_features", "train_background", "make_vectors", "enroll", "score"]
STARTER = "import srefuse.stages.step, srefuse.cli._steps as steps; steps.serve(steps.code_state())"
PRESET = """
subsystems = ["gmm_mfcc", "cosine_8"]
combiners = []
side_information = []
compress = false
features.sounds = { detect = false } # the voices are noise
features.mfcc = { low = 100.0 }
models.ubm_mfcc = { features = "mfcc", components = 8, passes = 2 }
systems.gmm_mfcc = { features = "mfcc", ubm = "ubm_mfcc", norm = "t" }
vectors.supervector_8 = { kind = "supervector", features = "mfcc", ubm = "ubm_8", relevance = 4.0 }
models.ubm_8 = { kind = "ubm", features = "mfcc", components = 8, passes = 1, by_gender = false }
systems.cosine_8 = { kind = "cosine", vectors = "supervector_8" }
"""


def bursts(speaker, seed, seconds=2.0):
    """Noise in syllables, each through one of the speaker's own three spectra."""
    rng, spectra = np.random.default_rng(seed), np.random.default_rng(speaker).normal(size=(3, 12))
    syllables = []
    for index in range(round(seconds * 4)):
        gains = np.exp(np.interp(np.linspace(0, 11, 751), range(12), spectra[index % 3]))
        sound = np.fft.irfft(np.fft.rfft(rng.normal(size=1500)) * gains)
        syllables += [0.1 * sound / sound.std(), 0.002 * rng.normal(size=500)]
    return np.concatenate(syllables)


def write_corpus(root):
    """Two conditions that share their tests. The sides of dev are segments, with a second of other sound before."""
    (root / "audio").mkdir(parents=True)
    for number, name in enumerate(["background", "dev", "eval"]):
        speakers = [f"{name}{index}" for index in range(4)]
        sides = {f"{speaker}_{letter}": speaker for speaker in speakers for letter in "abc"}
        for index, side in enumerate(sides):
            samples = bursts(10 * number + index // 3, 100 * number + index, 3 if name == "dev" else 2)
            soundfile.write(root / "audio" / f"{side}.wav", samples, 8000)
        tables = {
            "wav.scp": [f"{side} audio/{side}.wav" for side in sides],
            "utt2spk": [f"{side} {speaker}" for side, speaker in sides.items()],
        }
        if name == "dev":
            tables["segments"] = [f"{side} {side} 1.0 3.0" for side in sides]
        for kind, letters in {"1side": "a", "2side": "ab"}.items() if name != "background" else ():
            tables[f"enroll/{kind}"] = [" ".join([s, *(f"{s}_{letter}" for letter in letters)]) for s in speakers]
            tables[f"trials/{kind}-1side"] = [
                f"{model} {test}_c {'target' if model == test else 'nontarget'}"
                for model in speakers
                for test in speakers
            ]
        for table, lines in tables.items():
            write_text(root / name / table, "".join(f"{line}\n" for line in lines))


class Outcome(NamedTuple):
    status: int
    output: str
    renamed: list[str]  # relative to the work folder

    @property
    def shards(self):
        return [name for name in self.renamed if re.search(SHARD, name)]

    @property
    def made(self):
        """The streams, models and scores that were written."""
        names = (name for name in self.renamed if "/." not in name and not name.endswith(".scp"))
        return {name for name in names if re.match(r"data/.*\.ark$|exp/(models|systems|scores)/", name)}


class Recipe:
    def __init__(self, folder):
        self.folder, self.root, self.corpus = folder, folder / "my recipe", folder / "corpus"
        self.work, self.log = folder / "work", folder / "renames"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SREFUSE_", "PYTHONDONTWRITEBYTECODE"))
        }
        self.environment |= {
            "SREFUSE_PYTHON": sys.executable,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}:{self.root}/utils",
            "PYTHONPATH": f"{self.root}/steps/libs:{FAULTS}",
            "FAULT_LOG": str(self.log),
            "RECIPE_FOLDER": str(self.root),
        }
        copy_recipe(self.root)
        (self.root / "conf" / "tiny.toml").write_text(PRESET)
        write_corpus(self.corpus)

    def command(self, *options, work=None):
        """run.sh up to the subsystems' scores. Later options win."""
        usual = ["--corpus", self.corpus, "--config", "tiny", "--nj", 2, "--stop-stage", 6]
        return [self.root / "run.sh", *usual, "--work", work or self.work, *options]

    def run(self, *options, work=None, **settings):
        return self.call(self.command(*options, work=work), work=work, **settings)

    def step(self, name, *options, work=None, **settings):
        return self.call([self.root / "steps" / f"{name}.py", *options, work or self.work], work=work, **settings)

    def steps(self, *options, first=STEPS[0]):
        """The steps that have work, each with these options, started as run.sh starts them."""
        calls = [[self.root / "steps" / f"{name}.py", *options, self.work] for name in STEPS[STEPS.index(first) :]]
        (self.folder / "requests").write_text("".join(f"{word}\0" for call in calls for word in (len(call), *call)))
        outcome = self.call(["bash", "-c", 'exec python3 -c "$0" 7<requests 8>replies', STARTER])
        assert (self.folder / "replies").read_text() == "0\0" * len(calls), outcome.output
        return outcome

    def call(self, command, status=0, fault="", work=None):
        """`status` is the one expected, or None for any."""
        with self.started(command, fault) as process:
            output = process.communicate(timeout=300)[0]  # which also waits for orphans, as they hold the pipe
        assert status in (None, process.returncode) and "Traceback" not in output.replace("| Traceback", ""), output
        renamed = self.log.read_text().splitlines() if self.log.exists() else []
        return Outcome(process.returncode, output, [name.removeprefix(f"{work or self.work}/") for name in renamed])

    @contextmanager
    def started(self, command, fault=""):
        """In a session of its own, like a terminal's."""
        for path in self.folder.glob(f"{self.log.name}*"):
            path.rmdir() if path.is_dir() else path.unlink()
        with subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment | {"FAULT": fault},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
        ) as process:
            try:
                yield process
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise

    @contextmanager
    def hanging(self, command, pattern=SHARD):
        """A run that is stuck in a job."""
        with self.started(command, f"hang 1 {pattern}") as process:
            wait_until(lambda: Path(f"{self.log}.hanging").exists() or process.poll() is not None)
            assert process.returncode is None, process.communicate()[0]
            yield process

    def scores(self, work=None):
        folder = (work or self.work) / "exp" / "scores"
        return {str(path.relative_to(folder)): path.read_text() for path in folder.glob("*/*/[!.]*")}

    def renew(self):
        """After a test has put the corpus's files back, which gives them new dates."""
        self.restore()
        self.run("--stop-stage", 0)
        shutil.rmtree(self.folder / "pristine")
        shutil.copytree(self.work, self.folder / "pristine")

    def restore(self):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.folder / "pristine", self.work)


@contextmanager
def edited(path, change):
    """`change` takes and returns the file's bytes."""
    original = path.read_bytes()
    assert change(original) != original
    path.write_bytes(change(original))
    try:
        yield
    finally:
        path.write_bytes(original)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def session_members(leader):
    members = []
    for line in subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "stat="], text=True).splitlines():
        process, state = line.split()
        with suppress(OSError):
            members += [int(process)] * (os.getsid(int(process)) == leader and not state.startswith("Z"))
    return members
