"""A front end with `statics` has no file: its readers derive it, unless the user has put a file of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.engine.config import load_config, parse_assignment
from srefuse.engine.plan import make_plan
from srefuse.errors import InputError
from srefuse.files.archive import write_entry
from srefuse.kinds.base import Side
from srefuse.sources import find_recipe
from srefuse.stages.sides import ComputedSide
from srefuse.stages.work import Work

DERIVED = ["tdct", "phone_mfcc", "sri_mfcc", "root_tdct", "root_mfcc_all"]
OPTIONS = ["--set", "compress=true", "--set", "features.mfcc.statics=static_mfcc"]


def plan_with(*settings):
    return make_plan(load_config(find_recipe(), list(map(parse_assignment, settings))), load_config(find_recipe(), []))


class Noise(Side):
    """Speech by its `vad`, with a pause and an intrusion."""

    audio = np.random.default_rng(0).normal(0, 0.1, 16120).astype(np.float32)

    def __getitem__(self, stream):
        sounds = np.repeat([0, 1, 2, 1, 0], 40)
        return {"sounds": sounds, "vad": sounds == 1}[stream]

    def samples(self, rate=8000):
        return self.audio


@pytest.mark.parametrize("name", DERIVED)
def test_derived_frames_are_those_that_the_audio_gives(name):
    def frames(plan):
        nodes = [node for node in plan.values() if "count" in node.settings]
        return ComputedSide(Noise(), {node.name: node.build().extractor({}, {}) for node in nodes})[name]

    derived, stored = plan_with(), plan_with("compress=false")
    assert derived[name].is_derived and "audio" not in derived[name].streams and not stored[name].is_derived
    assert_allclose(frames(derived), frames(stored), atol=2e-3)


@pytest.mark.parametrize("setting", ["filters=30", "count=14", "root=0.2", "low=200", "sounds=''", "statics=''"])
def test_a_table_whose_cepstra_differ_from_its_statics_is_stored(setting):
    node = plan_with(f"features.tdct.{setting}")["tdct"]
    assert not node.is_derived and node.is_compressed and "static_mfcc" not in node.streams and "audio" in node.streams


@pytest.mark.parametrize(("name", "message"), [("mfcc", "deltas = 0"), ("vad", "a front end"), ("statc", "statc")])
def test_statics_must_name_bare_cepstra(name, message):
    with pytest.raises(InputError, match=rf"\[features.tdct\].*{message}"):
        plan_with(f"features.tdct.statics={name}")


def test_readers_follow_its_settings_and_a_users_file(recipe):
    first, ark = recipe.run(*OPTIONS), recipe.work / "data/dev/mfcc.ark"
    derived = recipe.scores()
    assert "data/dev/static_mfcc.ark" in first.made and not list(recipe.work.glob("data/*/mfcc.*"))
    assert not recipe.run(*OPTIONS).made

    changed = recipe.run(*OPTIONS, "--set", "features.mfcc.deltas=1").made
    assert "exp/models/ubm_8.npz" in changed and "data/dev/static_mfcc.ark" not in changed
    assert recipe.scores() != derived
    recipe.run(*OPTIONS)

    work = Work(recipe.work, is_dry=True)
    halved = {name: work.side("dev", name)["mfcc"] / 2 for name in work.data("dev").utterances}
    with ark.open("wb") as file:
        for name, frames in halved.items():
            write_entry(file, name, frames)
    assert "using it as yours" in recipe.run(*OPTIONS).output
    assert {name for name, text in recipe.scores().items() if text != derived[name]} == {
        n for n in derived if "/dev/" in n
    }

    ark.unlink()
    recipe.run(*OPTIONS)
    assert recipe.scores() == derived and not list(recipe.work.glob("data/*/mfcc.*"))
