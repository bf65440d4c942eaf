import pickle

import numpy as np
import pytest
from scipy import sparse

import anchormdp as am
from anchormdp import MDP, ModelError

# A walk on 0 to 4 that steps up with probability 0.6 and pays 1 a step. The ends are worth -8 and 20.
WORTH = {0: -8, 4: 20}
WALK = np.eye(5, k=1) * 0.6 + np.eye(5, k=-1) * 0.4
FORMS = {"list": [4, 0], "test": lambda s: s % 4 == 0, "mapping": WORTH, "mask": np.arange(5) % 4 == 0}


def steps(s, a):
    return [(0.6, s + 1, 1), (0.4, s - 1, 1)]


def spoilt(fill):
    return np.where(np.arange(5)[:, None] % 4 == 0, fill, WALK)


BUILDERS = {
    "function": lambda t: MDP.from_function(steps, actions=1, states=5, terminal=t),
    "vectorized": lambda t: MDP.from_function(steps, actions=1, states=5, terminal=t, vectorized=True),
    "arrays": lambda t: MDP.from_arrays([WALK], np.ones(5), terminal=t),
    "zero rows": lambda t: MDP.from_arrays([sparse.csr_array(spoilt(0))], 1, terminal=t),
    "nan rows": lambda t: MDP.from_arrays(spoilt(np.nan), [np.nan, 1, 1, 1, np.inf], terminal=t),
    "absent rows": lambda t: MDP.from_pairs([3, 1, 2], WALK[[3, 1, 2]], 1, terminal=t),
    "repeated rows": lambda t: MDP.from_pairs(
        [0, *range(5)], spoilt(-1)[[0, *range(5)]], 1, action=[0] * 6, terminal=t
    ),
    "replace": lambda t: MDP.from_arrays(WALK + np.diag([0.4, 0, 0, 0, 0.6]), 1).replace(terminal=t),
}


def assert_is_the_walk(mdp, worth):
    assert np.array_equal(mdp.P.toarray(), spoilt(np.eye(5)))
    assert mdp.reward.tolist() == [0, 1, 1, 1, 0]
    assert [mdp.space.actions_of(s) for s in range(5)] == [["(end)"], [0], [0], [0], ["(end)"]]
    assert mdp.terminal_value is None if worth is None else mdp.terminal_value.tolist() == worth


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("builder", BUILDERS)
def test_every_builder_takes_every_form(builder, form):
    assert_is_the_walk(BUILDERS[builder](FORMS[form]), [-8, 0, 0, 0, 20] if form == "mapping" else None)


@pytest.mark.parametrize("vectorized", [False, True])
def test_amounts_follow_their_states_when_these_are_explored(vectorized):
    options = {"actions": 1, "start": [3], "terminal": WORTH | {9: 5}, "vectorized": vectorized}
    assert_is_the_walk(MDP.from_function(steps, **options), [-8, 0, 0, 0, 20])
    timed = MDP.from_rates(lambda s, a: [(3, s + 1, 2), (2, s - 1, 2)], cost_rate=1, **options)
    assert timed.P.toarray() == pytest.approx(spoilt(np.eye(5)))
    assert timed.reward_rate.tolist() == [0, 11, 11, 11, 0]
    assert timed.terminal_value.tolist() == [-8, 0, 0, 0, 20]


def test_a_series_could_be_states_or_amounts_and_is_refused():
    worth = pytest.importorskip("pandas").Series([-8, 20], index=[0, 4])
    with pytest.raises(am.ModelError, match=r"tolist.*to_dict"):
        BUILDERS["arrays"](worth)
    assert_is_the_walk(BUILDERS["arrays"](worth.to_dict()), [-8, 0, 0, 0, 20])


@pytest.mark.parametrize(
    "change",
    [
        {"reward": np.ones(5)},
        {"reward": np.ones((5, 1))},
        {"reward": np.ones((5, 2))},
        {"reward": 1},
        {"P": WALK},
        {"P": spoilt(np.nan)},
        {"transitions": steps},
        {"terminal": [4]},
    ],
)
def test_replace_keeps_the_ends(change):
    assert_is_the_walk(BUILDERS["function"](WORTH).replace(**change), [-8, 0, 0, 0, 20])


def test_replace_changes_amounts_and_their_sign():
    mdp = BUILDERS["arrays"](WORTH)
    assert mdp.replace(terminal={4: 1}).terminal_value.tolist() == [-8, 0, 0, 0, 1]
    assert mdp.replace(terminal={0: 0, 4: 0}).terminal_value is None
    assert mdp.replace(minimize=True).terminal_value.tolist() == [8, 0, 0, 0, -20]


def test_a_terminal_state_needs_no_duration_and_pays_no_rate():
    mdp = MDP.from_arrays(WALK, cost_rate=2, duration=[0, 1, 3, 2, np.nan], terminal=[0, 4])
    assert (mdp.duration.tolist(), mdp.reward_rate.tolist()) == ([3, 1, 3, 2, 3], [0, 2, 2, 2, 0])


def test_every_state_may_be_terminal():
    assert np.array_equal(MDP.from_arrays(np.zeros((2, 2)), terminal={0: 1, 1: 2}).P.toarray(), np.eye(2))


def test_states_are_labels_and_are_positions_only_where_no_label_is_a_number():
    def ended(states, terminal):
        return np.flatnonzero(MDP.from_arrays(np.eye(3), 1, states=states, terminal=terminal).reward == 0).tolist()

    assert ended("abc", ["b"]) == ended("abc", "b") == ended("abc", [1]) == ended([5, 0, 1], [0]) == [1]
    with pytest.raises(ModelError, match="terminal holds 1, which is not a state"):
        ended([10, 20, 30], [1])


@pytest.mark.parametrize("builder", ["function", "vectorized", "arrays", "absent rows", "replace"])
@pytest.mark.parametrize(
    ("terminal", "message"),
    [
        ([0, 4, 5], "holds 5, which is not a state"),
        ([0, "4"], "holds '4'.*Did you mean 4"),
        ({0: 1, 4: np.nan}, "state 4 is nan"),
        ({0: -np.inf, 4: 0}, "state 0 is -inf"),
        ({0: "1", 4: 0}, "must be a finite number"),
        ({0: True, 4: True}, "must be a finite number"),
        ([True, False], "not one for each"),
        ([1, 0, 0, 0, 1], "lists 0 3 times"),
        ([[0, 4]], "must list labels"),
        (lambda s: 20 * (s % 4 == 0), "gave 20 for state 0.*mapping"),
    ],
)
def test_wrong_entries_are_named(builder, terminal, message):
    with pytest.raises(ModelError, match=message):
        BUILDERS[builder](terminal)


@pytest.mark.parametrize(
    ("goal", "terminal"),
    [((1, 2), [1, 2]), ((1, 1), [(1, 1, 0)]), ("harbour", {"harbor": 1}), (("dock", 1), [("Dock", 1)])],
)
def test_a_mistake_is_not_taken_for_a_state_out_of_reach(goal, terminal):
    with pytest.raises(ModelError, match="not a state of the model"):
        MDP.from_function(lambda s, a: [(1, goal, 1)], actions=1, start=[(0, 0)], terminal=terminal)


def test_amounts_that_could_never_be_paid_are_refused():
    with pytest.raises(ModelError, match=r"'goal'.*none of them can be reached"):
        MDP.from_function(lambda s, a: [(1, "finished", 1)], actions=1, start=["new"], terminal={"goal": 4})


@pytest.mark.parametrize("discount", [0.9, 1])
def test_the_amounts_count_on_arrival(discount):
    inner = np.linalg.solve(np.eye(3) - discount * WALK[1:4, 1:4], 1 + discount * WALK[1:4][:, [0, 4]] @ [-8, 20])
    solution = am.solve(pickle.loads(pickle.dumps(BUILDERS["absent rows"](WORTH))), discount=discount, tol=1e-9)
    assert solution.value == pytest.approx([-8, *inner, 20], abs=1e-8)
