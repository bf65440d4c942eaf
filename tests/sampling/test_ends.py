"""Terminal states, starts and horizons, as sources declare them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import released_runs
from sampling_aids import Counted, sampler_of, stock, stock_room

import anchormdp as am


def climb(rung, leap, rng):
    assert rung < 3, "a terminal state was sampled"
    return rung + (rng.random() < (0.5, 0.8)[leap])


def ladder(**declared):
    return am.Simulator(climb, **{"states": 4, "actions": 2, "cost": lambda rung, leap: 1 + leap} | declared)


@pytest.mark.parametrize("terminal", [[3], lambda rung: rung == 3, {3: 7}, [False, False, False, True]])
def test_a_terminal_state_has_one_action_and_costs_no_sample(terminal):
    simulator = ladder(terminal=terminal, actions=lambda rung: (2, 2, 2)[rung], successors=lambda s, a: [s, s + 1])
    sampler = sampler_of(simulator)
    assert simulator.space.actions_of(3) == ["(end)"] and simulator.reward.tolist() == [1, 2, 1, 2, 1, 2, 0]
    assert sampler.declared.end_values(1).tolist() == [0, 0, 0, -7 * isinstance(terminal, dict)]
    draws = sampler.draw([4, 6], 50)
    assert (draws.successors.tolist(), draws.counts[-1], sampler.samples) == ([2, 3, 3], 50, 50)
    assert (sampler.mean([0, 0, 0, 5], 10)[-1], sampler.samples) == (5, 110)
    assert simulator.check().pairs == 6


def test_amounts_by_state_and_action_pass_over_terminal_rows():
    simulator = ladder(cost=[[1, 2], [np.nan, np.nan], [3, np.inf], [4, 5]], terminal=[1], start=2)
    assert (simulator.reward.tolist(), simulator.space.state.tolist()) == ([1, 2, 0, 3, 4, 5], [0, 0, 1, 2, 3, 3])
    assert sampler_of(simulator).declared.starts.tolist() == [2]


def test_a_model_keeps_its_terminal_amounts():
    mdp = am.MDP.from_function(lambda s, a: [(1, "goal", 1)], actions=1, start=["home"], terminal={"goal": 5})
    for source in (mdp, am.Simulator.from_model(mdp)):
        found = am.learn(source, discount=0.5, tol=0.1)
        assert found.lower[0] <= 1 + 0.5 * 5 <= found.upper[0]
        with pytest.raises(am.ModelError, match="long-run average"):
            am.learn(source)
        with pytest.raises(am.ModelError, match="cannot learn with amounts on terminal states"):
            am.learn(source, discount=0.5, method="savia+")


def test_a_simulated_run_stays_at_its_end():
    run = am.simulate(ladder(terminal={3: 7}), [1, 1, 1, 0], 40)
    assert run["next_state"][-1] == 3 and run["cost"].sum() == 2 * (run["state"] < 3).sum() + 7


@pytest.mark.parametrize(
    ("change", "message"),
    [({"terminal": {3: 8}}, "terminal states differ"), ({"start": 1}, "starts"), ({"min_probability": 0.1}, "min_p")],
)
def test_a_resumed_run_keeps_its_declarations_and_its_horizon(change, message):
    early = am.learn(ladder(terminal={3: 7}), horizon=4, max_samples=500)
    assert am.learn(ladder(terminal={3: 7}), resume=early, max_samples=1000).criterion.horizon == 4
    with pytest.raises(am.ModelError, match="horizon was 4"):
        am.learn(ladder(terminal={3: 7}), resume=early, horizon=5)
    with pytest.raises(am.ModelError, match=message):
        am.learn(ladder(**{"terminal": {3: 7}} | change), resume=early)


def test_a_plan_is_evaluated_or_proposed_for_its_own_horizon():
    plan, simulator = [lambda rung: 1, lambda rung: 0], ladder(terminal=[3])

    def propose(sampler, discount, rng):
        return am.Policy.of(sampler.space, plan[: sampler.horizon])

    found = am.evaluate(simulator, plan, horizon=2, tol=0.1)
    assert found.lower[2] <= 2 + 0.2 * 1 <= found.upper[2]
    proposed = am.learn(simulator, method=propose, horizon=2, max_samples=5000)
    assert [proposed.action(0, step) for step in range(2)] == [1, 0]
    with pytest.raises(am.ModelError, match="horizon=2"):
        am.evaluate(simulator, plan, horizon=3)


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.5}])
@pytest.mark.parametrize("policy", [dict.fromkeys(range(4), 2), np.full(4, 2)])
def test_a_policy_may_leave_out_the_end_of_an_episode(policy, criterion):
    pytest.importorskip("gymnasium")
    assert am.evaluate(released_runs.lake(), policy, max_samples=1000, **criterion).action(0) == 2


def test_a_released_checkpoint_of_episodes_goes_on(tmp_path):
    gymnasium = pytest.importorskip("gymnasium")
    path = shutil.copy(Path(__file__).parents[1] / "released" / "fixtures" / "episodes.npz", tmp_path)
    truth = am.solve(am.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", desc=["SF", "HG"])), discount=0.5).value
    for most in (6000, 9000):
        found = am.learn(released_runs.lake(), resume=path, checkpoint=path, tol=1e-3, max_samples=most)
        assert found.samples == most and 4000 in [record.samples for record in found.history]
        assert (found.lower - 1e-6 <= truth).all() and (truth <= found.upper + 1e-6).all()


@pytest.mark.parametrize("limit", [100, 1000, 6000])
def test_the_probe_takes_a_small_share_of_a_budget(limit):
    step, before = Counted(stock), []

    def propose(sampler, discount, rng):
        before.append(step.samples)
        return [0] * 5

    am.learn(stock_room(step), method=propose, max_samples=limit)
    assert limit / 64 - 2 < before[0] <= limit / 32
