"""Learning from a function that draws outcomes: stopping, resuming, comparing, and its faults."""

import numpy as np
import pytest
from shared_traps import TRAPS, Trap
from shop_rules import LAW, base_stock, demand, lost_sales

import anchormdp as am

SHOP = lost_sales(2)


def same(one, other):
    return one.samples == other.samples and np.array_equal([one.lower, one.upper], [other.lower, other.upper])


def counted(calls, fail_at=np.inf, error=KeyboardInterrupt):
    def draw(rng, n):
        if sum(calls) >= fail_at:
            raise error
        calls.append(n)
        return demand(rng, n)

    return SHOP.with_sampler(draw)


def test_one_draw_informs_every_pair():
    calls = []
    found, truth = am.learn(counted(calls), max_loss=0.05), SHOP.with_law(LAW)
    assert found.converged and found.samples == sum(calls) <= 50_000
    assert am.evaluate(truth, found).value[0] - am.solve(truth).value[0] <= found.loss <= 0.05 < found.gap


def test_the_default_tol_is_a_hundredth_of_the_value():
    trap = TRAPS["stock with a thin tail"]
    found = am.learn(trap.system().with_sampler(trap.sampler()))
    assert found.converged and 0.003 < found.gap / abs(found.value[0]) <= 0.01


def test_the_seed_alone_decides():
    first, again, other = (am.learn(SHOP.with_sampler(demand), max_samples=1234, seed=seed) for seed in (1, 1, 2))
    assert same(first, again) and not same(first, other) and (first.samples, first.status) == (1234, "max_samples")


def test_neighbouring_rules_are_told_apart_on_the_same_outcomes():
    rules = {level: base_stock(level) for level in (16, 17)}
    table = am.compare(SHOP.with_sampler(demand), rules, max_samples=100_000)
    true, found = am.compare(SHOP.with_law(LAW), rules).difference(17), table.difference(17)
    assert table.samples == 100_000 and 0 < found.lower[0] <= true.value[0] <= found.upper[0]
    assert table[17].lower[0] < table[16].upper[0]  # which the two intervals alone could not do


@pytest.mark.parametrize("form", ["mapping", "function", "three arguments"])
def test_each_context_has_its_sampler(form):
    trap = TRAPS["two laws near a tie"]
    draws = trap.sampler()
    given = {"mapping": draws, "function": lambda c: draws[c], "three arguments": lambda c, rng, n: draws[c](rng, n)}
    found = am.learn(trap.system().with_sampler(given[form]), max_loss=0.005)
    assert found.converged and found.policy.tolist() == [1, 1] and found.lower[0] <= 0.54 <= found.upper[0]


def test_a_resumed_run_draws_only_what_is_missing(tmp_path):
    whole, calls = am.learn(counted([]), max_loss=0.05), []
    am.save(am.learn(counted([]), max_loss=0.05, max_iterations=3), tmp_path / "part.npz")
    part = am.load_solution(tmp_path / "part.npz")
    rest = am.learn(counted(calls), max_loss=0.05, resume=part)
    assert same(rest, whole) and sum(calls[1:]) == whole.samples - part.samples  # the first call is a replay


def test_the_draws_of_a_round_that_was_interrupted_are_kept(tmp_path):
    before, after, settings = [], [], {"max_loss": 0.05, "checkpoint": tmp_path / "run.npz"}
    with pytest.warns(UserWarning, match="Interrupted"):
        part = am.learn(counted(before, fail_at=5000), **settings)
    rest = am.learn(counted(after), **settings)
    assert np.isfinite(part.gap) and part.samples == sum(before)
    assert same(rest, am.learn(counted([]), max_loss=0.05)) and sum(before + after[1:]) == rest.samples


def test_a_sampler_that_fails_leaves_a_result_to_resume():
    with pytest.raises(am.ModelError, match="the sampler raised OSError") as failure:
        am.learn(counted([], fail_at=3000, error=OSError), max_loss=0.05)
    assert am.learn(counted([]), max_loss=0.05, resume=failure.value.solution).converged


def test_another_sampler_or_other_rules_cannot_resume():
    part = am.learn(SHOP.with_sampler(demand), max_samples=2000)
    with pytest.raises(am.ModelError, match="another sampler"):
        am.learn(SHOP.with_sampler(lambda rng, n: rng.binomial(25, 0.2, n)), resume=part)
    trap = TRAPS["rare trap"]
    part = am.learn(trap.system().with_sampler(trap.sampler()), max_samples=100)
    with pytest.raises(am.ModelError, match="the rules"):
        am.learn(
            trap._replace(successor=1 - np.array(trap.successor)).system().with_sampler(trap.sampler()), resume=part
        )


@pytest.mark.filterwarnings("ignore:The outcomes show")
@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng, n: rng.poisson(30, n), r"Draw \d+ of the sampler has \d+, which is not"),
        (lambda rng, n: demand(rng, n + 1), "returned 11"),
        (lambda rng, n: rng.poisson(5), "given as a"),
        (lambda rng, n: demand(np.random.default_rng(1), n), "set no seed"),
        (lambda rng, n: np.full(n, rng.poisson(5)), "share a random draw"),
        (lambda n: [1] * n, r"draw\(rng, n\)"),
        (LAW, "with_law"),
    ],
)
def test_a_faulty_sampler_is_refused(draw, message):
    with pytest.raises(am.ModelError, match=message):
        am.learn(SHOP.with_sampler(draw), max_loss=0.05)


def test_a_sampler_whose_outcomes_depend_on_each_other_gives_a_warning():
    with pytest.warns(UserWarning, match="serial dependence.*size=n"):
        am.learn(SHOP.with_sampler(lambda rng, n: demand(rng, n).repeat(2)[:n]), max_samples=1000)


def test_a_declared_outcome_that_never_comes_and_leads_to_a_trap_stalls():
    trap = Trap([[[0, 1]], [[1, 1]]], [[[1, 1]], [[0, 0]]], np.array([[1.0, 0.0]]))
    with pytest.raises(am.NotConverged, match="out of outcomes=") as short:
        am.learn(trap.system().with_sampler(trap.sampler()), method=am.methods.Auto(patience=10_000))
    assert short.value.solution.lower[0] <= 0 and short.value.solution.upper[0] >= 1


def test_a_tol_below_rounding_stops_at_once():
    sure = am.System(lambda state, action, outcome: (0, 1.0), outcomes=1, actions=1, states=1)
    with pytest.raises(am.NotConverged, match="rounding") as short:
        am.learn(sure.with_sampler(lambda rng, n: [0] * n), tol=1e-17)
    assert short.value.solution.samples <= 1000
