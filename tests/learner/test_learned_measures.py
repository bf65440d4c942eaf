"""Named amounts from samples: the objective, and each measure under the result's policy."""

import pickle
from collections import namedtuple

import numba
import numpy as np
import pytest

import anchormdp as am

RANGES = {"waste": (0, 4), "short": (0, 2)}
WEIGHTS = {"waste": 0.7, "short": 3}
DEMAND = [0.2, 0.5, 0.3]
Paid = namedtuple("Paid", ["short", "waste"])


def day(stock, order, demand):
    left = np.maximum(stock + order - demand, 0)
    return np.minimum(left, 2), {"waste": np.maximum(left - 2, 0), "short": np.maximum(demand - stock - order, 0)}


def truth(**more):
    def moves(stock, order):
        return [(chance, *day(stock, order, demand)) for demand, chance in enumerate(DEMAND)]

    return am.MDP.from_function(moves, actions=[0, 3], states=3, minimize=True, **more)


def step(stock, order, rng, n=None):
    return day(stock, order, np.searchsorted([0.2, 0.7], rng.random(n)))


def means(stock, order):
    return {name: sum(p * day(stock, order, k)[1][name] for k, p in enumerate(DEMAND)) for name in RANGES}


def moving(*arguments):
    return step(*arguments)[0]


def reordered(*arguments):
    following, paid = step(*arguments)
    return following, Paid(**paid)


@numba.njit
def compiled(stock, order, rng):
    chance = rng.random()
    left = stock + order - (chance > 0.2) - (chance > 0.7)
    return min(max(left, 0), 2), (max(left - 2, 0), float(max(-left, 0)))


def simulator(function=step, **more):
    where = {} if "start" in more else {"states": 3}
    paid = {} if "cost" in more else {"cost_range": RANGES}
    return am.Simulator(function, **{"actions": [0, 3], "batched": True, **where, **paid, **more})


SOURCES = {
    "model": truth,
    "its simulator": lambda: am.Simulator.from_model(truth()),
    "plain": lambda: simulator(batched=False),
    "batched": simulator,
    "compiled": lambda: simulator(compiled, batched=False),
    "named tuple": lambda: simulator(reordered),
    "found": lambda: simulator(start=[2]),
    "known": lambda: simulator(moving, cost={name: lambda s, a, name=name: means(s, a)[name] for name in RANGES}),
    "known and found": lambda: simulator(moving, cost=means, start=[2]),
}


def assert_true(found, model, widest=np.inf, **criterion):
    order = [model.states.index(state) for state in found.states]
    for objective, bounds in ((found.objective, found), *found.measures.items()):
        value = am.evaluate(model, found, objective=objective, **criterion).value[order]
        assert (bounds.lower - 1e-6 <= value).all() and (value <= bounds.upper + 1e-6).all() and bounds.gap < widest


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SOURCES)
def test_each_measure_is_bounded_under_the_learned_policy(name):
    found = am.learn(SOURCES[name](), objective=WEIGHTS, max_samples=20_000, tol=1e-3)
    assert found.objective == WEIGHTS and list(found.measures) == list(RANGES) and "waste" in found.summary()
    assert_true(found, truth(), widest=0.25)


@pytest.mark.parametrize("criterion", [{"discount": 0.8}, {"horizon": 3}, {"discount": 1}])
def test_other_criteria_and_terminal_amounts(criterion):
    ends = {"terminal": {0: {"short": 2, "stops": 1}}}
    aim = {"waste": 1, "short": 1.1, "stops": -0.1}
    found = am.learn(simulator(**ends), objective=aim, max_samples=20_000, **criterion)
    assert list(found.measures) == [*RANGES, "stops"]
    assert_true(found, truth(**ends), widest=2, **criterion)


def test_durations_are_shared():
    def timed(stock, order, rng, n):
        return *step(stock, order, rng, n), (1 + order) * 2 * rng.random(n)

    found = am.learn(simulator(timed, duration_range=(0, 8)), objective=WEIGHTS, max_samples=40_000)
    assert_true(found, truth(duration=lambda stock, order: 1 + order), widest=0.2)


def test_given_policies_have_their_measures():
    rules = {"never": lambda stock: 0, "low": lambda stock: 3 * (stock < 2)}
    table = am.compare(simulator(), rules, objective="short", tol=0.05)
    for found in (*table.values(), am.evaluate(simulator(), rules["low"], objective={"waste": -1}, tol=0.05)):
        assert_true(pickle.loads(pickle.dumps(found)), truth(), widest=0.5)


def test_all_the_intervals_rarely_fail_together():
    model, failures = truth(), 0
    for seed in range(12):
        try:
            assert_true(am.learn(simulator(), objective=WEIGHTS, max_samples=600, seed=seed, delta=0.2), model)
        except AssertionError:
            failures += 1
    assert failures <= 2


def test_a_resumed_run_keeps_the_measures_samples(tmp_path):
    first = am.learn(simulator(), objective=WEIGHTS, max_samples=5000)
    am.save(first, tmp_path / "first.npz")
    later = am.learn(simulator(), resume=am.load_solution(tmp_path / "first.npz"), max_samples=30_000)
    assert_true(later, truth(), widest=first.gap)
    for changed in ({"objective": "waste"}, {"source": simulator(cost_range=RANGES | {"short": (0, 3)})}):
        with pytest.raises(am.ModelError, match=r"objective|ranges"):
            am.learn(**{"source": simulator(), "resume": first, **changed})


def test_weights_that_cancel_leave_the_bounds_true():
    paid, aim = {"a": 1e17, "b": 1.0, "c": 1e17}, {"a": 1, "b": 1, "c": -1}
    known = am.Simulator(lambda s, a, rng: 0, states=1, actions=1, reward=paid)
    ranges = {name: (amount, amount) for name, amount in paid.items()}
    drawn = am.Simulator(lambda s, a, rng: (0, paid), states=1, actions=1, reward_range=ranges)
    for source in (known, drawn):
        try:
            found = am.learn(source, objective=aim, max_samples=500)
        except am.NotConverged as short:
            found = short.solution
        assert found.lower[0] <= 1 <= found.upper[0]


@pytest.mark.parametrize(
    ("paid", "message"),
    [
        ({"waste": 9}, r"cost 'waste' 9.0, outside cost_range=\(0.0, 4.0\)"),
        ({"wastes": 1}, "Did you mean 'waste'"),
        (1, "has no name"),
        ({"short": np.nan}, "must be a number"),
    ],
)
def test_bad_amounts_are_refused(paid, message):
    with pytest.raises(am.ModelError, match=message):
        simulator(lambda stock, order, rng: (0, paid), batched=False).check()


def test_an_objective_is_needed():
    with pytest.raises(am.ModelError, match="no objective"):
        am.learn(simulator())
    with pytest.raises(am.ModelError, match="no name"):
        simulator(start=[2], terminal={0: 5})
    runs = am.simulate(simulator(batched=False).with_objective("short"), [0, 0, 0], 200)
    assert 0.8 < runs["cost"].mean() < 1.4
