"""Episodes, durations, found states and several gains, learned from samples and checked against closed forms."""

import numpy as np
import pytest

import anchormdp as am


def holds(found, truth):
    return (found.lower <= truth).all() and (truth <= found.upper).all()


def climb(rung, hard, rng, n):
    return rung + (rng.random(n) < (0.4, 0.8)[hard])


LADDER = am.Simulator(climb, states=3, actions=2, cost=lambda rung, hard: 1 + 0.6 * hard, terminal={2: 5}, batched=True)


def test_the_total_counts_the_terminal_amount():
    found = am.learn(LADDER, discount=1, tol=0.3)
    assert found.converged and holds(found, np.array([9, 7, 5])) and found.action(0) == found.action(1) == 1
    assert found.lower[2] == pytest.approx(5) == found.upper[2]
    assert holds(am.evaluate(LADDER, [0, 0, 0], discount=1, tol=0.3), np.array([10, 7.5, 5]))


def test_a_discount_near_one_costs_no_more_than_the_total():
    total, near = (am.learn(LADDER, discount=discount, tol=0.3) for discount in (1, 0.9999))
    step = (1.6 + 0.9999 * 0.8 * 5) / (1 - 0.9999 * 0.2)
    assert near.converged and near.lower[1] <= step <= near.upper[1] and near.samples < 2 * total.samples


def test_a_plan_invests_early_and_harvests_late():
    def step(grown, invest, rng, n):
        return np.maximum(grown, invest * (rng.random(n) < 0.6)).astype(int)

    farm = am.Simulator(step, states=2, actions=2, reward=[[1, 0], [3, 0]], batched=True)
    found = am.learn(farm, horizon=3, tol=0.1)
    assert found.converged and holds(found, np.array([0.6 * 6 + 0.4 * (0.6 * 3 + 0.4), 9]))
    assert [found.action(0, step) for step in range(3)] == [1, 1, 0]


def test_the_gain_is_per_unit_of_time():
    """The long job pays more for a step, and less for an hour. Pay and time rise together."""

    def step(state, long, rng, n):
        hours = rng.uniform(0, (2, 6)[long], n)
        return np.full(n, 1 - state), state + (2, 1.5)[long] * hours, hours

    desk = am.Simulator(step, states=2, actions=2, reward_range=(0, 10), duration_range=(0, 6), batched=True)
    found = am.learn(desk, tol=0.1)
    assert found.converged and found.timed and holds(found, 2.5) and found.policy.tolist() == [0, 0]
    assert holds(am.evaluate(desk, [1, 1], tol=0.1), 10 / 6)


def ageing(oldest):
    def step(age, action, rng, n):
        return min(age + 1, oldest) * (rng.random(n) < 0.3), np.full(n, float(age == 0))

    return am.Simulator(step, start=0, actions=1, reward_range=(0, 1), batched=True)


def test_found_states_are_bounded_from_the_start():
    discounted, average = am.learn(ageing(10**9), discount=0.5, tol=0.05), am.learn(ageing(6), tol=0.05)
    assert discounted.converged and discounted.lower[0] <= 1.7 <= discounted.upper[0]
    assert average.converged and average.lower[0] <= 0.7 <= average.upper[0]
    assert "confined" in " ".join(average.notes) and "confined" not in " ".join(discounted.notes)


@pytest.mark.parametrize("declared", [{"declare_successors": True}, {"min_probability": 0.2}], ids=str)
def test_several_gains_close_once_the_rows_can_be_complete(declared):
    P = [[0, 0.7, 0, 0.3], [0, 0.2, 0, 0.8], [0, 0.5, 0.5, 0], [0, 0.75, 0.25, 0], [0, 0, 0, 1]]
    fork = am.MDP.from_pairs([0, 0, 1, 2, 3], P, [0, 0, 1, 0, 0.1])
    found = am.learn(am.Simulator.from_model(fork, **declared), tol=0.05)
    assert found.converged and found.action(0) == 0 and holds(found, np.array([0.45, 0.6, 0.6, 0.1]))


def idling(**declared):
    """Waiting is free. Trying costs 1, and ends with a prize of 5 half of the time."""

    def step(state, tries, rng, n):
        return tries * (rng.random(n) < 0.5).astype(int)

    return am.Simulator(
        step, states=2, actions=2, reward=lambda s, tries: -tries, terminal={1: 5}, batched=True, **declared
    )


def test_a_free_loop_names_the_declarations_that_close_it():
    with pytest.raises(am.NotConverged, match=r"state 0, action 0, .* successors= or min_probability=") as failure:
        am.learn(idling(), discount=1, tol=0.2)
    assert holds(failure.value.solution, np.array([3, 5]))


@pytest.mark.parametrize(
    "declared",
    [{"successors": lambda s, tries: range(1 + tries)}, {"min_probability": 0.3}],
    ids=["successors", "min_probability"],
)
def test_a_declaration_closes_a_free_loop(declared):
    found = am.learn(idling(**declared), discount=1, tol=0.2)
    assert found.converged and found.action(0) == 1 and holds(found, np.array([3, 5]))
