"""Sides without sound, in every set and among those that are augmented."""

import numpy as np
import soundfile
from recipe_runs import Recipe


def test_silent_and_empty_sides_score_zero_and_drop_no_trial(tmp_path):
    recipe = Recipe(tmp_path.resolve())
    for number, name in enumerate(["background", "dev", "eval"]):
        soundfile.write(recipe.corpus / "audio" / f"{name}0_a.wav", np.zeros(24000 + number), 8000)
    for name in ("background", "eval"):  # the sides of dev are segments, which cannot be empty
        soundfile.write(recipe.corpus / "audio" / f"{name}1_c.wav", np.zeros(0), 8000)
    recipe.run("--set", "systems.cosine_8.augmented=true", "--nj", 1)
    for system in ("gmm_mfcc", "cosine_8"):
        rows = [line.split() for line in recipe.scores()[f"{system}/eval/1side-1side"].splitlines()]
        assert len(rows) == 16 and np.isfinite([float(score) for *_, score in rows]).all()
        assert all((float(score) == 0) == (model == "eval0" or test == "eval1_c") for model, test, score in rows)
