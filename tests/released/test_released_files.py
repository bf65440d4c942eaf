"""Files that version 0.1.0 saved open whole, and their runs go on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import released_runs as runs

import anchormdp as am

FIXTURES = Path(__file__).parent / "fixtures"
GAIN = 0.8 * 0.6  # of always calling, which is best
DISCOUNTED = np.array([0, 0.8]) + GAIN  # at a discount of 0.5: this step's reward, and half of GAIN / (1 - 0.5)

# Each checkpoint's simulator and optimum; its whole rounds, their samples and their gap; the samples of the open round.
CHECKPOINTS = {
    "known_rewards": (runs.known_rewards, GAIN, 10, 2614, 0.11638543483892705, 377),
    "random_rewards": (runs.random_rewards, DISCOUNTED, 12, 2467, 0.16425622421198904, 521),
}


def assert_holds(solution, value):
    assert (solution.lower <= value).all() and (value <= solution.upper).all()


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_from_the_middle_of_a_round_goes_on(name, tmp_path):
    simulator, optimum, rounds, samples, gap, ahead = CHECKPOINTS[name]
    path = shutil.copy(FIXTURES / f"{name}.npz", tmp_path)
    as_saved = am.learn(simulator(), resume=path, tol=0.2)
    assert as_saved.converged and as_saved.samples == samples + ahead  # the saved samples alone prove that much
    assert_holds(as_saved, optimum)
    discount = as_saved.criterion.discount
    later = am.learn(simulator(), checkpoint=path, tol=0.05, discount=discount, **runs.SETTINGS)
    last_saved = later.history[rounds - 1]
    assert (last_saved.iteration, last_saved.samples, last_saved.gap) == (rounds, samples, gap)
    assert later.converged and [later.action(state) for state in runs.STATES] == ["call", "call"]
    assert_holds(later, optimum)


def test_a_checkpoint_is_refused_by_another_simulator():
    with pytest.raises(am.ModelError, match="replayed draws differ"):
        am.learn(runs.known_rewards(lambda state, action, rng: "busy"), resume=FIXTURES / "known_rewards.npz")


def test_a_learned_solution_opens_whole_and_goes_on():
    saved = am.load_solution(FIXTURES / "learned.npz")
    assert (list(saved.states), saved.action("idle"), saved.action("busy")) == (runs.STATES, "call", "call")
    assert (saved.lower[0], saved.upper[0]) == (0.4286401023523756, 0.5267797098415967)
    assert (saved.value[0], saved.bias[1]) == (0.4824688694225173, 0.795180173677721)
    assert (saved.status, saved.tol, saved.delta, saved.samples, len(saved.history)) == (
        "converged",
        0.1,
        0.01,
        3430,
        13,
    )
    assert saved.columns["samples"].tolist() == [1312, 1606] and saved.columns["supported"].all()
    # The bounds are worked out again from the saved samples, and may come out a little wider.
    as_saved = am.learn(runs.known_rewards(), resume=saved, tol=0.12)
    assert as_saved.converged and as_saved.samples == saved.samples
    assert_holds(as_saved, GAIN)
    later = am.learn(runs.known_rewards(), resume=saved, tol=0.03)
    assert later.converged and later.history[:13] == saved.history
    assert_holds(later, GAIN)


def test_an_evaluated_random_policy_keeps_its_probabilities():
    saved = am.load_solution(FIXTURES / "random_policy.npz")
    assert saved.evaluated and (saved.lower[0], saved.upper[0]) == (0.4249999999999737, 0.425000000000028)
    assert saved.to_frame()["probability"].to_list() == [0.25, 0.75, 0.25, 0.75]
    gain = 0.8 * (0.25 * 0.2 + 0.75 * 0.6) + 0.1 * 0.25
    for states in (runs.STATES, runs.STATES[::-1]):
        assert am.evaluate(runs.model(states), saved).value == pytest.approx(gain)
