"""GMMs of genders and handsets, each adapted from one root (Reynolds 2003)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.kinds._gmm_training import group_statistics, random_sides, shards
from srefuse.kinds.base import LabelledSide, Training
from srefuse.numerics.gmm import Gmm

SIDES_PER_CLASS = 300
MIN_SIDES = 3
RELEVANCE = 16
EVERY = 2  # neighbouring frames say much the same


def adapted_gmms(data: Training, root: Gmm, stream: str, labels: Sequence[str]) -> dict[str, Gmm]:
    """One for each label that enough sides have; "" is no label."""
    classes = defaultdict(list)
    for side, label in zip(data.sides, labels, strict=True):
        classes[label].append(side)
    groups = {name: random_sides(classes[name], SIDES_PER_CLASS) for name in sorted(classes) if name}
    groups = {name: sides for name, sides in groups.items() if len(sides) >= MIN_SIDES}
    if not groups:
        return {"any": root}
    statistics = group_statistics(data, [(root, sides, 1, EVERY) for sides in groups.values()], stream)
    return {name: root.adapted(own, RELEVANCE) for name, own in zip(groups, statistics, strict=True)}


def handset_labels(data: Training, root: Gmm, stream: str, count: int) -> list[str]:
    """From utt2handset, or else from clustering the sides within each gender."""
    if len({side.handset for side in data.sides} - {""}) > 1:
        return [side.handset for side in data.sides]
    data.note(f"the background has no utt2handset, so {count} handset classes are found by clustering")
    vectors = supervectors(data, root, stream)
    genders = np.array([side.gender for side in data.sides])
    for gender in np.unique(genders):
        vectors[genders == gender] -= vectors[genders == gender].mean(axis=0)
    return [f"cluster{index}" for index in k_means(vectors, count)]


def supervectors(data: Training, root: Gmm, stream: str) -> Matrix:
    calls = [(root.to_model(), sides, stream) for sides in shards(data.sides, 128)]
    return np.concatenate([result["vectors"] for result in data.map(_supervectors, calls)])


def k_means(vectors: Matrix, count: int) -> Vector:
    """On the directions in the leading principal components, which gives clusters of fairly even size."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    if len(vectors) <= count:
        return np.arange(len(vectors))
    points = PCA(min(2 * count, *vectors.shape), svd_solver="randomized", random_state=0).fit_transform(vectors)
    return KMeans(count, n_init=4, random_state=0).fit_predict(normalize(points))


def _supervectors(model: Model, sides: Sequence[LabelledSide], stream: str) -> Model:
    root, vectors = Gmm.from_model(model), []
    for side in sides:
        frames = side[stream].reshape(-1, root.means.shape[1])
        vectors.append(root.map_supervector(*root.centred_sums(frames[:: max(len(frames) // 1000, 1)]), RELEVANCE))
    return {"vectors": np.array(vectors, np.float32)}
