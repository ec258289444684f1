"""Generated trials with known structure, for the tests of fusion."""

from typing import NamedTuple

import numpy as np


class Generated(NamedTuple):
    scores: np.ndarray
    is_target: np.ndarray
    classes: np.ndarray
    speakers: np.ndarray


def generate(seed, trials=6000, systems=4, speakers=60, classes_matter=False, clusters=4):
    """Correlated scores with an effect of each speaker pair. If classes matter, each has one good system."""
    random = np.random.default_rng(seed)
    is_target = random.random(trials) < 0.1
    model = random.integers(speakers, size=trials)
    test = np.where(is_target, model, (model + random.integers(1, speakers, size=trials)) % speakers)
    cluster = random.integers(clusters, size=trials)
    separation = np.tile(np.linspace(2.5, 0.8, systems), (trials, 1))
    if classes_matter:
        separation = np.where(np.arange(systems) == cluster[:, None] % systems, 3.5, 0.3)
    noise = random.normal(size=(trials, systems)) + 0.5 * random.normal(size=(trials, 1))
    noise += 0.3 * random.normal(size=(speakers, speakers, systems))[model, test]
    scores = (noise + separation * is_target[:, None]) * np.arange(1, systems + 1) - 5
    classes = 0.96 * np.eye(clusters)[cluster] + 0.04 / clusters
    return Generated(scores, is_target, classes, np.column_stack([model, test]))
