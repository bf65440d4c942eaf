"""Systems: their tables and laws, against models written out with `from_function`."""

from collections import namedtuple

import numba
import numpy as np
import pytest
from scipy import stats

import anchormdp as am

LAW = np.array([0.2, 0.0, 0.5, 0.3])
Shelf = namedtuple("Shelf", "stock due")


def day(state, order, demand):
    stock, due = state
    left = np.maximum(stock - demand, 0)
    return Shelf(left + due, order), left + 4.5 * np.maximum(demand - stock, 0)


def fits(state, order):
    return state[0] + state[1] + order <= 5


def written_out(rule, law, **given):
    def moves(state, action):  # outcomes without a chance still add their states
        return [(max(p, 1e-200), *rule(state, action, outcome)) for outcome, p in law.items()]

    return am.MDP.from_function(moves, **given)


def assert_same(found, expected):
    assert found.space.same_as(expected.space) and found.minimize == expected.minimize
    assert abs(found.P - expected.P).max() < 1e-14 and found.reward == pytest.approx(expected.reward)
    assert np.array_equal(found.initial, expected.initial)
    assert np.array_equal(found.terminal_value, expected.terminal_value)


COMPILED = numba.njit(day)


@pytest.mark.parametrize(
    "where", [{"start": [Shelf(1, 1)]}, {"states": [Shelf(a, b) for a in range(6) for b in range(6 - a)]}]
)
@pytest.mark.parametrize("terminal", [None, {(5, 0): 3.0}, lambda state: state[0] == 4])
@pytest.mark.parametrize(("rule", "vectorized"), [(day, False), (day, True), (COMPILED, False)])
def test_every_kind_of_rule_gives_the_model_of_from_function(rule, vectorized, terminal, where):
    given = {"actions": 3, "available": fits, "minimize": True, "terminal": terminal, **where}
    system = am.System(rule, outcomes=4, vectorized=vectorized, **given)
    assert_same(system.with_law(LAW), written_out(day, dict(enumerate(LAW)), **given))


def test_the_table_holds_each_call_of_the_rule():
    def weather(sky, coat, outcome):
        return outcome[0], outcome[1] * (coat == "none") + (sky == "wet")

    outcomes = [("dry", 0), ("wet", 2), ("over", 1)]
    coats = {"dry": ["none"], "wet": ["long", "none"]}
    table = am.System(
        weather, outcomes=outcomes, actions=coats.get, start="dry", terminal=["over"], context=str.upper
    ).table
    assert table.contexts == ("DRY", "WET") and table.space.n_pairs == 4
    for pair in range(4):
        sky, coat = table.space.labels(pair)
        found = [(table.space.states[s], r) for s, r in zip(table.successor[pair], table.reward[pair], strict=True)]
        assert found == [("over", 0) if sky == "over" else weather(sky, coat, outcome) for outcome in outcomes]
        assert sky == "over" or table.contexts[table.context[pair]] == sky.upper()


def echo(outcomes, **given):
    return am.System(lambda state, _, outcome: (outcome, 0), outcomes=outcomes, actions=1, states=outcomes, **given)


def first_row(system, law, **given):
    return system.with_law(law, **given).P.toarray()[0]


def test_the_forms_of_a_law():
    coins, pairs = stats.binom(2, 0.5), [(0, 0), (0, 1), (1, 0), (1, 1)]
    for law in (coins, {2: 0.25, 0: 0.25, 1: 0.5}, [0.25, 0.5, 0.25]):
        assert first_row(echo(3), law) == pytest.approx([0.25, 0.5, 0.25])
    assert first_row(echo(pairs), (stats.bernoulli(0.5), stats.bernoulli(0.2))) == pytest.approx([0.4, 0.1, 0.4, 0.1])
    assert first_row(echo(pairs), stats.multinomial(1, [0.3, 0.7])) == pytest.approx([0, 0.7, 0.3, 0])


@pytest.mark.parametrize("vectorized", [False, True])
def test_each_context_has_its_law(vectorized):
    system, laws = echo(3, context=lambda s: s % 2, vectorized=vectorized), {0: [1, 0, 0], 1: {2: 1}}
    for given in (laws, laws.get):
        assert system.with_law(given).P.toarray().argmax(axis=1).tolist() == [0, 2, 0]
    with pytest.raises(am.ModelError, match="no law for context 1"):
        system.with_law({0: [1, 0, 0]})


def test_the_chance_of_undeclared_outcomes():
    law, system = stats.randint(0, 5), echo([1, 2, 3])
    with pytest.raises(am.ModelError, match=r"chance of 0\.6, not 1.*nearest"):
        system.with_law(law)
    for given in (law, dict.fromkeys(range(5), 0.2)):
        assert first_row(system, given, outside="nearest") == pytest.approx([0.4, 0.2, 0.4])
        assert first_row(system, given, outside="rescale") == pytest.approx([1 / 3] * 3)
    assert echo(26).with_law(stats.poisson(5)).notes == ()
    assert "8.1e-08" in echo(21).with_law(stats.poisson(5)).notes[0]


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ([0.5, 0.5], "2 probabilities for 3"),
        ([2, -1, 0], "outcome 1 the chance -1"),
        ({0: 0.5, 7: 0.5}, "7, which is not in outcomes"),
        (stats.norm(), "continuous"),
        (stats.poisson, "with its parameters"),
        (lambda k: 1 / 3, "no context="),
    ],
)
def test_a_bad_law_is_refused(law, message):
    with pytest.raises(am.ModelError, match=message):
        echo(3).with_law(law)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("rule", "given", "message"),
    [
        (lambda s, a, o: s, {"states": 2}, r"\(next state, amount\)"),
        (lambda s, a, o: (s, None), {"states": 2}, "not a number"),
        (lambda s, a, o: (s, np.nan), {"states": 2}, "state 0, action 0, outcome 0 is nan"),
        (lambda s, a, o: (s + o, 0), {"states": 2}, "state 1, action 0, outcome 1 leads to 2"),
        (lambda s, a, o: (s + o, 0), {"start": 0, "max_states": 50}, "max_states=50"),
        (lambda s, a, o: (s, 0), {"start": 0, "available": lambda s, a: s > 0}, "State 0 has no available action"),
    ],
)
def test_bad_rules_are_refused(rule, given, message, vectorized):
    with pytest.raises(am.ModelError, match=message):
        am.System(rule, outcomes=2, actions=1, vectorized=vectorized, **given).with_law([0.5, 0.5])


def test_an_error_in_a_rule_names_the_call():
    with pytest.raises(ZeroDivisionError, match="state 1, action 0, outcome 0"):
        am.System(lambda s, a, o: (s, 1 / (s - 1)), outcomes=1, actions=1, states=3).with_law([1])


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_rule_may_name_its_amounts(vectorized):
    def rule(state, action, outcome):
        return state, {"wear": state + outcome} | ({"fee": 2} if action else {})

    mdp = am.System(rule, outcomes=2, actions=2, states=2, vectorized=vectorized).with_law([0.75, 0.25])
    assert mdp.with_objective("wear").reward.tolist() == [0.25, 0.25, 1.25, 1.25]
    assert mdp.with_objective("fee").reward.tolist() == [0, 2, 0, 2]
