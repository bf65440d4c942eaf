"""Every kind of claim holds before a rare outcome is seen, and closes on the truth after."""

from types import SimpleNamespace

import pytest
from rare_outcomes import RARE_OUTCOMES, judged, trial


@pytest.mark.parametrize("name", RARE_OUTCOMES)
def test_the_claims_hold_at_early_stops_and_at_the_target(name):
    for seed, budget in enumerate((100, 1000, None)):
        result, false, _ = trial(RARE_OUTCOMES[name], seed=seed, max_samples=budget)
        assert not false
    assert result.converged


def test_the_judge_notices_a_false_interval_and_a_false_loss():
    trap = RARE_OUTCOMES["loss: a rare fall"]
    found, false, misled = trial(trap, max_samples=100)
    assert misled and not false
    claims = {
        name: getattr(found, name) for name in ("states", "notes", "criterion", "action", "lower", "upper", "loss")
    }
    for lie in ({"loss": 0.01}, {"lower": 0.7}, {"upper": 0.7}):
        assert judged(trap, SimpleNamespace(**claims | lie))[0]
