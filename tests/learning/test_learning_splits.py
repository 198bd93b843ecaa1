import numpy as np

from app.learning.splits import Splitter, repeat_groups
from tests.learning.support import table_of

ROWS = np.arange(600)
RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.permutation(np.repeat([0, 1, 2], [500, 90, 10]))


def test_folds_are_stratified_and_hold_each_row_out_once():
    folds = Splitter(CLASSES, ROWS, None, 0).folds(ROWS, 5)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(ROWS)
    for fold in folds:
        assert list(np.bincount(CLASSES[fold.test])) == [100, 18, 2]
        assert list(np.setdiff1d(ROWS, fold.test)) == list(fold.train)


def test_a_holdout_has_its_share_of_each_class():
    (split,) = Splitter(CLASSES, ROWS, None, 0).holdout(ROWS, 0.2)
    assert list(np.bincount(CLASSES[split.test])) == [100, 18, 2]


def test_groups_stay_whole():
    groups = RANDOM.integers(40, size=600)
    splitter = Splitter(CLASSES, groups, None, 0)
    splits = splitter.folds(ROWS, 5) + splitter.holdout(ROWS, 0.3)
    assert len(splits) == 6
    assert not any(set(groups[split.train]) & set(groups[split.test]) for split in splits)


def test_time_folds_test_on_later_rows_only():
    times = RANDOM.integers(100, size=600).astype(float)
    splitter = Splitter(CLASSES, ROWS, times, 0)
    splits = splitter.folds(ROWS, 4) + splitter.holdout(ROWS, 0.25)
    assert len(splits) == 5
    assert all(times[split.train].max() < times[split.test].min() for split in splits)


def test_a_sample_keeps_a_rare_class():
    counts = np.bincount(CLASSES[Splitter(CLASSES, ROWS, None, 0).sample(ROWS, 60)])
    assert counts[0] == 50
    assert counts[2] >= 4


def test_repeated_rows_are_grouped_unless_chance_would_repeat_them():
    copies = table_of(np.tile(RANDOM.normal(size=(50, 3)), (3, 1)))
    groups = repeat_groups(copies, copies.names, None)
    assert len(set(groups)) == 50
    assert (groups[:50] == groups[50:100]).all()

    coins = table_of(RANDOM.integers(2, size=(300, 3)))
    assert len(set(repeat_groups(coins, coins.names, None))) == 300
