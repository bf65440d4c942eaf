import numpy as np
import pytest

import anchormdp as am


def test_a_long_run_earns_the_gain_of_a_random_policy():
    mdp, policy = am.gallery.river_swim(4), np.tile([0.2, 0.8], (4, 1))
    run = am.simulate(mdp, policy, 200_000)
    assert run["state"][1:].to_list() == run["next_state"][:-1].to_list()
    np.testing.assert_allclose(np.bincount(run["state"]) / len(run), am.occupancy(mdp, policy), atol=0.01)
    assert run["reward"].mean() == pytest.approx(am.evaluate(mdp, policy).value[0], rel=0.05)


def test_the_seed_decides_the_runs():
    mdp = am.gallery.river_swim()
    first, again, other = (am.simulate(mdp, [1] * 6, 50, runs=2, start=3, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert first.filter(step=0).select("run", "state").rows() == [(0, 3), (1, 3)]


def test_continuous_time_is_counted_by_the_clock():
    mdp = am.gallery.service_rate(5, continuous=True)
    best = am.solve(mdp)
    run = am.simulate(mdp, best, 100_000)
    assert run["cost"].sum() / run["duration"].sum() == pytest.approx(best.value[0], rel=0.05)
    assert run["time"][-1] == pytest.approx(run["duration"][:-1].sum())


def test_a_finite_horizon_policy_changes_with_the_step():
    mdp = am.gallery.river_swim()
    best = am.solve(mdp, horizon=12)
    runs = am.simulate(mdp, best, 12, runs=20)
    assert all(action == best.action(state, step) for _, step, state, action, *_ in runs.rows())
    with pytest.raises(am.ModelError, match="horizon is 12"):
        am.simulate(mdp, best, 13)


@pytest.mark.parametrize("batched", [False, True])
def test_a_simulator_gives_its_own_labels_and_amounts(batched):
    def step(state, action, rng, n=None):
        following = (1 - state[0], 7)
        return (following, state[0] + 0.5) if n is None else (np.tile(following, (n, 1)), np.full(n, state[0] + 0.5))

    simulator = am.Simulator(step, states=[(0, 7), (1, 7)], actions=["go"], cost_range=(0, 2), batched=batched)
    assert am.simulate(simulator, lambda _: "go", 2).rows() == [
        (0, 0, "(0, 7)", "go", 0.5, "(1, 7)"),
        (0, 1, "(1, 7)", "go", 1.5, "(0, 7)"),
    ]


@pytest.mark.parametrize("step", [lambda *_: 5, lambda *_: 1 / 0])
def test_a_faulty_simulator_is_named(step):
    with pytest.raises(am.ModelError, match="state 0, action 0"):
        am.simulate(am.Simulator(step, states=2, actions=1, reward=np.zeros((2, 1))), [0, 0])
