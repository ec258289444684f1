import numpy as np
from generated_scores import generate

from srefuse.numerics.speakers import linked, speaker_folds


def test_folds_share_no_speaker_and_hold_out_each_target_once_a_repeat():
    data = generate(0, speakers=21)
    folds = list(speaker_folds(data.speakers.astype(str), data.is_target, folds=4, repeats=2))
    assert len(folds) == 8
    for training, held_out in folds:
        assert not set(data.speakers[training].ravel()) & set(data.speakers[held_out].ravel())
    times_held_out = np.bincount(np.concatenate([rows for _, rows in folds]), minlength=len(data.is_target))
    assert (times_held_out[data.is_target] == 2).all()


def test_too_few_speakers_give_no_fold():
    assert not list(speaker_folds(np.array([[0, 0], [0, 1], [1, 1]]), np.array([True, False, True]), folds=2))


def test_links_are_followed_through():
    assert linked(5, np.array([[0, 3], [4, 3]])).tolist() == [0, 1, 2, 0, 0]
