import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import anchormdp as am
from anchormdp import gallery

EXAMPLES = Path(__file__).parents[2] / "examples"


def row(mdp, state, action):
    """One pair's successors by label, and its reward."""
    pair = next(k for k in range(mdp.n_pairs) if mdp.space.labels(k) == (state, action))
    entries = mdp.P[[pair]]
    return {mdp.states[k]: p for k, p in zip(entries.indices, entries.data, strict=True)}, mdp.reward[pair]


@pytest.mark.parametrize(
    ("goal", "gain", "span"),
    [
        ("restart", 0.025720015, 1.609279),
        ("absorb", 0, 1.666667),
        ("uniform", 0.047097356, 2.899744),
        ("ordinary", 0.478758317, 29.476742),
    ],
)
def test_each_reading_of_the_grids_goal(goal, gain, span):
    best = am.solve(gallery.grid(goal=goal), tol=1e-10)
    assert best.value == pytest.approx(gain, abs=1e-9)
    assert np.ptp(best.bias) == pytest.approx(span, abs=1e-6)


@pytest.mark.parametrize("span", [1, 7.5, 1000])
def test_the_span_family_has_its_span_at_a_fixed_size(span):
    mdp = gallery.span_family(span)
    best = am.solve(mdp, tol=1e-10)
    assert (mdp.n_pairs, set(mdp.reward)) == (16, {0, 1})
    assert (best.value[0], np.ptp(best.bias)) == pytest.approx((0.5, span))


def test_forest_has_the_value_of_its_three_equations():
    assert am.solve(gallery.forest(), discount=0.9, tol=1e-9).value == pytest.approx([26.244, 29.484, 33.484])


def test_river_swim_earns_its_time_at_the_far_bank():
    share = np.cumprod([1, 0.6 / 0.05, 7, 7, 7, 0.35 / 0.4])
    assert am.solve(gallery.river_swim(), tol=1e-9).value == pytest.approx(share[-1] / share.sum())


@pytest.mark.parametrize(("states", "successors"), [(8, 2), (5, 3)])
def test_garnet_draws_every_set_of_successors_equally_often(states, successors):
    mdp = gallery.garnet(states, 2000, successors, seed=1)
    sets, counts = np.unique(mdp.P.indices.reshape(mdp.n_pairs, successors), axis=0, return_counts=True)
    assert np.array_equal(sets, list(combinations(range(states), successors)))
    assert stats.chisquare(counts).pvalue > 1e-3


def test_random_models_follow_their_seed():
    first, again, other = (gallery.random_tabular(6, 2, seed).P.toarray() for seed in (3, 3, 4))
    assert np.array_equal(first, again) and not np.array_equal(first, other) and first.all()


def test_lost_sales():
    law, demand = stats.poisson(4.0), np.arange(100)
    successors, cost = row(gallery.lost_sales(), 1, 2)
    assert successors == pytest.approx({3: law.pmf(0), 2: law.pmf(1), 1: law.pmf(2), 0: law.sf(2)})
    assert cost == pytest.approx(8 + 2 + law.pmf(demand) @ np.maximum(0.5 * (3 - demand), 6 * (demand - 3)))


def test_perishable_sells_the_oldest_first():
    law = np.append(stats.poisson.pmf(range(4), 3), stats.poisson.sf(3, 3))
    successors, cost = row(gallery.perishable(lifetime=2, max_order=3, max_demand=4), (1, 2), 3)
    assert successors == pytest.approx({(2, 3): law[:2].sum(), (1, 3): law[2], (0, 3): law[3:].sum()})
    assert cost == pytest.approx(3 + law @ [2 + 0.4, 0.4, 0.2, 0, 4])


@pytest.mark.parametrize("lifetime", [1, 2])
def test_the_perishable_simulator_is_its_model(lifetime):
    settings = {"lifetime": lifetime, "max_order": 2, "demand": 1.0, "max_demand": 4}
    exact = am.solve(gallery.perishable(**settings)).value[0]
    learned = am.learn(gallery.perishable_simulator(**settings), tol=0.03, seed=0)
    assert learned.lower[0] <= exact <= learned.upper[0]


def test_maintenance():
    mdp = gallery.maintenance(levels=6)
    assert row(mdp, 2, "run") == (pytest.approx({2: 0.96 * 0.7, 3: 0.96 * 0.3, 5: 0.04}), 4)
    assert row(mdp, 4, "repair") == ({2: 1}, 12)
    assert (mdp.space.actions_of(5), row(mdp, 5, "replace")) == (["replace"], ({0: 1}, 90))


def test_a_queue_at_one_rate_has_the_cost_of_its_geometric_law():
    share = 0.5 ** np.arange(7) / (2 - 0.5**6)
    cost = share @ np.arange(7) + 100 * share[-1] + 2 * 2**2
    assert am.solve(gallery.service_rate(6, rates=[2]), tol=1e-9).value == pytest.approx(cost)


def test_a_long_tandem_is_two_independent_queues():
    assert am.solve(gallery.tandem(25, rates=[3]), tol=1e-7).value == pytest.approx(0.5 + 1.5 * 0.5 + 2 * 18)


@pytest.mark.parametrize("queue", [gallery.service_rate, gallery.tandem])
def test_discrete_and_continuous_queues_have_one_gain(queue):
    discrete, continuous = (am.solve(queue(5, 1.3, continuous=flag), tol=1e-9) for flag in (False, True))
    assert discrete.value == pytest.approx(continuous.value, abs=1e-8)


@pytest.mark.parametrize("name", sorted(set(gallery.__all__) - {"perishable_simulator"}))
def test_every_model_serves_as_a_simulator(name):
    mdp = getattr(gallery, name)(
        *{"perishable": [2], "grid": [4], "tandem": [3], "platelets": [2], "two_perishables": [2, (1, 1), (2, 1)]}.get(
            name, []
        )
    )
    gain = am.solve(mdp).value[0]
    learned = am.learn(am.Simulator.from_model(mdp), max_samples=200_000, seed=0)
    assert np.isfinite(learned.gap) and learned.lower[0] <= gain <= learned.upper[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gallery.grid(goal="absorbing"), "Did you mean 'absorb'"),
        (lambda: gallery.grid(slip=0.6), "slip is 0.6"),
        (lambda: gallery.garnet(3, 2, 4), "successors is 4"),
        (lambda: gallery.span_family(0.5), "span is 0.5"),
        (lambda: gallery.service_rate(rates=[-1]), "rate is -1"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(am.ModelError, match=message):
        build()


@pytest.mark.parametrize(("script", "shown"), [("stock_room.py", "order"), ("repair_shop.py", "time at the cap")])
def test_the_examples_run(script, shown, capsys):
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert shown in capsys.readouterr().out
