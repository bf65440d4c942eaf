import pickle
from enum import Enum
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

import anchormdp as am
from anchormdp import MDP, ModelError

both_forms = pytest.mark.parametrize("vectorized", [False, True])


class Place(NamedTuple):
    x: int
    y: int

    def height(self):
        return self.x + self.y


def walk(drift=0.7, toll=1.0):
    """A walk on a triangle of side 5, written so that it suits one state or arrays of them."""

    def transitions(place, action):
        dx, dy = {"east": (1, 0), "north": (0, 1), "home": (0, 0)}[action]
        yield drift, Place(place.x + dx, place.y + dy), place.height()
        yield (1 - drift) * (place.x > 0), Place(place.x - 1, place.y), -toll
        yield (1 - drift) * (place.x == 0), Place(0, 0), 0

    return transitions


def triangle(build=MDP.from_function, rule=None, **options):
    options = options if "states" in options else {"start": [Place(2, 1)], **options}
    return build(
        rule or walk(),
        actions=["east", "north", "home"],
        available=lambda place, action: (place.height() < 5) | (action == "home"),
        **options,
    )


def assert_same(a, b):
    assert (list(a.states), a.actions, a.minimize) == (list(b.states), b.actions, b.minimize)
    assert all(map(np.array_equal, a.rows, b.rows))
    for name in ("reward", "duration", "reward_rate"):
        assert np.array_equal(getattr(a, name), getattr(b, name))


@both_forms
def test_exploring_finds_the_reachable_states_and_their_rows(vectorized):
    mdp = triangle(vectorized=vectorized)
    assert list(mdp.states) == [(x, y) for x, y in product(range(6), repeat=2) if x + y <= 5]
    assert all(type(state) is Place and type(state.x) is int for state in mdp.states)
    assert mdp.states[mdp.initial[0]] == (2, 1)
    assert mdp.n_pairs == 15 * 3 + 6
    for pair, row in enumerate(mdp.P.toarray()):
        triples = list(walk()(*mdp.space.labels(pair)))
        assert row == pytest.approx([sum(p for p, to, _ in triples if to == state) for state in mdp.states])
        assert mdp.reward[pair] == pytest.approx(sum(p * reward for p, _, reward in triples))


@both_forms
def test_listed_states_give_the_same_model(vectorized):
    explored = triangle()
    assert_same(triangle(states=list(explored.states), vectorized=vectorized), explored)


def test_many_batches_and_negative_parts():
    def transitions(state, step):
        x, y = state
        return [(0.25, (np.clip(x + step, -120, 120), y), x), (0.75, (x, np.clip(y + step, -150, 0)), y)]

    mdp = MDP.from_function(transitions, actions=[-1, 1], start=(0, 0), vectorized=True)
    parts = np.asarray(mdp.states)
    assert np.array_equal(parts, list(product(range(-120, 121), range(-150, 1))))
    here = np.repeat(parts, 2, axis=0)
    moved = np.clip(here + np.tile([-1, 1], len(parts))[:, None], [-120, -150], [120, 0])
    np.testing.assert_allclose(mdp.P @ parts, here + [0.25, 0.75] * (moved - here), atol=1e-12)
    assert_same(mdp.replace(transitions=transitions, vectorized=True), mdp)


@both_forms
def test_a_named_shape(vectorized):
    mdp = MDP.from_function(
        lambda s, a: [(1, (s.day, a), s.stock)], actions=3, shape={"day": 2, "stock": 3}, vectorized=vectorized
    )
    assert mdp.states == list(product(range(2), range(3)))
    assert (mdp.states[4].stock, mdp.states.index((1, 1)), (2, 0) in mdp.states) == (1, 4, False)
    assert mdp.states[1:3] == [(0, 1), (0, 2)]
    assert pickle.loads(pickle.dumps(mdp.states[5])).stock == 2
    assert_same(pickle.loads(pickle.dumps(mdp)), mdp)


@both_forms
def test_whole_numbers_are_their_own_state_and_action_numbers(vectorized):
    mdp = MDP.from_function(lambda s, a: [(1, (s + a) % 7, s)], actions=[5, 2], start=3, vectorized=vectorized)
    assert (mdp.states, mdp.initial.tolist()) == (range(7), [3])
    assert mdp.space.action.tolist() == [2, 5] * 7
    assert mdp.P.indices.tolist() == [(s + a) % 7 for s in range(7) for a in (2, 5)]


def test_strings_keep_their_order_and_actions_may_depend_on_the_state():
    table = {"new": {"run": "worn"}, "worn": {"run": "broken", "mend": "new"}, "broken": {"mend": "new"}}
    mdp = MDP.from_function(lambda s, a: [(1, table[s][a], len(s))], actions=table.get, start="new", minimize=True)
    assert mdp.states == ("new", "worn", "broken")
    best = am.solve(mdp)
    assert (best.action("worn"), best.value[0]) == ("mend", pytest.approx(3.5))


@both_forms
@pytest.mark.parametrize("terminal", [[0, 4], lambda s: s % 4 == 0])
def test_terminal_states_absorb_and_pay_nothing(terminal, vectorized):
    def gamble(win):
        return lambda s, a: [(win, s + 1, 1.0 * (s == 3)), (1 - win, s - 1, 0)]

    mdp = MDP.from_function(gamble(0.5), actions=["bet"], start=[2], terminal=terminal, vectorized=vectorized)
    assert am.solve(mdp, discount=1).value == pytest.approx([0, 0.25, 0.5, 0.75, 0], abs=1e-5)
    sure = mdp.replace(transitions=gamble(1.0), vectorized=vectorized)
    assert am.solve(sure, discount=1).value == pytest.approx([0, 1, 1, 1, 0], abs=1e-5)
    assert mdp.replace(reward=7).reward.tolist() == [0, 7, 7, 7, 0]


@both_forms
def test_a_state_without_actions_is_never_made_terminal(vectorized):
    with pytest.raises(ModelError, match=r"State 2 has no available action.*terminal="):
        MDP.from_function(
            lambda s, a: [(1, s + 1, 0)], actions=1, available=lambda s, a: s < 2, start=[0], vectorized=vectorized
        )


@both_forms
def test_the_state_limit_can_be_raised(vectorized):
    def chain(cap, limit):
        rule = lambda s, a: [(1, np.minimum(s + 1, cap), 0)]  # noqa: E731
        return MDP.from_function(rule, actions=1, start=[0], max_states=limit, vectorized=vectorized)

    with pytest.raises(ModelError, match="max_states=50; the latest state is 50"):
        chain(50, 50)
    assert chain(50, 51).n_states == 51
    with pytest.raises(ModelError, match="max_states"):
        chain(10**18, 10**5)
    with pytest.raises(ModelError, match="1,000,000,000,000 states"):
        MDP.from_function(walk(), actions=1, shape=(10**6, 10**6), vectorized=vectorized)


@both_forms
@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "returned None"),
        ([(1, 0)], "triples"),
        ((1, 0, 0), "triples"),
        ([("1", 0, 0)], "triples"),
        ([(1, 0, None)], "triples"),
        ([(1, [0, 0, 0], 0)], "triples"),
        ([(1, 2, 0)], "state 0, action 'go' leads to 2, which is not one"),
        ([(0.5, 0, 0)], "state 0, action 'go' sum to 0.5"),
        ([], "state 0, action 'go' sum to 0"),
        ([(1.5, 0, 0), (-0.5, 0, 0)], "is -0.5"),
        ([(0.5, 0, 1), (0.5, 1, np.nan)], "reward of state 0, action 'go' is nan"),
    ],
)
def test_wrong_transitions_are_named(returned, message, vectorized):
    with pytest.raises(ModelError, match=message):
        MDP.from_function(lambda s, a: returned, actions=["go"], states=2, vectorized=vectorized)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": {0: ["a", "b"]}}, "actions is a mapping"),
        ({"actions": ["a", "a"]}, "lists 'a' 2 times"),
        ({"actions": lambda s: None}, "given as None"),
        ({"actions": lambda s: [0], "vectorized": True}, "available="),
        ({"terminal": (0, 4)}, "one state or several"),
        ({"start": None}, "no state to begin with"),
        ({"start": [[0, 0]]}, "unhashable"),
        ({"start": ["a"], "vectorized": True}, "whole numbers"),
        ({"start": [3], "states": 2}, "start holds 3"),
        ({"states": 2, "shape": 2}, "Both"),
    ],
)
def test_unclear_arguments_are_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        MDP.from_function(lambda s, a: [(1, s, 0)], **{"actions": 1, "start": [0], **arguments})


def test_an_enum_lists_actions():
    Gear = Enum("Gear", "low high")
    mdp = MDP.from_function(lambda s, a: [(1, a, a.value)], actions=Gear, start=Gear.low)
    assert am.solve(mdp).action(Gear.low) is Gear.high


def test_an_error_in_the_users_function_says_where():
    def transitions(state, action):
        yield 1, state - 1, 1 / state

    with pytest.raises(ZeroDivisionError) as raised:
        MDP.from_function(transitions, actions=["down"], start=[3])
    assert raised.value.__notes__ == ["Raised by transitions for state 0, action 'down'."]


@both_forms
def test_a_rate_may_be_a_function_of_the_state_alone(vectorized):
    def rates(reward_rate):
        mdp = MDP.from_rates(lambda s, a: [], actions=2, states=2, reward_rate=reward_rate, vectorized=vectorized)
        return mdp.reward_rate.tolist()

    assert rates(3) == [3, 3, 3, 3]
    assert rates(lambda s: s) == rates(lambda s, price=1: price * s) == [0, 0, 1, 1]
    assert rates(lambda s, u: s + 2 * u) == rates(lambda s, action=0: s + 2 * action) == [0, 2, 1, 3]


@both_forms
def test_replacing_matches_building_anew(vectorized):
    form = {"vectorized": vectorized}
    old = triangle(minimize=True, duration=2, **form)
    new = old.replace(transitions=walk(0.4, 3), duration=lambda s: s.x + 1, **form)
    assert new.space is old.space
    assert_same(new, triangle(rule=walk(0.4, 3), minimize=True, duration=lambda s: s.x + 1))
    assert_same(old.replace(P=new.P, cost=new.reward, duration=new.duration), new)
    assert_same(old, triangle(minimize=True, duration=2))


@both_forms
def test_replacing_one_part_of_a_continuous_model_keeps_the_others(vectorized):
    form = {"vectorized": vectorized}
    old = triangle(MDP.from_rates, cost_rate=Place.height, **form)
    assert_same(old.replace(cost_rate=5, **form), triangle(MDP.from_rates, cost_rate=5))
    assert_same(
        old.replace(events=walk(0.2, 9), **form), triangle(MDP.from_rates, walk(0.2, 9), cost_rate=Place.height)
    )


def test_replacing_rates_by_a_matrix():
    mdp = MDP.from_rates(lambda s, a: [(1, 1 - s, 0)], actions=1, states=2, reward_rate=lambda s: s)
    assert am.solve(mdp.replace(rates=[[0, 3], [1, 0]])).value == pytest.approx([0.75, 0.75])
    assert mdp.replace(rates=[[0, 0], [1, 0]]).P.toarray().tolist() == [[1, 0], [1, 0]]


def test_replaced_amounts_come_by_pair_state_or_table():
    mdp = am.gallery.forest(3)
    table = np.arange(6.0).reshape(3, 2)
    for given in (table, table.ravel(), lambda age, action: 2 * age + (action == "cut")):
        assert mdp.replace(reward=given).reward.tolist() == [0, 1, 2, 3, 4, 5]
    costly = mdp.replace(cost=[1, 2, 3])
    assert (costly.reward.tolist(), costly.minimize, costly.rows is mdp.rows) == ([1, 1, 2, 2, 3, 3], True, True)
    assert np.array_equal(mdp.replace(minimize=True).reward, -mdp.reward)


@pytest.mark.parametrize(
    ("continuous", "change", "message"),
    [
        (False, {"reward": 1}, "holds costs"),
        (False, {"cost": [1, 2]}, r"shape \(2,\)"),
        (False, {"cost": np.nan}, "is nan"),
        (False, {"events": walk()}, "transitions="),
        (False, {"P": np.eye(2)}, "order of mdp.P"),
        (False, {"transitions": lambda s, a: [(1, (9, 9), 0)]}, r"leads to \(9, 9\)"),
        (True, {"duration": 1}, "continuous time"),
        (True, {"rates": np.ones((51, 21))}, "lump sums"),
    ],
)
def test_wrong_replacements_are_refused(continuous, change, message):
    with pytest.raises(ModelError, match=message):
        triangle(MDP.from_rates if continuous else MDP.from_function, minimize=True).replace(**change)


def test_a_misspelt_terminal_state_is_refused_but_one_out_of_reach_is_not():
    def build(*terminal):
        return MDP.from_function(lambda s, a: [(1, "done", 1)], actions=1, start=["new"], terminal=list(terminal))

    with pytest.raises(ModelError, match=r"'Done'.*Did you mean 'done'"):
        build("Done")
    assert am.solve(build("done", "scrapped"), discount=1).value == pytest.approx([1, 0])
