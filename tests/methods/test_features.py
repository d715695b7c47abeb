import numpy as np

from faultbound.methods.diagnosis.forest import _scaled_banks, features_at
from faultbound.preprocess.history import History, Stretch

ROWS = np.arange(400)
VALUES = np.random.default_rng(0).normal(size=(400, 4)).cumsum(axis=0).round(1)


def features(values, levels=True):
    banks = _scaled_banks(VALUES, ROWS, ROWS >= 0, levels, True)
    return banks, features_at(banks, History(values, 0 * ROWS, (Stretch(0, 400, 0, 0),), np.arange(len(values))), ROWS)


def test_no_feature_looks_ahead_or_is_spoiled_by_bad_cells():
    changed = VALUES.copy()
    changed[300:310], changed[320, 1], changed[330:, 2] = np.nan, 1e30, np.nan
    np.testing.assert_array_equal(features(changed)[1][:300], features(VALUES)[1][:300])
    assert np.isfinite(features(changed)[1]).all()


def test_the_running_median_and_the_leaders_are_numpys():
    banks, found = features(VALUES, levels=False)
    medians = np.median(np.lib.stride_tricks.sliding_window_view(VALUES[:-1], 15, axis=0), axis=2)
    distances = (VALUES[15:] - medians) / banks.steps
    # The kernel's logarithm is straight between powers of two.
    np.testing.assert_allclose(found[15:, 12:16], np.sign(distances) * np.log2(1 + abs(distances)), atol=0.09)
    np.testing.assert_array_equal(found[:, 28:31], np.sort(abs(found[:, :4]))[:, :0:-1])
