"""Every form of a policy means the same thing, on a model in any order."""

import dataclasses
import itertools
import json

import numpy as np
import polars as pl
import pytest

import anchormdp as am
from anchormdp.formats import load_policy
from anchormdp.planning import horizon

STATES, ACTIONS = ["low", "mid", "high"], ["rest", "work"]
_rng = np.random.default_rng(5)
P, R = _rng.dirichlet(np.ones(3), (3, 2)), _rng.normal(size=(3, 2))
CHANCES = _rng.dirichlet(np.ones(2), (4, 3))  # by step, state and action
CHANCES[1] = np.eye(2)[[1, 0, 1]]
ORDERS = list(itertools.product([[0, 1, 2], [2, 0, 1]], [[0, 1], [1, 0]]))


def model(states=(0, 1, 2), actions=(0, 1)):
    labels = {"states": [STATES[s] for s in states], "actions": [ACTIONS[a] for a in actions]}
    return am.MDP.from_arrays(P[np.ix_(states, actions, states)], R[np.ix_(states, actions)], layout="sas", **labels)


def by_label(chances):
    return {state: dict(zip(ACTIONS, row, strict=True)) for state, row in zip(STATES, chances.tolist(), strict=True)}


def step_values(plan):
    values = [np.zeros(3)]
    for chances in plan[::-1]:
        values.insert(0, (chances * (R + P @ values[0])).sum(axis=1))
    return np.array(values[:-1])


@pytest.mark.parametrize(("states", "actions"), ORDERS)
@pytest.mark.parametrize("plan", [CHANCES, np.eye(2)[CHANCES.argmax(axis=2)]], ids=["random", "certain"])
def test_a_plan_in_every_form_has_the_same_values(plan, states, actions):
    first = am.evaluate(model(), plan, horizon=4)
    rules = [by_label(chances) for chances in plan]
    forms = [first, first.to_policy(), first.to_frame(), first.to_policy().to_frame(), rules]
    forms += [[rule.get for rule in rules], [first.to_policy().at(step) for step in range(4)]]
    for form in forms:
        found = am.evaluate(model(states, actions), form, horizon=4).by_step
        exact = step_values(plan)[:, states]
        assert (found.lower <= exact + 1e-15).all() and (exact - 1e-15 <= found.upper).all()
        np.testing.assert_allclose(found.value, exact, atol=1e-13)


@pytest.mark.parametrize(("states", "actions"), ORDERS)
def test_a_random_policy_keeps_its_probabilities_in_every_call(states, actions):
    chances, other = CHANCES[0], model(states, actions)
    first = am.evaluate(model(), chances)
    shares = np.linalg.matrix_power(np.einsum("sa,sat->st", chances, P), 200)[0]
    gain = shares @ (chances * R).sum(axis=1)
    np.testing.assert_allclose(am.occupancy(other, first), shares[states])
    assert am.compare(other, {"mixed": first})["mixed"].value[0] == pytest.approx(gain, abs=1e-5)
    assert am.evaluate(other, first).to_policy().probabilities("mid") == pytest.approx(by_label(chances)["mid"])
    np.testing.assert_allclose(am.evaluate(other, first, horizon=3).value, step_values([chances] * 3)[0, states])


def test_simulate_follows_a_random_plan_by_label():
    plan = am.Policy.of(model(), CHANCES)
    runs = am.simulate(model([2, 0, 1], [1, 0]), plan, steps=4, runs=4000, start="low")
    for (step, state), rows in runs.group_by("step", "state"):
        share = (rows["action"] == "work").mean()
        assert share == pytest.approx(CHANCES[step, STATES.index(state), 1], abs=2.5 / len(rows) ** 0.5)


def test_equal_counts_of_pairs_do_not_make_two_models_the_same():
    one = am.MDP.from_pairs([0, 0, 1], np.eye(2)[[0, 0, 1]], [0, 1, 0], action=[0, 1, 0])
    other = am.MDP.from_pairs([0, 1, 1], np.eye(2)[[0, 1, 1]], [0, 0, 1], action=[0, 0, 1])
    with pytest.raises(am.ModelError, match="In state 0 the policy takes action 1"):
        am.evaluate(other, am.evaluate(one, [[0.5, 0.5], [1, 0]]))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".json", ".npz"])
@pytest.mark.parametrize("plan", [CHANCES, CHANCES.argmax(axis=2)], ids=["random", "certain"])
def test_a_saved_plan_is_read_back(tmp_path, suffix, plan):
    first, other = am.evaluate(model(), plan, horizon=4), model([2, 0, 1], [1, 0])
    am.save(first, tmp_path / f"plan{suffix}")
    again = am.evaluate(other, load_policy(tmp_path / f"plan{suffix}", other.space), horizon=4)
    np.testing.assert_allclose(again.value, first.value[[2, 0, 1]], atol=1e-13)


@pytest.mark.parametrize(
    ("steps", "message"),
    [([1, 1, 1], "no row for step 0"), ([0, 0, 0.5], "row 2, the step is 0.5"), ([0, 0, 1], "Step 0 .*high")],
)
def test_a_plan_with_a_hole_is_refused(steps, message):
    table = pl.DataFrame({"step": np.array(steps), "state": STATES, "action": ["rest"] * 3})
    with pytest.raises(am.ModelError, match=message):
        am.Policy.of(model(), table)


def test_a_plan_serves_its_own_horizon_only():
    plan = am.solve(model(), horizon=4)
    for criterion in ({}, {"horizon": 3}, {"horizon": 5}):
        with pytest.raises(am.ModelError, match="horizon=4"):
            am.evaluate(model(), plan, **criterion)


def test_a_policy_is_immutable_and_shares_nothing_with_its_source():
    chances = CHANCES[0].copy()
    policy = am.Policy.of(model(), chances)
    chances[:] = 0.5
    assert policy.probabilities("low") == pytest.approx(by_label(CHANCES[0])["low"])
    with pytest.raises(dataclasses.FrozenInstanceError):
        policy.numbers = None
    assert not policy.numbers.flags.writeable and not policy.weights.flags.writeable


def test_a_pandas_index_is_read_as_labels():
    pd = pytest.importorskip("pandas")
    series = pd.Series({"high": "work", "low": "rest", "mid": "work"})
    assert am.Policy.of(model(), series).numbers.tolist() == [0, 1, 1]
    frame = pd.DataFrame(CHANCES[0], STATES, ACTIONS).iloc[::-1, ::-1]
    np.testing.assert_allclose(am.Policy.of(model(), frame).weights, CHANCES[0].ravel())
    assert am.Policy.of(model(), [series, series[::-1]]).numbers.tolist() == [[0, 1, 1]] * 2


def test_columns_that_name_actions_are_read_as_labels():
    frame = pl.DataFrame({"work": CHANCES[0, :, 1], "rest": CHANCES[0, :, 0]})
    np.testing.assert_allclose(am.Policy.of(model(), frame).weights, CHANCES[0].ravel())


def sink(**second):
    """State 0 has a real choice. The two actions of state 1 are alike, but for what `second` changes."""
    rows, reward = [[0, 1], [0, 1], [0, 1], second.get("row", [0, 1])], [4, 2, 0, second.get("reward", 0)]
    return am.MDP.from_pairs([0, 0, 1, 1], rows, reward, duration=second.get("duration"))


PARTIAL = [{0: 1}, [1, -1], [[0.0, 1.0], [0.0, 0.0]], {0: 1}.get, {0: 1}.__getitem__, {0: 1, 1: {}}]
PARTIAL += [pl.DataFrame({"state": [0], "action": [1]})]


@pytest.mark.parametrize("policy", PARTIAL)
def test_a_state_may_be_left_out_only_if_its_actions_are_alike(policy):
    assert am.evaluate(sink(), policy, discount=1).value[0] == pytest.approx(2)
    assert am.evaluate(sink(), policy, horizon=3).value[0] == pytest.approx(2)
    assert am.occupancy(sink(), policy).tolist() == [0, 1]
    for change in ({"reward": 1e-300}, {"row": [1, 0]}, {"row": [0.5, 0.5]}, {"duration": [1, 1, 1, 2]}):
        with pytest.raises((am.ModelError, KeyError), match=r"no action for state 1|^1$"):
            am.evaluate(sink(**change), policy)


def test_what_a_policy_says_of_a_terminal_state_is_not_looked_at():
    ending = am.MDP.from_arrays(P, R, layout="sas", states=STATES, actions=ACTIONS, terminal=["high"])
    exact = np.linalg.solve(np.eye(2) - P[:2, 1, :2], R[:2, 1])
    for policy in ([1, 1, 1], np.eye(2)[[1, 1, 0]], am.evaluate(model(), [1, 1, 1]), lambda state: "work"):
        np.testing.assert_allclose(am.evaluate(ending, policy, discount=1, tol=1e-9).value[:2], exact)
    with pytest.raises(am.ModelError, match="no action for state 'high'"):
        am.evaluate(model(), am.solve(ending, discount=1))


@pytest.mark.parametrize("minimize", [False, True])
def test_every_step_has_the_bounds_of_a_shorter_horizon(tmp_path, minimize):
    settings = {"discount": 0.9, "terminal": [1, 2, 3], "minimize": minimize}
    best, values = am.solve(model(), horizon=5, **settings), [np.array([1.0, 2, 3])]
    for _ in range(5):
        values.insert(0, (np.min if minimize else np.max)(R + 0.9 * P @ values[0], axis=1))
    np.testing.assert_allclose(best.by_step.value, values[:-1])
    am.save(best, tmp_path / "plan.npz")
    for name, table in am.load_solution(tmp_path / "plan.npz").by_step._asdict().items():
        assert table[0].tolist() == getattr(best, name).tolist()
        assert table.ravel().tolist() == best.to_frame()[name].to_list()
        assert table.tolist() == best.to_dict()["by_step"][name]


def test_past_the_limit_only_the_first_step_has_values_and_a_note_says_so(monkeypatch):
    monkeypatch.setattr(horizon, "MOST_STEP_VALUES", 11)
    found = am.evaluate(model(), CHANCES, horizon=4)
    assert found.by_step is None and "first step alone" in found.notes[0]
    table = found.to_frame()
    assert table["value"].is_null().to_list() == (table["step"] > 0).to_list()


def test_an_unfinished_plan_is_no_policy(tmp_path):
    cut = am.solve(model(), horizon=10, max_iterations=3)
    assert not cut.has_policy and (cut.policy == -1).all()
    assert "no plan" in repr(cut) and "rest" not in repr(cut) + cut._repr_html_()
    assert json.loads(json.dumps(cut.to_dict()))["action"] is None
    uses = [cut.to_frame, lambda: cut.action("low"), lambda: cut.to_grid().policy, lambda: am.simulate(model(), cut)]
    uses += [lambda: am.evaluate(model(), cut, horizon=10), lambda: am.report(cut, tmp_path / "page.html")]
    uses += [lambda suffix=suffix: am.save(cut, tmp_path / f"plan{suffix}") for suffix in (".csv", ".json", ".npz")]
    for use in uses:
        with pytest.raises(am.ModelError, match="no plan"):
            use()
    assert not list(tmp_path.iterdir())
