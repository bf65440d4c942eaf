import numpy as np
import pytest
from scipy import sparse

import anchormdp as am
from anchormdp import MDP, ModelError

CHAIN = np.array([[0.9, 0.1], [0.5, 0.5]])  # its stationary law is (5/6, 1/6)
GENERATOR = np.array([[-1.0, 1.0], [4.0, -4.0]])  # and its, (4/5, 1/5)


def sparse_cube(array):
    try:
        return sparse.coo_array(array)
    except (TypeError, ValueError):
        pytest.skip("this SciPy has no sparse arrays with three axes")


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse_cube])
@pytest.mark.parametrize(("states", "actions"), [(3, 2), (3, 3), (2, 5), (4, 1)])
def test_the_action_may_be_the_last_axis(states, actions, form):
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(states), (states, actions)), rng.random((states, actions, states))
    last, paid = (form(array.transpose(0, 2, 1)) for array in (P, R))
    for reward in (paid, (P * R).sum(axis=2)):
        for layout in ["ssa"] if states == actions else ["ssa", None]:
            mdp = MDP.from_arrays(last, reward, layout=layout)
            assert mdp.P.toarray() == pytest.approx(P.reshape(-1, states))
            assert mdp.reward == pytest.approx((P * R).sum(axis=2).ravel())


def test_a_layout_is_never_guessed_or_bent():
    with pytest.raises(ModelError, match=r"'sas'.*'ass'.*'ssa'"):
        MDP.from_arrays(np.stack([CHAIN, CHAIN], axis=2), 0)
    with pytest.raises(ModelError, match="does fit layout='ssa'"):
        MDP.from_arrays(np.stack([CHAIN] * 3, axis=2), 0, layout="sas")
    with pytest.raises(ModelError, match="layout='ass'"):
        MDP.from_arrays([sparse.csr_array(CHAIN)] * 2, 0, layout="ssa")
    with pytest.raises(ModelError, match="one array like P"):
        MDP.from_arrays(np.stack([CHAIN, CHAIN], axis=2), [sparse.csr_array(CHAIN)] * 2, layout="ssa")


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array, sparse.csc_matrix])
def test_a_square_matrix_is_a_chain(form):
    def gain(P, **amounts):
        return am.solve(MDP.from_arrays(form(P), **amounts), tol=1e-9).value[0]

    crossing = form(np.array([[0.0, 12], [0, 0]]))
    assert gain(CHAIN, reward=[0, 6]) == pytest.approx(1)
    assert gain(CHAIN, reward=crossing) == pytest.approx(1)
    assert gain(GENERATOR, cost_rate=[0, 10]) == pytest.approx(2)
    assert gain(GENERATOR, cost_rate=[0, 10], cost=crossing) == pytest.approx(2 + 0.8 * 12)


def test_a_generator_may_absorb_or_end_and_is_left_as_it_was():
    Q = sparse.csr_array([[-2.0, 2, 0], [1, -4, 3], [0, 0, 0]])
    for terminal in (None, [2]):
        mdp = MDP.from_arrays(Q, cost_rate=[1, 1, 0], terminal=terminal)
        assert am.solve(mdp, discount=1, tol=1e-9).value == pytest.approx([1, 0.5, 0])
    assert Q.diagonal().tolist() == [-2, -4, 0]


@pytest.mark.parametrize(
    ("P", "options", "message"),
    [
        (CHAIN.T, {"reward": 0}, "Pass its transpose"),
        (CHAIN.T, {"reward": 0, "normalize": True}, "Pass its transpose"),
        (GENERATOR, {"reward": [1, 2]}, "reward_rate="),
        (GENERATOR, {"reward_rate": 1, "duration": 2}, "no duration"),
        ([[-1, 1], [4, -3]], {"reward_rate": 1}, "state 1 sums to 1, not 0"),
        ([[-0.2, 1.2], [0, 1]], {"reward": 1}, "is -0.2"),
        (np.full((4, 2), 0.5), {"reward": 1}, "from_pairs"),
    ],
)
def test_a_doubtful_matrix_is_refused(P, options, message):
    with pytest.raises(ModelError, match=message):
        MDP.from_arrays(P, **options)


def test_a_model_shares_no_array_with_its_user():
    P, reward, duration, state, action = (
        sparse.csr_array(CHAIN),
        np.ones(2),
        np.ones(2),
        np.arange(2),
        np.zeros(2, "i4"),
    )
    built = MDP.from_pairs(state, P, reward, action=action, duration=duration, reward_rate=reward)
    ended = built.replace(terminal={1: 3})
    for mdp in (built, built.replace(P=P, reward=reward, duration=duration, reward_rate=reward), ended):
        shown = (mdp.P.data, mdp.P.indices, mdp.reward, mdp.duration, mdp.reward_rate, mdp.space.action)
        for array in (*shown, ended.terminal_value):
            assert not array.flags.writeable
            assert not any(np.shares_memory(array, own) for own in (P.data, P.indices, reward, duration, state, action))
