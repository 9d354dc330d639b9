import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from mner.models.calibration import Calibration


def test_the_fit_is_that_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(2, 3, 20_000).clip(-9, 9)
    are_right = rng.random(len(log_odds)) < 1 / (1 + np.exp(0.7 - 0.4 * log_odds))
    ours = Calibration.fit(1 / (1 + np.exp(-log_odds)), are_right)
    theirs = LogisticRegression().fit(log_odds[:, None], are_right)
    expected = theirs.coef_.item(), theirs.intercept_.item()
    assert (ours.slope, ours.bias) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("are_right", [[], [True] * 50, [False] * 50, [True] * 25 + [False] * 25])
def test_scores_keep_their_order_whatever_the_dev_set(are_right):
    calibration = Calibration.fit(np.linspace(0, 1, len(are_right)), are_right)
    scores = calibration([0, 0.2, 0.9, 1])
    assert 0 <= scores[0] < scores[1] < scores[2] < scores[3] <= 1
