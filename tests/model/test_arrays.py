import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import anchormdp as am
from anchormdp import MDP, ModelError

STAY, GO = [[1, 0], [0, 1]], [[0, 1], [0, 1]]


def assert_solves(mdp, value, policy=None, **criterion):
    best = am.solve(mdp, tol=1e-8, **criterion)
    assert best.value == pytest.approx(value, abs=1e-5)
    assert policy is None or best.policy.tolist() == policy


def objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = list(matrices)
    return array


@pytest.fixture
def dense():
    rng = np.random.default_rng(0)
    P = rng.random((5, 3, 5)) * (rng.random((5, 3, 5)) < 0.5) + np.eye(5)[:, None]
    return P / P.sum(axis=2, keepdims=True), rng.normal(size=(5, 3, 5))


FORMS = {
    "by state": lambda X: X,
    "by state, lists": lambda X: X.tolist(),
    "by state, Fortran order": np.asfortranarray,
    "by action": lambda X: X.swapaxes(0, 1),
    "dense matrices": lambda X: tuple(X.swapaxes(0, 1)),
    "dense objects": lambda X: objects(X.swapaxes(0, 1)),
    "sparse matrices": lambda X: [sparse.csr_matrix(block) for block in X.swapaxes(0, 1)],
    "sparse objects": lambda X: objects([sparse.lil_matrix(block) for block in X.swapaxes(0, 1)]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_layout_gives_the_same_model(dense, form):
    P, R = dense
    expected = (P * R).sum(axis=2)
    for reward in (expected, form(R)):
        mdp = MDP.from_arrays(form(P), reward)
        assert mdp.P.toarray() == pytest.approx(P.reshape(15, 5), abs=1e-15)
        assert mdp.reward == pytest.approx(expected.ravel())


@pytest.mark.parametrize("P_form", [np.asarray, sparse.coo_array, sparse.csc_matrix])
@pytest.mark.parametrize("R_form", [np.asarray, sparse.csr_array])
def test_pairs_come_in_any_order(dense, P_form, R_form):
    P, R = (array.reshape(15, 5) for array in dense)
    order = np.random.default_rng(1).permutation(15)
    mdp = MDP.from_pairs(order // 3, P_form(P[order]), R_form(R[order]), action=order % 3)
    assert mdp.P.toarray() == pytest.approx(P, abs=1e-15)
    assert mdp.reward == pytest.approx((P * R).sum(axis=1))


def test_rewards_by_state_are_not_taken_for_rewards_by_action():
    assert MDP.from_arrays([STAY, GO], [1, 2], layout="ass").reward.tolist() == [1, 1, 2, 2]


def test_as_many_states_as_actions_needs_a_layout():
    P, R = [[[1, 0], [1, 0]], GO], [[0, 1], [2, 0]]
    assert_solves(MDP.from_arrays(P, R, layout="ass"), [8 / 3, 10 / 3], discount=0.5)
    assert_solves(MDP.from_arrays(P, R, layout="sas"), [2, 4], discount=0.5)
    with pytest.raises(ModelError, match=r"layout='sas'.*layout='ass'"):
        MDP.from_arrays(P, R)


@pytest.mark.parametrize(
    ("stay", "options", "sign"),
    [
        (np.zeros((2, 2)), {"reward": [[np.nan, -5], [0, -1]]}, 1),
        (sparse.csr_array(([0.0], [0], [0, 1, 1]), shape=(2, 2)), {"reward": [[0, -5], [0, -1]]}, 1),
        (STAY, {"reward": [[-np.inf, -5], [-np.inf, -1]]}, 1),
        (np.full((2, 2), np.nan), {"cost": [[np.inf, 5], [np.inf, 1]]}, -1),
        (STAY, {"reward": [[0, -5], [0, -1]], "available": [[False, True]] * 2}, 1),
    ],
)
def test_unavailable_actions_keep_the_numbering(stay, options, sign):
    assert_solves(MDP.from_arrays([stay, GO], layout="ass", **options), [-14 * sign, -10 * sign], [1, 1], discount=0.9)


def test_default_action_numbers_count_unavailable_rows():
    mdp = MDP.from_pairs([1, 0, 0], [[0, 1], [1, 0], [0, 1]], [0, -np.inf, 1])
    assert mdp.space.action.tolist() == [1, 0]


def test_reward_depends_on_the_successor():
    P = [STAY, [[0.8, 0.2], [0.6, 0.4]], [[0, 0], [1, 0]]]
    R = [[[2, 2], [2, 2]], [[5, 5], [-3, 5]], [[0, 0], [0, 0]]]
    assert_solves(MDP.from_arrays(P, R), [42.37288, 38.13559], discount=0.9)


def test_a_reward_that_all_successors_share_is_kept_exactly():
    P = np.random.default_rng(0).dirichlet(np.ones(7), size=(7, 2))
    assert (MDP.from_arrays(P, np.full(P.shape, 0.1)).reward == 0.1).all()


def test_labels():
    P = [[0, 1], [1, 0], [0, 1]]
    mdp = MDP.from_pairs(["b", "a", "a"], P, cost=[1, 2, 3], action=["go", "rest", "go"], states=["a", "b"])
    assert [mdp.space.labels(pair) for pair in range(3)] == [("a", "go"), ("a", "rest"), ("b", "go")]
    assert (mdp.reward.tolist(), mdp.minimize) == ([3, 2, 1], True)
    assert "3 pairs" in repr(mdp) and "costs" in repr(mdp) and "'go', 'rest'" in repr(mdp)
    assert MDP.from_pairs([1, 0, 0], P, 0, action=[7.0, 4.0, 2.0]).space.action.tolist() == [2, 4, 7]
    assert MDP.from_pairs([1, 0, 0], P, 0, action=[-1, 1, -1]).actions == (-1, 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MDP.from_pairs([1, 1, 0, 0], STAY * 2, 0, action=[0, 0, 0, 1]), "State 1, action 0.*row 0 and row 1"),
        (lambda: MDP.from_pairs([0, 0], STAY, 0, states="ab"), "State 'b' has no available action"),
        (lambda: MDP.from_pairs([1, 1], STAY, 0), "State 0 has no available action"),
        (lambda: MDP.from_pairs([0, 1], STAY, -np.inf), "State 0 has no available action"),
        (lambda: MDP.from_pairs([0, 2], STAY, 0), "state is number 2"),
        (lambda: MDP.from_pairs([0, 1], STAY, 0, action=[0, 2], actions="ab"), "action is number 2"),
        (lambda: MDP.from_pairs([0], STAY, 0), "1 entries, but P has 2 rows"),
        (lambda: MDP.from_pairs(["new", "wron"], STAY, 0, states=["new", "worn"]), "Did you mean 'worn'"),
        (lambda: MDP.from_pairs([0, 1], STAY, 0, states=["a", "a"]), "lists 'a' 2 times"),
        (lambda: MDP.from_pairs([0, 1], STAY, [0, np.nan]), "reward of state 1, action 0.* is nan"),
        (lambda: MDP.from_pairs([0, 1], STAY, [np.inf, 0]), "reward of state 0, action 0.* is inf"),
        (lambda: MDP.from_pairs([0, 1], STAY, [1, 2, 3]), r"shape \(3,\)"),
        (lambda: MDP.from_pairs([0, 1], STAY, 0, duration=[1, 0]), "duration of state 1, action 0.* is 0"),
        (lambda: MDP.from_pairs([0, 1], STAY, 0, duration=[[1, 2], [3, 4]]), "duration has shape.*each of the 2 pairs"),
        (lambda: MDP.from_arrays([STAY], 0, duration=[[[1, 2], [3, 4]]]), "duration has shape.*by state and action"),
        (lambda: MDP.from_pairs([0, 1], STAY, reward_rate=1), "Give a duration"),
        (lambda: MDP.from_pairs([0, 1], STAY, 1, cost=1), "Both rewards and costs"),
        (lambda: MDP.from_pairs([0, 1], STAY, cost=1, minimize=False), "minimize=False"),
        (lambda: MDP.from_pairs([0, 1], STAY), "Give reward= or cost="),
        (lambda: MDP.from_pairs([0, 1], [[1, 0], [1]], 0), "not a rectangular array"),
        (lambda: MDP.from_pairs([0, 1], np.eye(2, dtype=complex), 0), "real numbers"),
        (lambda: MDP.from_pairs([0, 1], STAY, np.ma.masked_equal([1, 9], 9)), "masked entries"),
        (lambda: MDP.from_arrays(STAY[:1], 0), "three axes"),
        (lambda: MDP.from_arrays([STAY], 0, layout="sas"), "does fit layout='ass'"),
        (lambda: MDP.from_arrays([STAY], 0, layout="sa"), "layout is 'sa'"),
        (lambda: MDP.from_arrays([STAY], [[1, 2]]), "transpose"),
        (lambda: MDP.from_arrays([STAY], 0, actions=["a", "b"]), "2 labels, but P has 1"),
        (lambda: MDP.from_arrays([sparse.eye(2), sparse.eye(3)], 0), "shapes"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ModelError, match=message):
        build()


def test_the_model_neither_changes_nor_shares_the_callers_arrays():
    P = sparse.csr_array(([0.333, 0.333, 0.333, 0.0, 1.0], [1, 0, 1, 0, 1], [0, 3, 5]), shape=(2, 2))
    given = [P.data, P.indices, P.indptr, np.array([0, 1]), np.array([1.0, 2.0]), np.array([3, 4], np.int32)]
    before = [array.copy() for array in given]
    mdp = MDP.from_pairs(given[3], P, given[4], action=given[5], duration=given[4], reward_rate=given[4])
    assert all(map(np.array_equal, given, before))
    public = [mdp.P.data, mdp.P.indices, mdp.reward, mdp.duration, mdp.reward_rate, mdp.space.action]
    assert not any(np.shares_memory(own, theirs) for own in [*public, *mdp.rows] for theirs in given)
    assert not any(array.flags.writeable for array in public)
    with pytest.raises(AttributeError):
        mdp.minimize = True


def test_memory_is_linear_in_the_nonzeros():
    identity, size = sparse.eye_array(10**6, format="csr"), 10**6
    MDP.from_arrays([sparse.eye_array(2, format="csr")], 0)
    tracemalloc.start()
    mdp = MDP.from_arrays([identity], 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * size
    assert mdp.rows.indices.nbytes + mdp.rows.data.nbytes == 12 * size


def test_dense_input_does_not_import_scipys_sparse_matrices():
    code = "import sys, anchormdp; anchormdp.MDP.from_arrays([[[1]]], 1); sys.exit('scipy.sparse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
