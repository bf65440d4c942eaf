"""Rules in two stages, and models that store no rows, against the same rules written out."""

import pickle
from collections import namedtuple
from fractions import Fraction

import numba
import numpy as np
import pytest

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.model.system import exploration, rowless
from anchormdp.model.system import system as systems
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.problem import build_problem

LAWS = {0: [0.1, 0.2, 0.0, 0.3, 0.4], 1: [0.3, 0.3, 0.2, 0.1, 0.1]}
State = namedtuple("State", "stock soon late")


def day(state, order, demand):
    left = np.maximum(state[0] - demand, 0)
    return State(left + state[1], state[2], order), left + 7.0 * np.maximum(demand - state[0], 0) + 0.3 * order


def decide(state, order):
    return (state[0], state[1]), (state[2], order), 0.3 * order


def chance(exposed, demand):
    left = np.maximum(exposed[0] - demand, 0)
    return (left + exposed[1],), left + 7.0 * np.maximum(demand - exposed[0], 0)


def decide_all(state, order):
    return (state[0], state[1], state[2], order), (), 0.3 * order


def chance_all(exposed, demand):
    moved, cost = chance(exposed, demand)
    return (*moved, *exposed[2:]), cost


RULES = {
    "plain": (am.Stages(decide, chance), False),
    "vectorised": (am.Stages(decide, chance, same_as=day), True),
    "compiled": (am.Stages(numba.njit(decide), numba.njit(chance)), False),
    "nothing carried": (am.Stages(decide_all, chance_all), True),
    "one step": (day, True),
}
BACKWARDS = [State(*state) for state in np.ndindex(10, 6, 6) if sum(state) <= 9][::-1]


def shop(rule, vectorized=False, **given):
    given = {"start": [State(0, 0, 0)], "context": lambda state: state[2] % 2} | given
    fits = {"available": lambda state, order: sum(state) + order <= 9}
    return am.System(rule, outcomes=5, actions=6, minimize=True, vectorized=vectorized, **fits, **given)


@pytest.fixture
def no_rows(monkeypatch):
    def build(system, law=LAWS):
        with monkeypatch.context() as patch:
            patch.setattr(systems, "_CHEAP_ROWS", 0)
            for module in (systems, exploration):
                patch.setattr(module, "MOST_ENTRIES", 0)
            patch.setattr(rowless, "MOST_TRANSITIONS", 0)
            model = system.with_law(law)
        assert not model.dynamics.stores_rows
        return model

    return build


@pytest.mark.parametrize("given", [{}, {"states": BACKWARDS}, {"terminal": {(3, 3, 3): -5.0, (0, 4, 0): 2.0}}])
@pytest.mark.parametrize("kind", RULES)
def test_without_rows_the_model_is_that_of_the_rule(kind, given, no_rows):
    expected, system = shop(day, **given).with_law(LAWS), shop(*RULES[kind], **given)
    found, vector = no_rows(system), np.random.default_rng(0).normal(size=expected.n_states)
    assert found.space.same_as(expected.space) and found.states[3]._fields == State._fields
    assert found.reward == pytest.approx(expected.reward) and found.n_transitions == expected.n_transitions
    assert found.dynamics.expectations(vector) == pytest.approx(expected.P @ vector)
    assert np.array_equal(found.P.indices, expected.P.indices) and found.P.data == pytest.approx(expected.P.data)
    assert np.array_equal(system.table.successor, shop(day, **given).table.successor)
    assert system.table.model([LAWS[0], LAWS[1]]).reward == pytest.approx(expected.reward)


def assert_agree(found, best):
    assert found.converged and (found.lower <= best.upper + 1e-12).all() and (best.lower <= found.upper + 1e-12).all()


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.9}, {"horizon": 4}])
@pytest.mark.parametrize("kind", ["vectorised", "one step"])
def test_planners_need_no_rows(kind, criterion, no_rows, monkeypatch):
    model, stored = no_rows(shop(*RULES[kind])), shop(day).with_law(LAWS)
    monkeypatch.setattr(rowless, "MOST_TRANSITIONS", 0 if kind == "vectorised" else 1500)
    best = am.solve(stored, **criterion)
    assert_agree(found := am.solve(model, **criterion), best)
    assert_agree(am.evaluate(model, found, **criterion), best)
    assert f"{stored.n_transitions:,} transitions" in repr(model)
    with pytest.raises(am.ModelError, match="transitions as rows"):
        am.solve(model, method="linear-program")


def test_what_needs_rows_builds_them(no_rows):
    ends = {"terminal": {(3, 3, 3): -5.0}}
    model, stored = no_rows(shop(*RULES["plain"], **ends)), shop(day, **ends).with_law(LAWS)
    assert_agree(am.solve(model, discount=1), am.solve(stored, discount=1))


@pytest.mark.parametrize("vectorized", [False, True])
def test_chance_after_the_decision_is_worked_out_once(vectorized, no_rows):
    def order_up_to(stock, level):
        return np.maximum(stock, level), (), 2.0 * (level > stock)

    def sell(stock, demand):
        return np.maximum(stock - demand, 0), abs(stock - demand)

    def both(stock, level, demand):
        after, _, fee = order_up_to(stock, level)
        left, cost = sell(after, demand)
        return left, fee + cost

    given = {"outcomes": 9, "actions": 12, "start": [0], "minimize": True, "vectorized": vectorized}
    model = no_rows(am.System(am.Stages(order_up_to, sell), **given), np.full(9, 1 / 9))
    assert model.states == range(12) and model.dynamics.work < model.n_transitions / 2
    assert_agree(am.solve(model), am.solve(am.System(both, **given).with_law(np.full(9, 1 / 9))))


@pytest.mark.parametrize("kind", ["vectorised", "one step"])
def test_ranges_of_states_give_the_whole_backup(kind, no_rows):
    model = no_rows(shop(*RULES[kind], context=None), LAWS[1])
    vector, pointer = np.random.default_rng(1).normal(size=model.n_states), model.space.state_ptr
    operator = model.dynamics.operator(model.reward, 0.9, "cpu")
    whole, swept = operator.backup(vector), np.zeros(model.n_states)
    operator.fix(whole.pairs).sweep(vector, 0.5, 0.5, 0.25, swept)
    for start, stop in ((0, 7), (7, 100), (100, model.n_states)):
        part = model.dynamics.part(start, stop)
        part = pickle.loads(pickle.dumps(part)) if kind == "vectorised" else part
        own = part.operator(model.reward[pointer[start] : pointer[stop]], 0.9, "cpu")
        found, out = own.backup(vector), np.zeros(stop - start)
        own.fix(found.pairs).sweep(vector, 0.5, 0.5, 0.25, out)
        assert np.array_equal(found.improved, whole.improved[start:stop]) and np.array_equal(out, swept[start:stop])
        assert np.array_equal(found.pairs + pointer[start], whole.pairs[start:stop])


@pytest.mark.parametrize("vectorized", [False, True])
def test_stages_that_differ_from_the_rule_in_one_place_are_refused(vectorized):
    def with_discount(state, order, demand):
        following, cost = day(state, order, demand)
        return following, cost - 0.001 * ((state[0] == 2) & (state[2] == 3) & (order == 1) & (demand == 2))

    with pytest.raises(am.ModelError, match=r"stock=2, soon=0, late=3\), action 1, outcome 2, the stages give"):
        shop(am.Stages(decide, chance, same_as=with_discount), vectorized).with_law(LAWS)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("stages", "given", "message"),
    [
        ((lambda s, a: (s, 0), chance), {}, r"decide must return \(exposed, carried, amount\)"),
        ((lambda s, a: (s, a, 0), chance), {}, "carried is not a tuple"),
        ((lambda s, a: (s, (a,) * (2 - (a > 0)), 0), chance), {}, "carries 1 parts"),
        ((decide, lambda e, d: (e[0], 0)), {}, r"chance must return \(moved, amount\)"),
        ((decide, lambda e, d: ((e[0] + 20,), 0)), {"states": BACKWARDS}, "none of the system's states begins"),
        ((lambda s, a: (s, (a, -1), 0), chance), {"states": BACKWARDS}, r"carried parts \(0, -1\)"),
        ((decide, lambda e, d: ((9,), 0)), {"states": BACKWARDS}, "a combination"),
        ((decide, lambda e, d: ((e[0] - d,), 0)), {"max_states": 500}, "max_states=500"),
    ],
)
def test_bad_stages_are_refused(stages, given, message, vectorized):
    with pytest.raises(am.ModelError, match=message):
        shop(am.Stages(*stages), vectorized, **given).with_law(LAWS)


def test_actions_are_judged_and_runs_are_simulated_without_rows(no_rows, monkeypatch):
    model, stored = no_rows(shop(*RULES["vectorised"])), shop(day).with_law(LAWS)
    best = am.solve(stored, tol=1e-9)
    monkeypatch.setattr(rowless, "MOST_TRANSITIONS", 5 * model.n_states)  # a policy's rows, but not the model's
    losses, runs = ([verb(mdp, best) for mdp in (model, stored)] for verb in (am.action_losses, am.simulate))
    assert losses[0]["loss"].to_numpy() == pytest.approx(losses[1]["loss"].to_numpy(), abs=1e-8)
    assert runs[0].drop("cost").equals(runs[1].drop("cost"))


@pytest.mark.parametrize("kind", ["vectorised", "one step"])
def test_the_rounding_bound_holds_in_exact_arithmetic(kind, no_rows):
    model = no_rows(shop(*RULES[kind]))
    vector = 1e15 + 1e3 * np.random.default_rng(2).normal(size=model.n_states)
    backup, P, errors = Bellman(build_problem(model, Criterion(minimize=True))).backup(vector), model.P, []
    for state, pair in enumerate(backup.pairs):
        row = slice(*P.indptr[pair : pair + 2])
        chances, values = ([Fraction(x) for x in array] for array in (P.data[row], vector[P.indices[row]]))
        exact = np.dot(chances, values) / sum(chances) - Fraction(model.reward[pair])
        errors.append(abs(exact - Fraction(backup.improved[state])))
    assert 0.01 < max(errors) <= backup.rounding < 100
