"""What a result says of its own policy: the loss, the estimated value, and its lead over another."""

import numpy as np
import pytest

import anchormdp as am

GARNET = am.gallery.garnet(12, 4, 3, seed=2)
STOCK = am.gallery.lost_sales(8, 2.0)


def true_loss(mdp, found, **criterion):
    return abs(am.solve(mdp, tol=1e-9, **criterion).value - am.evaluate(mdp, found, tol=1e-9, **criterion).value).max()


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.9}, {"horizon": 3}], ids=str)
@pytest.mark.parametrize("mdp", [GARNET, STOCK], ids=["rewards", "costs"])
def test_loss_holds_the_true_loss_at_early_stops(mdp, criterion):
    losses = []
    for size in (1, 5, 50, 2000):
        found = am.learn(mdp, tol=1e-6, max_samples=size * mdp.n_pairs, seed=size, **criterion)
        losses.append(true_loss(mdp, found, **criterion))
        assert losses[-1] - 1e-8 <= found.loss <= found.gap
    assert max(losses) > 1e-3  # or any loss would hold


def test_max_loss_stops_long_before_the_value_is_known():
    river = am.gallery.river_swim()
    quick, slow, both = (
        am.learn(river, **goal) for goal in ({"max_loss": 0.02}, {"tol": 0.02}, {"tol": 0.05, "max_loss": 0.001})
    )
    assert quick.converged and true_loss(river, quick) - 1e-8 <= quick.loss <= 0.02 < quick.gap
    assert quick.samples < slow.samples / 4
    assert both.converged and both.gap <= 0.05 and both.loss <= 0.001


def test_a_budget_that_cannot_prove_max_loss_is_not_converged():
    found = am.learn(GARNET, max_loss=1e-3, max_samples=2000)
    assert found.status == "max_samples" and found.loss > 1e-3


def test_value_estimates_the_returned_policy_without_flattery():
    """All actions are alike, so the one that looks best after 40 draws of each seems about 0.13 better than it is."""
    alike = am.MDP.from_pairs(np.repeat([0, 1], 12), np.full((24, 2), 0.5), np.repeat([0.0, 1.0], 12))
    runs = [am.learn(alike, tol=1e-6, max_samples=24 * 40, seed=seed) for seed in range(12)]
    assert all((run.lower <= run.value).all() and (run.value <= run.upper).all() for run in runs)
    assert np.mean([run.value[0] for run in runs]) == pytest.approx(0.5, abs=0.05)


def test_value_is_far_nearer_the_truth_than_the_bounds_are():
    found = am.learn(STOCK, tol=1e-6, max_samples=300 * STOCK.n_pairs)
    assert abs(found.value - am.evaluate(STOCK, found).value).max() < found.gap / 5


@pytest.mark.parametrize("discount", [None, 0.9])
def test_similar_rules_are_told_apart_before_either_value_is_known(discount):
    """The rules differ by 0.1, in a state that one step in twenty leads to."""

    def step(state, action, rng, n):
        return rng.choice(3, n, p=[0.45, 0.5, 0.05])

    simulator = am.Simulator(step, states=3, actions=2, reward=[[0, 0], [1, 1], [0.5, 0.4]], batched=True)
    rules = {"best": [0, 0, 0], "near": [0, 0, 1]}
    table = am.compare(simulator, rules, discount=discount, tol=1e-6, max_samples=30_000)
    _, lower, upper = table.difference("near")
    truth = -0.005 if discount is None else -0.005 * discount / (1 - discount)
    assert lower[0] <= truth <= upper[0] < 0 and table["best"].lower[0] < table["near"].upper[0]


@pytest.mark.parametrize("discount", [None, 0.9])
def test_the_loss_is_proved_below_the_gap_where_the_advantages_have_no_bound(discount):
    mdp, target = am.gallery.garnet(60, 4, 4, seed=1), 0.02 / (1 - (discount or 0))
    found = am.learn(mdp, discount=discount, max_loss=target)
    assert true_loss(mdp, found, discount=discount) <= found.loss <= target and found.loss < 0.9 * found.gap


@pytest.mark.parametrize("discount", [None, 0.9])
def test_the_loss_of_a_poor_proposal_is_held_closely(discount):
    """Unlike a learned policy's, this loss is most of its bound, so an error in the bound would show."""
    mdp, steps = am.gallery.garnet(60, 4, 4, seed=1), 1 / (1 - (discount or 0))
    policy = am.solve(mdp, discount=discount).policy.copy()
    policy[:3] = (policy[:3] + 1) % 4
    for seed in range(3):
        found = am.learn(mdp, method=lambda *_: policy, discount=discount, max_loss=0.02 * steps, seed=seed)
        assert found.loss / 3 < true_loss(mdp, found, discount=discount) <= found.loss


@pytest.mark.parametrize("discount", [None, 0.9])
def test_a_difference_is_far_narrower_than_its_two_intervals(discount):
    """Two rules with random costs, which order differently at one common level of stock."""

    def step(stock, order, rng, n):
        demand = rng.poisson(2.0, n)
        left = np.maximum(stock + order - demand, 0)
        return left, 8 * (order > 0) + order + 0.5 * left + 6 * np.maximum(demand - stock - order, 0)

    shop = am.Simulator(step, states=9, actions=lambda stock: 9 - stock, cost_range=(0, 120), batched=True)
    rules = {"today": [8, 7, 0, 0, 0, 0, 0, 0, 0], "near": [8, 6, 0, 0, 0, 0, 0, 0, 0]}
    table = am.compare(shop, rules, discount=discount, tol=1e-6, max_samples=1_000_000)
    today, near = (am.evaluate(STOCK, rule, discount=discount, tol=1e-9).value for rule in rules.values())
    _, lower, upper = table.difference("near")
    assert (lower <= near - today).all() and (near - today <= upper).all()
    assert (upper - lower).max() < 0.6 * (table["today"].gap + table["near"].gap)
