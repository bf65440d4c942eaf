import numpy as np
import pytest
from small_models import random_model

import anchormdp as am


def losses(mdp, solution, **options):
    return am.action_losses(mdp, solution, **options)["loss"].to_numpy().reshape(mdp.n_states, -1)


@pytest.mark.parametrize("seed", range(10))
def test_discounted_and_finite_losses_match_plain_iteration(seed):
    mdp, P, R = random_model(np.random.default_rng(seed))
    Q = [np.zeros_like(R)]
    for _ in range(400):
        Q.append(R + 0.9 * P @ Q[-1].min(axis=1))
    gaps = [q - q.min(axis=1, keepdims=True) for q in Q]
    np.testing.assert_allclose(losses(mdp, am.solve(mdp, discount=0.9, minimize=True)), gaps[-1], atol=1e-4)
    finite = am.solve(mdp, discount=0.9, horizon=4, minimize=True)
    for step in range(4):
        np.testing.assert_allclose(losses(mdp, finite, step=step), gaps[4 - step], atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_values_match_plain_iteration_also_under_a_random_policy(seed):
    rng = np.random.default_rng(seed)
    mdp, P, R = random_model(rng)
    chances = rng.dirichlet(np.ones(R.shape[1]), len(R))
    Q = [np.zeros_like(R)]
    for _ in range(400):
        Q.append(R + 0.9 * P @ (chances * Q[-1]).sum(axis=1))
    for criterion, step, exact in (({}, 0, Q[-1]), ({"horizon": 5}, 0, Q[5]), ({"horizon": 5}, 3, Q[2])):
        table = am.action_losses(mdp, am.evaluate(mdp, chances, discount=0.9, tol=1e-9, **criterion), step=step)
        np.testing.assert_allclose(table["value"], exact.ravel(), atol=1e-8)
        np.testing.assert_allclose(table["loss"], ((chances * exact).sum(axis=1)[:, None] - exact).ravel(), atol=1e-8)


def test_values_in_a_timed_model_are_per_decision():
    mdp = am.MDP.from_pairs([0, 0], [[1], [1]], cost=[3, 4], duration=[1, 2])
    left = np.exp(-0.1 * np.array([1, 2]))
    best = 4 / (1 - left[1])
    table = am.action_losses(mdp, am.solve(mdp, discount_rate=0.1, sojourn="fixed", tol=1e-9))
    np.testing.assert_allclose(table["value"], [3, 4] + left * best)
    average = am.solve(mdp)  # 2 per unit of time, so the short action costs 1 more than its time is worth
    np.testing.assert_allclose(am.action_losses(mdp, average)["value"] - average.bias[0], [1, 0], atol=1e-5)


def test_ties_are_all_listed_by_label():
    mdp = am.MDP.from_pairs(
        [0, 0, 0, 1],
        [[0, 1], [1, 0], [0, 1], [1, 0]],
        [1, 2, 0.5, 3],
        action=["go", "stay", "crawl", "go"],
        states="ab",
    )
    best = am.solve(mdp)
    assert am.optimal_actions(mdp, best) == {"a": ["go", "stay"], "b": ["go"]}
    assert am.optimal_actions(mdp, best, tol=0.6)["a"] == ["go", "stay", "crawl"]
    assert am.action_losses(mdp, best).row(2)[:4] == ("a", "crawl", pytest.approx(0.5, abs=1e-5), 0)


def test_giving_up_gain_is_an_infinite_loss():
    mdp = am.MDP.from_pairs([0, 0, 1, 2], np.eye(3)[[1, 2, 1, 2]], [2000, 0, 1, 2])
    table = am.action_losses(mdp, am.solve(mdp))
    assert table["loss"].to_list() == [np.inf, 0, 0, 0]
    assert table["gain_loss"].to_list() == pytest.approx([1, 0, 0, 0])
    assert am.optimal_actions(mdp, am.solve(mdp))[0] == [1]


def test_total_reward_losses():
    mdp = am.MDP.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[-1, -2], [0, 0]], layout="ass")
    np.testing.assert_allclose(losses(mdp, am.solve(mdp, discount=1)), [[1, 0], [0, 0]], atol=1e-6)


@pytest.mark.parametrize("rate", [None, 0.3])
def test_a_continuous_time_loss_is_the_gap_in_the_hamilton_jacobi_equation(rate):
    speeds = {"slow": 1.0, "fast": 4.0}

    def events(jobs, speed):
        return [(2.0, jobs + 1, 0.0)] * (jobs < 3) + [(speeds[speed], jobs - 1, 0.0)] * (jobs > 0)

    def earning(jobs, speed):
        return -2.0 * jobs - speeds[speed]

    mdp = am.MDP.from_rates(events, actions=lambda _: speeds, start=[0], reward_rate=earning)
    best = am.solve(mdp, discount_rate=rate, tol=1e-10)
    worth = dict(zip(mdp.states, best.value if rate else best.bias, strict=True))
    for jobs, speed, loss, *_ in am.action_losses(mdp, best).rows():
        flow = earning(jobs, speed) + sum(q * (worth[to] - worth[jobs]) for q, to, _ in events(jobs, speed))
        assert loss == pytest.approx((rate * worth[jobs] if rate else best.value[0]) - flow, abs=1e-8)


def test_a_given_policy_shows_its_improvements_as_negative_losses():
    mdp = am.MDP.from_pairs([0, 0], [[1], [1]], [1, 3])
    given = am.evaluate(mdp, [0])
    assert losses(mdp, given).tolist() == [[0, -2]]
    with pytest.raises(am.ModelError, match="from solve"):
        am.optimal_actions(mdp, given)


def test_another_model_is_refused():
    with pytest.raises(am.ModelError, match="another model"):
        am.action_losses(am.gallery.river_swim(5), am.solve(am.gallery.river_swim(6)))


@pytest.mark.parametrize("name", ["optimal_actions", "action_losses", "verify", "plot", "report"])
def test_a_model_in_place_of_the_solution_is_named(name):
    mdp = am.gallery.river_swim()
    with pytest.raises(am.ModelError, match="order of the arguments"):
        getattr(am, name)(mdp, mdp)
