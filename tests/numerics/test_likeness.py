import numpy as np
import pytest

from srefuse.corpus.identities import alike_groups
from srefuse.corpus.voices import Voice
from srefuse.numerics import likeness


def halves_of(people, seed):
    """Each label's two vectors: its person's, a group's that many share, and noise."""
    rng = np.random.default_rng(seed)
    voices, groups = rng.normal(size=(max(people) + 1, 1, 600)), 2 * rng.normal(size=(2, 1, 600))
    return (voices[people] + groups[np.array(people) % 2] + rng.normal(size=(len(people), 2, 600))).astype("f4")


@pytest.mark.parametrize("seed", range(5))
def test_only_the_labels_of_one_person_are_grouped(seed):
    def groups(people, different=()):
        voices = {f"l{n}": Voice(halves, None) for n, halves in enumerate(halves_of(people, seed))}
        return sorted(alike_groups(voices, different, []))

    assert groups([*range(60)]) == []
    assert groups([*range(60), 3, 3, 7]) == [["l3", "l60", "l61"], ["l7", "l62"]]
    assert groups([*range(60), 3, 3, 7], [["l3", "l60", "l61"], ["l62", "l7"]]) == []


def test_blocks_do_not_change_the_pairs(monkeypatch):
    halves = halves_of([*range(40), 1], 0)
    whole = likeness.nearest_pairs(halves)
    monkeypatch.setattr(likeness, "BLOCK", 7)
    np.testing.assert_allclose(likeness.nearest_pairs(halves), whole, atol=1e-3)
