"""Named measures, clipping and the least probability, on an environment whose values are known."""

import numpy as np
import pytest

import anchormdp as am

RANGES = {"fuel": (1, 4), "hours": (0, 2)}


class Trip:
    """Each step ends the trip with a chance of a half. A fast one burns 3.5 and takes 0.5; a slow one, 1.5 and 1.5."""

    def __init__(self, form=dict):
        self.form = form

    def reset(self, *, seed=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        return "road", {}

    def step(self, action):
        fuel, hours, end = self.rng.random(3) + ((3, 0, 0) if action == "fast" else (1, 1, 0))
        return "road", self.form({"fuel": fuel, "hours": hours}), end < 0.5, False, {"duration": 2}


def trip(form=dict, **declared):
    return am.Environment(Trip(form), actions=["fast", "slow"], **{"cost_range": RANGES, **declared})


def holds(found, value, width):
    return found.lower[0] <= value <= found.upper[0] < found.lower[0] + width * abs(value)


@pytest.mark.parametrize(
    ("declared", "criterion", "steps"),
    [({}, {}, 1), ({"duration_range": (1, 2)}, {}, 0.5), ({}, {"discount": 1}, 2), ({}, {"horizon": 2}, 1.5)],
    ids=str,
)
def test_each_measure_is_bounded_under_the_objectives_policy(declared, criterion, steps):
    found = am.learn(trip(**declared), objective={"fuel": 1, "hours": 5}, max_samples=8000, **criterion)
    assert found.action("road") == "fast" and holds(found, 6 * steps, 0.5)
    assert holds(found.measures["fuel"], 3.5 * steps, 0.5) and holds(found.measures["hours"], 0.5 * steps, 1)


def test_rewards_may_come_as_a_tuple_and_have_negative_weights():
    env = trip(lambda named: tuple(named.values()), cost_range=None, reward_range=RANGES)
    table = am.compare(env, {"fast": lambda _: "fast", "slow": lambda _: "slow"}, objective={"fuel": -1}, tol=0.2)
    assert holds(table["fast"], -3.5, 0.1) and holds(table["slow"], -1.5, 0.2)
    assert holds(table["slow"].measures["hours"], 1.5, 0.5)


def test_a_run_needs_an_objective_and_is_resumed_with_its_own():
    with pytest.raises(am.ModelError, match="several measures"):
        am.learn(trip())
    first = am.learn(trip(), objective="fuel", max_samples=500)
    assert holds(am.learn(trip(), resume=first, max_samples=3000).measures["hours"], 1.5, 0.5)
    with pytest.raises(am.ModelError, match="objective"):
        am.learn(trip(), resume=first, objective="hours")


def test_clipping_bounds_the_clipped_system_and_counts():
    narrow = {"cost_range": {**RANGES, "fuel": (1, 3.5)}}
    with pytest.raises(am.ModelError, match=r"state 'road', action 'fast'.*cost 'fuel'.*clip=True"):
        am.learn(trip(**narrow), objective="fuel", max_samples=500)
    env, rule = trip(**narrow, clip=True), lambda _: "fast"
    found = am.evaluate(env, rule, objective="fuel", max_samples=4000)
    assert holds(found, 3.375, 0.03) and found.details["clipped"] == pytest.approx(2000, rel=0.15)
    assert am.evaluate(env, rule, resume=found, max_samples=4100).details["clipped"] >= found.details["clipped"]


def test_named_amounts_need_named_ranges():
    with pytest.raises(am.ModelError, match="a range for each name"):
        am.learn(trip(cost_range=(0, 9)), max_samples=100)


def test_what_is_no_number_is_not_clipped():
    with pytest.raises(am.ModelError, match="must be a number"):
        am.learn(trip(lambda _: {"fuel": np.nan}, clip=True), objective="fuel", max_samples=500)


def test_durations_that_are_not_declared_are_remarked_on():
    for declared, criterion, remarked in (
        ({}, {}, True),
        ({"duration_range": (1, 2)}, {}, False),
        ({}, {"horizon": 2}, False),
    ):
        found = am.learn(trip(**declared), objective="fuel", max_samples=200, **criterion)
        assert any("duration_range=" in note for note in found.notes) == remarked


def test_the_least_probability_shows_that_all_states_are_found():
    for declared, confined in (({}, True), ({"min_probability": 0.3}, False)):
        found = am.learn(trip(**declared), objective="fuel", discount=1, max_samples=3000)
        assert holds(found, 3, 0.5) and any("confined" in note for note in found.notes) == confined


def test_an_episodes_end_and_the_reset_may_together_be_less_likely_than_either():
    class Doors:
        """A step stays or ends the episode, and a reset opens one of two doors: all with a chance of a half."""

        def reset(self, *, seed=None):
            if seed is not None:
                self.rng = np.random.default_rng(seed)
            return int(self.rng.integers(2)), {}

        def step(self, action):
            return "hall", 1.0, self.rng.random() < 0.5, False, {}

    found = am.learn(am.Environment(Doors, actions=1, reward_range=(0, 1), min_probability=0.5), max_samples=2000)
    assert holds(found, 1, 0.2) and not any("confined" in note for note in found.notes)
