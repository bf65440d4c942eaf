"""Evaluating and comparing policies on a simulator, and certifying a user's own learner."""

import json

import numpy as np
import pytest
from sampling_aids import essence

import anchormdp as am

MDP = am.gallery.lost_sales(8, 2.0)
SIMULATOR = am.Simulator.from_model(MDP)


def top_up(stock):
    return max(5 - stock, 0)


def coin(stock):
    return {0: 0.25, 8 - stock: 0.75} if stock < 3 else 0


def holds(found, truth):
    return (found.lower <= truth).all() and (truth <= found.upper).all()


@pytest.mark.parametrize("discount", [None, 0.95])
@pytest.mark.parametrize("policy", [top_up, coin])
def test_evaluate_brackets_the_policy(policy, discount):
    found = am.evaluate(SIMULATOR, policy, discount=discount)
    assert found.converged and found.evaluated and found.delta == 0.05
    assert holds(found, am.evaluate(MDP, policy, discount=discount).value)
    assert ("pair_probabilities" in found.details) == (policy is coin)


def test_evaluate_draws_the_policy_alone_and_not_what_learn_drew():
    calls = []

    def step(state, action, rng, n):
        noise = rng.random(n)
        calls.append((state, action, noise[0]))
        return (noise < 0.3 + 0.2 * action).astype(int)

    simulator = am.Simulator(step, states=2, actions=3, reward=[[0, 0, 0], [1, 1, 1]], batched=True)
    learned, before = am.learn(simulator, tol=0.1, seed=0), len(calls)
    am.evaluate(simulator, learned, tol=0.01, seed=0)
    assert {action for _, action, _ in calls[before:]} == {2}  # the opening probe too
    after_probe = calls[before + 128 :]
    assert len(after_probe) > 20 and set(after_probe).isdisjoint(calls[:before])


def _learn(method):
    return lambda simulator: am.learn(simulator, method=method, max_iterations=4)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (_learn("auto"), _learn(lambda sampler, discount, rng: [1, 1])),
        (_learn("savia"), _learn(am.methods.Savia(q0=[[0, 0.01], [0.02, 0.03]]))),
        (lambda simulator: am.evaluate(simulator, [1, 0]), lambda simulator: am.evaluate(simulator, [1, 1])),
    ],
    ids=["proposal", "warm start", "another policy"],
)
def test_what_an_earlier_run_may_have_shaped_is_judged_on_other_samples(first, second):
    calls = []

    def step(state, action, rng, n):
        noise = rng.random(n)
        calls.append(noise[0])
        return (noise < 0.3 + 0.2 * action).astype(int)

    simulator = am.Simulator(step, states=2, actions=2, reward=[0, 1], batched=True)
    first(simulator)
    earlier, calls[:] = set(calls), []
    second(simulator)
    assert calls[128:] and earlier.isdisjoint(calls[128:])  # the probe makes the first 128 calls


def test_an_evaluation_resumes_with_its_own_policy_only():
    rough = am.evaluate(SIMULATOR, top_up, tol=1.0)
    assert am.evaluate(SIMULATOR, top_up, tol=0.2, resume=rough).gap <= 0.2
    with pytest.raises(am.ModelError, match="another run"):
        am.evaluate(SIMULATOR, coin, resume=rough)
    with pytest.raises(am.ModelError, match="another run"):
        am.learn(SIMULATOR, resume=rough)


@pytest.mark.parametrize("setting", [{"terminal": {0: 1}}, {"device": "cpu"}, {"method": "savia+"}])
def test_evaluate_refuses_what_needs_a_model(setting):
    with pytest.raises(am.ModelError, match=next(iter(setting))):
        am.evaluate(SIMULATOR, top_up, **setting)


@pytest.mark.parametrize("discount", [None, 0.9])
@pytest.mark.parametrize("source", [MDP, SIMULATOR], ids=["model", "simulator"])
def test_compare_brackets_the_saving(source, discount):
    best = am.solve(MDP, discount=discount, tol=1e-9)
    table = am.compare(source, {"today": top_up, "best": best}, discount=discount)
    saving = best.value - am.evaluate(MDP, top_up, discount=discount, tol=1e-9).value
    change = table.difference("best")
    assert (change.lower - 1e-8 <= saving).all() and (saving <= change.upper + 1e-8).all() and (change.upper < 0).all()
    assert list(table) == ["today", "best"] and table.converged
    assert {table.delta, *(solution.delta for solution in table.values())} == {None if source is MDP else 0.05}
    assert table.to_frame().height == (2 if discount is None else 18)
    written = json.loads(json.dumps(table.to_dict(), allow_nan=False))
    assert np.max(written["policies"]["best"]["difference_upper"]) == change.upper.max()
    assert "less today" in repr(table)


def test_compare_beside_a_dead_end():
    def moves(state, action):
        return [(1, "pit" if state == "pit" else action, -1)]

    mdp = am.MDP.from_function(moves, actions=["pit", "goal"], start=["home"], terminal=["goal"])
    table = am.compare(mdp, {"fall": lambda state: "pit", "walk": lambda state: "goal"}, discount=1)
    home, pit = map(mdp.space.state_number, ("home", "pit"))
    _, lower, upper = table.difference("walk")
    assert (lower[home], upper[home], lower[pit], upper[pit]) == (np.inf, np.inf, -np.inf, np.inf)


def test_compare_shares_its_limits():
    table = am.compare(SIMULATOR, {"a": top_up, "b": coin, "c": lambda stock: 0}, max_samples=9000, delta=0.1)
    assert table.samples == 9000 and table.delta == 0.1 and not table.converged
    assert "NOT CONVERGED (max_samples)" in repr(table)


def test_compare_names_the_policy_at_fault():
    with pytest.raises(am.ModelError, match="Policy 'greedy': In state 1"):
        am.compare(SIMULATOR, {"today": top_up, "greedy": lambda stock: 8})
    with pytest.raises(am.ModelError, match="mapping"):
        am.compare(SIMULATOR, [top_up, coin])
    with pytest.raises(KeyError, match="Did you mean 'today'"):
        am.compare(MDP, {"today": top_up})["tody"]


class PlugIn:
    """Value iteration on fresh samples."""

    name = "plug-in"

    def propose(self, sampler, discount, rng):
        space, vector = sampler.space, np.zeros(sampler.space.n_states)
        for _ in range(30):
            worth = sampler.reward + sampler.mean(vector, 20_000)
            vector = (vector + np.maximum.reduceat(worth, space.state_ptr[:-1])) / 2
        return [np.argmax(part) for part in np.split(worth, space.state_ptr[1:-1])]


def test_a_plugged_in_learner_gets_the_certificate():
    found = am.learn(MDP, method=PlugIn())
    assert found.converged and found.method == "plug-in"
    assert holds(found, am.solve(MDP).value) and holds(found, am.evaluate(MDP, found).value)
    assert found.details["learner_samples"] == 30 * 20_000 * MDP.n_pairs
    assert 0 < found.details["certifying_samples"] == found.samples - found.details["learner_samples"]
    resumed = am.learn(MDP, method=PlugIn(), resume=am.learn(MDP, method=PlugIn(), max_iterations=5))
    assert essence(resumed) == essence(found) and resumed.details == found.details


def test_a_poor_proposal_ends_with_bounds_that_show_it():
    found = am.learn(MDP, method=lambda sampler, discount, rng: top_up)
    poor, best = am.evaluate(MDP, top_up).value, am.solve(MDP).value
    assert found.status == "finished" and [found.action(stock) for stock in range(9)] == list(map(top_up, range(9)))
    assert holds(found, poor) and holds(found, best) and found.gap < 1.2 * (poor - best).max()


def test_a_very_poor_proposal_is_not_measured_to_tol():
    found = am.learn(MDP, method=lambda sampler, discount, rng: lambda stock: 0, tol=1e-3)
    loss = (am.evaluate(MDP, found).value - am.solve(MDP).value).max()
    assert found.status == "finished" and loss <= found.gap < 1.2 * loss and found.samples < 10**6


def test_a_proposal_just_within_tol_is_certified():
    loss = (am.evaluate(MDP, top_up).value - am.solve(MDP).value).max()
    assert am.learn(MDP, method=lambda sampler, discount, rng: top_up, tol=1.1 * loss).converged


def test_a_learner_cannot_write_to_what_the_bounds_rest_on():
    def propose(sampler, discount, rng):
        assert not any(array.flags.writeable for array in (sampler.reward, *sampler.support))
        return top_up

    listed = am.Simulator(lambda s, a, rng: s, states=9, actions=6, reward=1, successors=lambda s, a: [s])
    for simulator in (listed, am.Simulator.from_model(MDP, declare_successors=True)):
        am.learn(simulator, method=propose, max_iterations=1)


def test_squares_that_underflow_do_not_pass_for_certainty():
    def step(state, action, rng, n):
        return rng.integers(2, size=n), 1e-170 * rng.random(n)

    simulator = am.Simulator(step, states=2, actions=1, reward_range=(0, 1e-170), batched=True)
    assert holds(am.evaluate(simulator, [0, 0], tol=1e-175, max_samples=10**5), 0.5e-170)
    with pytest.raises(am.ModelError, match="change the unit"):
        am.Simulator(step, states=2, actions=1, reward_range=(0, 1e170), batched=True)


def test_what_is_not_a_learner_is_refused():
    with pytest.raises(am.ModelError, match="propose"):
        am.learn(MDP, method=3)
