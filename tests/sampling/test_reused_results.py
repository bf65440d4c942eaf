"""A step may reuse what it returns, and a user's learner may do as it likes with what it is given."""

from dataclasses import dataclass

import numpy as np
import pytest
from sampling_aids import essence, sampler_of

import anchormdp as am

STATES = [(0, 7), (1, 7), (2, 7)]


def drawn(step, **declared):
    simulator = am.Simulator(step, actions=1, reward_range=(0, 1), block_size=8, **{"states": STATES} | declared)
    return [part.tolist() for part in sampler_of(simulator).draw([0, 1], 100) if part is not None]


def fresh(state, action, rng):
    return (int(rng.integers(3)), 7), rng.random()


def fresh_batch(state, action, rng, n):
    states, rewards = zip(*(fresh(state, action, rng) for _ in range(n)), strict=True)
    return np.array(states), np.array(rewards)


@pytest.mark.parametrize("place", [[0, 0], np.zeros(2, int), np.zeros(2, object)], ids=["list", "array", "objects"])
def test_a_plain_step_may_reuse_its_state_its_amount_and_their_pair(place):
    amount = np.zeros(())
    both = [place, amount]

    def step(state, action, rng):
        place[:], amount[()] = fresh(state, action, rng)
        return both

    assert drawn(step) == drawn(fresh)


def test_a_part_of_a_state_may_be_reused():
    part = [0, 0]

    def step(state, action, rng):
        part[:], reward = fresh(state, action, rng)
        return ("shelf", part), reward

    assert drawn(step, states=[("shelf", state) for state in STATES]) == drawn(fresh)


def as_objects(rows):
    return np.fromiter(rows, object)


@pytest.mark.parametrize("form", [np.asarray, np.ma.asarray, list, as_objects])
def test_a_batched_step_may_reuse_its_rows(form):
    states, rewards = np.zeros((8, 2), int), np.zeros(8)

    def step(state, action, rng, n):
        states[:n], rewards[:n] = fresh_batch(state, action, rng, n)
        paid = [rewards[i, ...] for i in range(n)] if form in (list, as_objects) else rewards[:n]
        return form(states[:n]), form(paid)

    assert drawn(step, batched=True) == drawn(fresh_batch, batched=True)


def test_batches_may_come_in_mixed_forms_and_a_wrong_state_is_still_named():
    def step(state, action, rng, n):
        states, rewards = fresh_batch(state, action, rng, n)
        return (states, rewards) if n == 8 else (states.tolist(), rewards.tolist())

    assert drawn(step, batched=True) == drawn(fresh_batch, batched=True)
    with pytest.raises(am.ModelError, match=r"returned \(2, 7\), which is not a state"):
        drawn(step, batched=True, states=STATES[:2])


def test_a_step_may_not_change_the_label_it_is_given():
    @dataclass(unsafe_hash=True)
    class Shelf:
        items: int

    def step(shelf, action, rng):
        shelf.items = 2
        return shelf

    with pytest.raises(am.ModelError, match="changed the state"):
        am.Simulator(step, states=[Shelf(0), Shelf(1), Shelf(2)], actions=1, reward=0).check()


@pytest.mark.parametrize("labels", [[0.0, 1.0], [0, 1.0], [1.0, 0.0], [0.5, -0.0]])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_batch_may_hold_float_labels(labels, kind):
    simulator = am.Simulator(
        lambda s, a, rng, n: np.full(n, labels[1], kind), states=labels, actions=1, reward=0, batched=True
    )
    assert sampler_of(simulator).draw([0], 5).successors.tolist() == [1]


MODEL = am.gallery.lost_sales(4, 1.0)


@pytest.mark.parametrize("steps", [40, lambda k: 1 / k])
def test_a_learner_may_have_a_field_called_steps(steps):
    @dataclass
    class Idle:
        steps: object

        def propose(self, sampler, discount, rng):
            return lambda stock: 0

    assert not am.learn(MODEL, method=Idle(steps), max_iterations=2).policy.any()


def test_a_learner_cannot_change_what_certifies_it():
    def learner(meddle):
        def propose(sampler, discount, rng):
            if meddle:
                sampler.reward = sampler.reward + 100
                sampler.support = np.arange(sampler.space.n_pairs + 1), np.zeros(sampler.space.n_pairs, int)
                assert sampler.space.state is not MODEL.space.state
            return lambda stock: 0

        return am.learn(MODEL, method=propose, max_iterations=4)

    assert essence(learner(True)) == essence(learner(False))
