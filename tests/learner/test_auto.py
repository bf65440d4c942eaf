"""The default learner, through `learn`."""

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets, awkward_model
from sampling_aids import essence
from scipy.sparse import block_diag
from traps import TRAPS, failures, model_of

import anchormdp as am
from anchormdp.core.monitor import Monitor
from anchormdp.learning.methods.auto import Auto, empirical
from anchormdp.linalg.chain_solver import ChainSolver

STAY, GO = [1, 0], [0, 1]


def stock_room(most=200, unit=1.0):
    """`gallery.lost_sales()` with its costs drawn."""

    def step(stock, order, rng, n):
        demand = rng.poisson(4.0, n)
        left = np.maximum(stock + order - demand, 0)
        return left, unit * (8 * (order > 0) + order + 0.5 * left + 6 * np.maximum(demand - stock - order, 0))

    return am.Simulator(step, states=21, actions=lambda stock: 21 - stock, cost_range=(0, most * unit), batched=True)


def assert_certifies(found, mdp, **criterion):
    for truth in (am.solve(mdp, **criterion), am.evaluate(mdp, found, **criterion)):
        assert (found.lower <= truth.upper).all() and (truth.lower <= found.upper).all()


@pytest.mark.parametrize("seed", range(120))
def test_bounds_hold_against_exact_enumeration(seed):
    mdp, exact, best = awkward_model(seed)
    discount, limit = (None, None, 0.9, 0.999)[seed % 4], (3, 40, 1000, 30_000, 30_000)[seed % 5]
    source = am.Simulator.from_model(mdp, declare_successors=seed % 2 == 0) if seed % 3 == 0 else mdp
    try:
        found = am.learn(source, discount=discount, delta=1e-4, seed=seed, max_samples=limit if seed % 3 < 2 else None)
    except am.NotConverged as error:
        found = error.solution
        assert found.status == "stalled" and discount is None
    assert_brackets(found, exact.optimum(best, discount=discount), exact.value(found.policy.tolist(), discount))


@pytest.mark.parametrize("name", TRAPS)
def test_coverage_on_traps(name):
    assert failures(name, range(12), delta=0.05) <= 1
    assert failures(name, range(3), delta=0.01, discount=0.95, noisy=True) == 0


def test_the_grid_is_certified_from_a_black_box():
    found = am.learn(am.Simulator.from_model(am.gallery.grid(21)), tol=0.005)
    assert found.converged and found.gap <= 0.005 and found.samples < 2e7
    assert found.lower[0] <= 0.025720015 <= found.upper[0]
    assert_certifies(found, am.gallery.grid(21))


@pytest.mark.parametrize("discount", [None, 0.0, 0.9, 0.999])
def test_random_costs_and_actions_that_depend_on_the_state(discount):
    found, mdp = am.learn(stock_room(), discount=discount), am.gallery.lost_sales()
    assert found.converged and 0.005 < ((found.upper - found.lower) / found.value).max() <= 0.01
    assert_certifies(found, mdp, discount=discount)
    assert found.value == pytest.approx(am.evaluate(mdp, found, discount=discount).value, abs=found.tol / 2)


def test_rows_twenty_times_as_wide_cost_a_few_times_the_samples():
    narrow, wide = (am.learn(am.gallery.garnet(200, 5, successors), tol=0.01) for successors in (10, 200))
    assert narrow.samples < 7e5 and wide.samples < 2.2e6
    assert_certifies(wide, am.gallery.garnet(200, 5, 200))


def test_a_generous_range_costs_little_and_leaves_tol_alone():
    tight, generous = ([am.learn(stock_room(most), seed=seed) for seed in range(4)] for most in (150, 1000))
    assert sum(run.samples for run in generous) < 2.5 * sum(run.samples for run in tight)
    assert [run.tol for run in generous] == pytest.approx([run.tol for run in tight], rel=0.01)


@pytest.mark.parametrize(("side", "share"), [(7, 0.9), (14, 0.7)])
def test_declared_successors_save_samples(side, share):
    mdp = am.gallery.grid(side)
    blind, told = (am.learn(am.Simulator.from_model(mdp, declare_successors=flag), tol=0.02) for flag in (False, True))
    assert told.samples < share * blind.samples
    assert_certifies(told, mdp)


def test_declared_deterministic_rows_need_one_batch():
    P, reward, _ = TRAPS["deterministic rows"]
    found = am.learn(am.Simulator.from_model(model_of(P, reward), declare_successors=True), tol=1e-8)
    assert found.iterations == 1 and found.value == pytest.approx(1 / 3)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_rescaled_rewards_rescale_the_result(unit):
    plain, scaled = (am.learn(stock_room(unit=u), max_samples=100_000) for u in (1.0, unit))
    assert scaled.tol / unit == pytest.approx(plain.tol) and scaled.upper / unit == pytest.approx(plain.upper)


def test_a_huge_penalty_on_an_unused_action_changes_nothing():
    P, reward, _ = TRAPS["periodic"]
    plain, guarded = (
        am.learn(model_of(P, reward)),
        am.learn(model_of([[*r, r[0]] for r in P], [[*r, -1e15] for r in reward])),
    )
    assert guarded.tol == pytest.approx(plain.tol, rel=0.02) and guarded.samples < 1.5 * plain.samples


@pytest.mark.parametrize(
    ("P", "reward", "floor"),
    [
        ([[[0.5, 0.5]], [[0.5, 0.5]]], [[1], [-1]], 1e-3),  # rewards that cancel
        ([[[0.5, 0.5]], [GO]], [[1], [0]], 1e-5),  # rewards that end
        ([[STAY, GO], [STAY]], [[0, -2], [0]], 2e-5),  # doing nothing is best
        ([[STAY], [STAY]], [[0], [0]], 0),
    ],
)
def test_the_default_tol_has_a_floor_near_zero(P, reward, floor):
    found = am.learn(model_of(P, reward))
    assert found.converged and found.tol == pytest.approx(floor, rel=0.01)
    assert found.lower[0] <= 0 <= found.upper[0]


def test_a_constant_in_every_reward_leaves_the_default_tol_alone():
    P, reward, _ = TRAPS["periodic"]
    plain, raised = (am.learn(model_of(P, [[r + constant for r in row] for row in reward])) for constant in (0, 500))
    assert raised.tol == pytest.approx(plain.tol, rel=0.05)


def test_a_far_state_leaves_the_others_their_own_accuracy():
    mixing = [[0.5, 0.5, 0]], [[0.2, 0.8, 0]]
    mdp = model_of([*mixing, [[0, 0, 1]]], [[0], [1], [1e6]])
    found = am.learn(am.Simulator.from_model(mdp, declare_successors=True), discount=0.9)
    assert (found.upper - found.lower <= 0.01 * found.value).all()


def test_a_simulator_that_changes_in_mid_run_is_an_error():
    drawn = []

    def step(state, action, rng):
        drawn.append(state)
        return int(rng.random() < (0.1 if len(drawn) < 20_000 else 0.9))

    with pytest.raises(am.ModelError, match="lower bound passed the upper"):
        am.learn(am.Simulator(step, states=2, actions=1, reward=[0, 1]), tol=1e-3)


def test_differing_gains_stall_with_valid_bounds_and_both_causes():
    P, reward = [[[0.5, 0.5, 0]], [[0.3, 0.7, 0]], [[0, 0, 1]]], [[1], [0.5], [0.1]]
    with pytest.raises(am.NotConverged, match=r"gain differs between states.*very rare transition") as caught:
        am.learn(am.Simulator.from_model(model_of(P, reward)))
    found = caught.value.solution
    assert found.status == "stalled" and found.samples < 2e7
    assert_brackets(found, ExactModel(P, reward).optimum())


def test_two_closed_classes_stall_until_their_successors_are_declared():
    first, second = am.gallery.garnet(40, 3, 4, seed=0), am.gallery.garnet(40, 3, 4, seed=1)
    P = block_diag([first.P, second.P], format="csr")
    mdp = am.MDP.from_pairs(np.repeat(np.arange(80), 3), P, np.append(first.reward, second.reward / 2))
    with pytest.raises(am.NotConverged, match="multichain") as caught:
        am.learn(am.Simulator.from_model(mdp), method=Auto(patience=10**5))
    assert caught.value.solution.samples < 10**6
    assert_certifies(caught.value.solution, mdp)
    closed = am.learn(am.Simulator.from_model(mdp, declare_successors=True), tol=0.02)
    assert closed.converged
    assert_certifies(closed, mdp)


def test_more_patience_finds_the_rare_transition():
    simulator = am.Simulator.from_model(model_of([[STAY], [[2e-5, 1 - 2e-5]]], [[1], [0]]))
    with pytest.raises(am.NotConverged) as caught:
        am.learn(simulator, tol=0.5, method=Auto(patience=2000))
    found = am.learn(simulator, tol=0.5, resume=caught.value.solution)
    assert found.converged and found.lower[0] <= 1 <= found.upper[0]


def test_a_slow_model_that_closes_is_not_called_stalled():
    """On a long cycle the gap stays flat while the samples grow a thousandfold."""
    n = 300
    mdp = am.MDP.from_pairs(np.arange(n), np.roll(np.eye(n), 1, axis=1), np.cos(2 * np.pi * np.arange(n) / n))
    assert am.learn(mdp, tol=0.05, method=Auto(patience=1)).converged


def test_a_hopeless_tol_ends_soon():
    with pytest.raises(am.NotConverged, match="budget") as caught:
        am.learn(am.Simulator.from_model(am.gallery.river_swim()), tol=1e-9, method=Auto(patience=10**5))
    assert caught.value.solution.status == "budget" and caught.value.solution.samples < 10**6


@pytest.mark.parametrize("limit", [1, 100, 5000, 123_456])
def test_max_samples_is_used_to_the_last(limit):
    found = am.learn(stock_room(), max_samples=limit)
    assert (found.status, found.samples) == ("max_samples", limit)
    assert_certifies(found, am.gallery.lost_sales())


@pytest.mark.parametrize("discount", [None, 0.9])
def test_a_resumed_run_ends_as_an_undisturbed_one(discount):
    settings = {"discount": discount, "tol": 0.5 / (1 - (discount or 0))}
    whole, part = am.learn(stock_room(), **settings), am.learn(stock_room(), max_iterations=7, **settings)
    assert essence(am.learn(stock_room(), resume=part, **settings)) == essence(whole)


def test_going_on_to_a_tighter_tol_keeps_the_samples():
    mdp = am.gallery.lost_sales()
    resumed = direct = 0
    for seed in range(6):  # a late change of policy can cost a single run half as much again
        first = am.learn(mdp, tol=0.2, seed=seed)
        further = am.learn(mdp, tol=0.1, resume=first)
        assert further.gap <= 0.1 and first.samples < further.samples
        resumed, direct = resumed + further.samples, direct + am.learn(mdp, tol=0.1, seed=seed).samples
    assert resumed < 1.15 * direct
    assert am.learn(mdp, tol=0.3, resume=further).samples == further.samples


def test_a_first_batch_that_was_cut_short_is_completed():
    mdp = am.gallery.lost_sales()
    assert am.learn(mdp, resume=am.learn(mdp, max_samples=50)).samples < 1.3 * am.learn(mdp).samples


def test_columns_mark_the_state_that_is_never_visited():
    common, unreached = [[0.8, 0.2, 0], [0.2, 0.8, 0]], [[0.5, 0.5, 0], [0.52, 0.48, 0]]
    found = am.learn(model_of([common, common, unreached], [[1, 1], [0, 0], [0, 0]]), tol=0.001, max_samples=50_000)
    assert found.columns["supported"].tolist() == [True, True, False]
    assert found.columns["occupancy"] == pytest.approx([0.8, 0.2, 0], abs=0.01)
    assert found.columns["samples"].sum() == found.samples
    assert found.bias[:2] == pytest.approx([0, -1], abs=0.02)


def test_the_time_left_is_estimated():
    told = []
    am.learn(stock_room(), progress=told.append)
    by_round = {report.record.iteration: report.seconds_left for report in told}
    estimates = [left for left in by_round.values() if left is not None]
    assert len(estimates) > 10 and min(estimates) >= 0 and estimates[-1] == 0 < estimates[-5]


def test_a_long_solve_hears_the_time_limit(monkeypatch):
    """Once there are bounds, the linear solves in the search for them report progress, where a run can stop."""
    told, heard, solve = [], [], ChainSolver.converge

    def watched(*arguments, **keywords):
        before, solution = len(told), solve(*arguments, **keywords)
        if told[-1].record.iteration in (1, 2):
            heard.append(len(told) > before)
        return solution

    def step(state, action, rng, n):
        return (state + action + rng.integers(-2, 2, n)).clip(0, 199)

    monkeypatch.setattr(ChainSolver, "converge", watched)
    queue = am.Simulator(step, states=200, actions=2, cost=lambda state, action: state, batched=True)
    am.learn(queue, max_iterations=3, progress=told.append)
    assert sum(heard) >= 4


def test_an_average_over_endless_states_stalls_and_names_the_remedy():
    def step(age, action, rng, n):
        return (age + 1) * (rng.random(n) < 0.3), np.full(n, float(age == 0))

    machine = am.Simulator(step, start=0, actions=1, reward_range=(0, 1), batched=True)
    with pytest.raises(am.NotConverged, match="Cap what grows") as caught:
        am.learn(machine, tol=0.05, method=Auto(patience=10**6))
    assert caught.value.solution.lower[0] <= 0.7 <= caught.value.solution.upper[0]
    assert am.learn(machine, discount=0.5, tol=0.05).converged


def test_endless_states_are_reported_long_before_a_limit_ends_the_run():
    def step(jobs, action, rng, n):
        return np.maximum(jobs + rng.choice([-1, 1], n, p=[0.7, 0.3]), 0), np.full(n, min(jobs, 9))

    told, queue = [], am.Simulator(step, start=0, actions=1, cost_range=(0, 9), batched=True)
    found = am.learn(queue, max_iterations=12, progress=told.append)
    first = next(report for report in told if "New states keep turning up" in report.message)
    assert first.record.samples < 100_000 and "Cap what grows" in found.notes[-1]


def test_a_long_capped_queue_is_explored_to_its_end():
    def step(jobs, action, rng, n):
        return np.clip(jobs + rng.choice([-1, 1], n, p=[0.8, 0.2]), 0, 299), np.full(n, min(jobs, 9))

    found = am.learn(am.Simulator(step, start=0, actions=1, cost_range=(0, 9), batched=True), max_samples=50_000)
    assert found.n_states == 300 and not any("keep turning up" in note for note in found.notes)


def test_a_solve_of_the_counts_hears_the_time_limit(monkeypatch):
    """The clock runs out as the third solve begins, and the run ends within it."""
    solves, solve = [], empirical.solve_as_far_as_possible

    def watched(*arguments, **keywords):
        solves.append(None)
        solves[-1] = found = solve(*arguments, **keywords)
        return found

    monkeypatch.setattr(empirical, "solve_as_far_as_possible", watched)
    monkeypatch.setattr(Monitor, "seconds", property(lambda _: 100.0 * (len(solves) >= 3)))
    found = am.learn(am.gallery.grid(9), max_seconds=50)
    assert found.status == "max_seconds" and solves[2].iterations <= 1 < solves[1].iterations
    assert_certifies(found, am.gallery.grid(9))
