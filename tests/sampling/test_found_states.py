"""States that nobody listed are found in an order that only the seed decides."""

from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum

import numba
import numpy as np
import pytest
from sampling_aids import Counted, essence, hop, sampler_of

import anchormdp as am

Cell = namedtuple("Cell", "x y")
Light = Enum("Light", "RED GREEN")


@dataclass(frozen=True)
class Lot:
    size: int
    tags: frozenset


def hops(state, far, rng, n):
    successors, costs = zip(*(hop(state, far, rng) for _ in range(n)), strict=True)
    return list(successors) if state % 3 else np.array(successors, (int, float)[far]), costs


def ring(step=hop, **declared):
    return am.Simulator(step, **{"start": [5], "actions": 2, "cost_range": (0, 2), "block_size": 8} | declared)


def explored(simulator, rounds=6):
    sampler, batches = sampler_of(simulator), []
    for _ in range(rounds):
        batches.append(sampler.request(np.arange(sampler.space.n_pairs), 20))
    return sampler, batches


@pytest.mark.parametrize("batched", [False, True])
def test_states_come_in_the_order_of_the_samples_and_are_counted_exactly(batched):
    log = []

    def step(state, far, rng, *n):
        output = (hops if n else hop)(state, far, rng, *n)
        log.extend((state, far, successor) for successor in np.ravel(output[0]).tolist())
        return output

    sampler, batches = explored(ring(step, batched=batched))
    space, counted = sampler.space, Counter()
    assert list(space.states) == list(dict.fromkeys([5, *(entry[2] for entry in log)]))
    assert set(map(type, space.states)) == {int}
    for pairs, draws, places in batches:
        rows = np.repeat(pairs, np.diff(draws.ptr))
        assert (np.diff(rows * 100 + draws.successors) > 0).all()
        assert places is None or places.tolist() == pairs.tolist()
        for pair, successor, count in zip(rows, draws.successors, draws.counts, strict=True):
            counted[*space.labels(pair), space.states[successor]] += count
    assert counted == Counter(log)
    assert sampler.declared.discovery.tolist() == list(range(80))


@pytest.mark.filterwarnings("error")
def test_the_result_is_the_same_for_every_kind_of_step_and_worker():
    def learned(simulator, **settings):
        found = am.learn(simulator, discount=0.5, tol=0.3, **settings)
        return list(found.states), essence(found)[0]

    plain = learned(ring())
    with ThreadPoolExecutor(5) as threads:
        assert plain == learned(ring(), executor=threads) == learned(ring(), workers=2)
        assert plain == learned(ring(hops, batched=True), executor=threads) == learned(ring(numba.njit(hop)), workers=3)
    assert plain[0] != learned(ring(), seed=1)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["array", "compiled"])
def test_tuples_come_back_in_the_type_of_the_start(kind):
    def rows(cell, action, rng, n):
        return np.column_stack([np.full(n, cell.y), rng.integers(3, size=n)])

    step = rows if kind == "array" else numba.njit(lambda cell, action, rng: (cell.y, int(rng.random() * 3)))
    sampler = explored(am.Simulator(step, start=Cell(0, 0), actions=1, reward=0, batched=kind == "array"))[0]
    assert sorted(sampler.space.states) == [(x, y) for x in range(3) for y in range(3)]
    assert set(map(type, sampler.space.states)) == {Cell}


def test_pairs_keep_their_numbers_as_actions_and_ends_are_found():
    offered = {0: [7, 2], 1: ["wait", 2, "barred"], 2: [0]}
    simulator = am.Simulator(
        lambda state, action, rng: state + 1,
        start=0,
        actions=offered.__getitem__,
        cost=lambda state, action: np.inf if action == "barred" else state + (action == 2),
        terminal={3: 5, 99: -1},
    )
    pairs = [(0, 2), (0, 7), (1, 2), (1, "wait"), (2, 0), (3, "(end)")]
    for rounds, n_pairs, unseen in ((0, 2, (-5, 1)), (1, 4, (-5, 1)), (2, 5, (-5, 1)), (4, 6, (1, 1))):
        declared = explored(simulator, rounds)[0].declared
        assert list(map(declared.space.labels, range(declared.space.n_pairs))) == pairs[:n_pairs]
        assert (declared.reward.tolist(), declared.unseen_ends) == ([-1, 0, -2, -1, -2, 0][:n_pairs], unseen)
    assert declared.terminal_value.tolist() == [0, 0, 0, -5]
    assert sampler_of(ring(terminal=lambda state: state == 30)).declared.unseen_ends == (0, 0)
    assert sampler_of(ring()).declared.unseen_ends is None


def test_successors_find_all_the_states_beforehand():
    simulator = ring(successors=lambda state, far: [state + 2, state + 1], terminal=[7, 8, 50])
    assert list(simulator.states) == [5, 7, 6, 8] and sampler_of(simulator).declared.listed
    with pytest.raises(am.ModelError, match="max_states=20"):
        ring(successors=lambda state, far: [state + 1], max_states=20)


@pytest.mark.filterwarnings("ignore:Interrupted")
@pytest.mark.parametrize("calls", [300, 530, 600, 900, 1400, 2500])
def test_an_interrupted_run_resumes_to_the_same_result(calls, tmp_path):
    settings = {"discount": 0.5, "tol": 0.2}
    whole, simulator = am.learn(ring(), **settings), ring(Counted(hop, calls, KeyboardInterrupt()))
    assert am.learn(simulator, checkpoint=tmp_path / "run.npz", **settings).status == "interrupted"
    resumed = am.learn(simulator, checkpoint=tmp_path / "run.npz", **settings)
    assert (resumed.states, essence(resumed)[0]) == (whole.states, essence(whole)[0])


@pytest.mark.filterwarnings("ignore:Objects of type")
@pytest.mark.parametrize(
    "label",
    [
        lambda k: k / 4 if k % 2 else f"{k}",
        lambda k: (Cell(k, 2**70), None, k > 2),
        lambda k: (Light(1 + k % 2), Lot(k, frozenset({"a", k}))),
    ],
)
def test_labels_survive_saving_and_resuming(label, tmp_path):
    labels = list(map(label, range(5)))

    def step(state, action, rng):
        assert repr(state) == repr(labels[labels.index(state)])
        return labels[rng.integers(5)]

    simulator = am.Simulator(step, start=[labels[0]], actions=1, reward=labels.index)
    early = am.learn(simulator, discount=0.5, max_samples=500)
    am.save(early, tmp_path / "early.npz")
    later = am.learn(simulator, resume=am.load_solution(tmp_path / "early.npz"), tol=0.2)
    assert repr(later.states) == repr(early.states) and len(later.states) == 5
    assert later.lower[0] <= 2 <= later.upper[0]


def test_a_resumed_run_refuses_other_rules_and_other_policies():
    early = am.evaluate(ring(), lambda state: 0, discount=0.5, max_samples=3000)
    assert am.evaluate(ring(), lambda state: 0, resume=early, max_samples=4000).samples == 4000
    for simulator, policy, message in (
        (ring(), lambda state: int(state == 7), "the policy differs"),
        (ring(terminal=[7]), lambda state: 0, "in the states that were found"),
        (ring(lambda *given: (2 * (drawn := hop(*given))[0], drawn[1])), lambda state: 0, "another simulator"),
    ):
        with pytest.raises(am.ModelError, match=message):
            am.evaluate(simulator, policy, resume=early)


def test_a_policy_is_read_on_the_states_that_it_reaches():
    rule = {state: state % 2 for state in range(40)}
    found = am.evaluate(ring(), rule, discount=0.5, max_samples=3000)
    assert found.n_states > 10 and all(found.action(state) == rule[state] for state in found.states)
    with pytest.raises(am.ModelError, match="no action for state") as failure:
        am.evaluate(ring(), {5: 0}, discount=0.5)
    assert failure.value.solution.samples > 0
    with pytest.raises(am.ModelError, match="by state number"):
        am.evaluate(ring(), [0], discount=0.5)


def test_too_many_states_end_the_run_and_keep_its_samples():
    with pytest.raises(am.ModelError, match="max_states=10") as failure:
        am.learn(ring(max_states=10), discount=0.5, tol=0.2)
    resumed = am.learn(ring(), resume=failure.value.solution, tol=0.2)
    assert resumed.states == am.learn(ring(), discount=0.5, tol=0.2).states


@pytest.mark.parametrize("returned", [None, float("nan"), {1: 2}, (1, object())])
def test_what_cannot_be_a_state_is_refused(returned):
    with pytest.raises(am.ModelError, match=r"In state 0, action 0, .* cannot be a state"):
        am.learn(am.Simulator(lambda state, action, rng: returned, start=0, actions=1, reward=1))


def test_check_follows_the_states_that_it_finds():
    assert ring().check().pairs == 80
    with pytest.raises(am.ModelError, match=r"In state 30, .* outside cost_range"):
        ring(lambda state, far, rng: (hop(state, far, rng)[0], 3 * (state == 30))).check()
    with pytest.raises(am.ModelError, match="repeats one random draw"):
        ring(lambda state, far, rng, n: (np.full(n, rng.integers(9)), np.ones(n)), batched=True).check()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"start": None}, "give start="),
        ({"start": [object()]}, "give states="),
        ({"cost_range": None, "cost": [1, 2]}, "by state number"),
        ({"min_probability": 0}, "min_probability is 0"),
        ({"states": 3}, "no state 5"),
    ],
)
def test_wrong_declarations_are_refused(declared, message):
    with pytest.raises(am.ModelError, match=message):
        ring(**declared)


def test_a_result_can_be_reported_and_evaluated_as_a_table(tmp_path):
    best = am.learn(ring(), discount=0.5, tol=0.3)
    again = am.evaluate(ring(), best.to_frame(), discount=0.5, max_samples=3000)
    assert again.n_states > 10 and all(again.action(state) == best.action(state) for state in again.states)
    am.report(best, tmp_path / "page.html", model=ring(), baseline=lambda state: 0)
    assert "another model" not in (tmp_path / "page.html").read_text()
