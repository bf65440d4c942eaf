"""Runs of 10^15 steps and more, rare events and plateaus, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.model.structure import strong_components
from anchormdp.planning.certificates.shortest_path import candidate
from anchormdp.planning.problem import build_problem
from anchormdp.planning.search import tuning


def both_forms(P, reward, duration=None):
    states = [state for state, rows in enumerate(P) for _ in rows]
    lengths = None if duration is None else np.concatenate(duration)
    mdp = am.MDP.from_pairs(states, np.concatenate(P), np.concatenate(reward), duration=lengths)
    return mdp, ExactModel(P, reward, duration)


def rare_moves(rng, n, digits):
    """Rows that mostly fall back toward state 0 and rarely climb. Up to three states have a choice."""

    def row(state):
        chances = np.zeros(n)
        chances[rng.integers(max(state, 1))] = 1
        chances[min(state + 1, n - 1)] += 10 ** -rng.uniform(1, digits)
        return chances / chances.sum()

    choosing = rng.integers(n, size=3)
    return [[row(state) for _ in range(1 + (state in choosing))] for state in range(n)]


def assert_six_digits(found, exact, **criterion):
    optimum = exact.optimum(**criterion)
    assert_brackets(found, optimum, exact.value(found.policy.tolist(), **criterion))
    assert (found.upper - found.lower <= 1.001e-6 * abs(np.array(optimum, float))).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_total_until_a_rare_failure(seed):
    rng = np.random.default_rng(seed)
    P, sign = [*rare_moves(rng, 6, 4 + 2 * seed)[:5], [np.eye(6)[5]]], (-1) ** seed
    mdp, exact = both_forms(P, [*(sign * rng.uniform(1, 2, len(rows)) for rows in P[:5]), [0.0]])
    assert_six_digits(am.solve(mdp, discount=1), exact, discount=1)


@pytest.mark.parametrize("seed", range(20))
def test_a_tiny_average_has_six_digits(seed):
    rng = np.random.default_rng(seed)
    P = rare_moves(rng, 5, 4 + 2 * seed)
    reward = [(-1) ** seed * rng.uniform(1, 2, len(rows)) * (state == 4) for state, rows in enumerate(P)]
    duration = [rng.uniform(0.1, 10, len(rows)).tolist() for rows in P] if seed % 3 else None
    mdp, exact = both_forms(P, reward, duration)
    assert_six_digits(am.solve(mdp), exact)


def two_wells(rng, rare):
    """Two loops of three states, each of which is left only after two rare moves in a row."""

    def row(state):
        chances = np.zeros(6)
        chances[state - state % 3], chances[(state + 1) % 6] = 1, rare * rng.uniform(0.5, 2)
        return chances / chances.sum()

    return [[row(state) for _ in range(1 + (state % 3 == 1))] for state in range(6)]


@pytest.mark.parametrize("rare", [1e-5, 1e-9, 1e-30])
def test_the_average_of_a_chain_that_hardly_mixes(rare):
    rng = np.random.default_rng(0)
    P = two_wells(rng, rare)
    mdp, exact = both_forms(P, [rng.uniform(1, 2, len(rows)) for rows in P])
    assert_six_digits(am.solve(mdp), exact)


@pytest.mark.parametrize("discount", [1, None])
@pytest.mark.parametrize("rare", [1e-7, 1e-20])
def test_rare_ways_out_that_compete(rare, discount):
    """The plateau cannot be merged: its value is set by which of two rare exits comes first."""

    def row(**chances):
        found = np.array([chances.get(name, 0.0) for name in "abcwl"])
        return found / found.sum()

    P = [
        [row(a=1, b=rare, c=2 * rare), row(a=1, b=3 * rare, c=5 * rare)],
        [row(a=1, w=rare)],
        [row(a=1, l=rare)],
        [row(w=1)] if discount is None else [row(l=1)],
        [row(l=1)],
    ]
    mdp, exact = both_forms(P, [[0.0, 0.0], [0.0], [0.0], [1.0], [0.0]])
    found = am.solve(mdp, discount=discount)
    assert_brackets(found, exact.optimum(discount=discount), exact.value(found.policy.tolist(), discount=discount))
    assert found.gap < 1e-6 and found.policy[0] == 1


def test_a_tighter_tol_gives_no_wider_interval():
    rng = np.random.default_rng(1)
    P = [*rare_moves(rng, 6, 9)[:5], [np.eye(6)[5]]]
    mdp, gaps = both_forms(P, [*(np.ones(len(rows)) for rows in P[:5]), [0.0]])[0], []
    for tol in 1e30, 1e20, 1e10, 1.0, 1e-10:
        try:
            gaps.append((found := am.solve(mdp, discount=1, tol=tol)).gap)
        except am.NotConverged as error:
            gaps.append((found := error.solution).gap)
    floor = 1e-11 * found.value.max()
    assert (np.diff(np.maximum(gaps, floor)) <= 0).all() and gaps[-1] <= floor


def test_a_model_too_large_to_eliminate_says_so(monkeypatch):
    monkeypatch.setattr(tuning, "REFINING_WORK", 0)
    wear = am.MDP.from_function(lambda s, _: [(1e-5, s + 1, 1), (1 - 1e-5, 0, 1)], actions=1, states=6, terminal=[5])
    with pytest.raises(am.NotConverged, match=r"10\^13 steps .* too large") as caught:
        am.solve(wear, discount=1)
    assert caught.value.solution.upper[0] > 1e25


def proves(mdp, *corrections):
    problem, zero = build_problem(mdp, Criterion(discount=1)), np.zeros(mdp.n_states)
    guess = candidate(problem, strong_components(problem.rows), zero + np.inf, zero == 0, zero)
    for change in corrections:
        guess = guess.moved(np.array(change, float))
    return guess.bound()


def test_the_certificate_sees_digits_beyond_a_double():
    mdp = am.MDP.from_pairs([0, 1, 2], [[1, 0, 0], [0, 0, 1], [2.0**-70, 1, 0]], [0, 1, 0])
    level = 2.0**70 * (1 + 1e-9)
    assert np.isinf(proves(mdp, [0, level, level])).all()
    assert np.isinf(proves(mdp, [0, level, level], [0, 1 - 1e-12, 0])).all()
    assert np.isinf(proves(mdp, [0, level, level], [0, 1 + 1e-8, 0])).all()
    bound = proves(mdp, [0, level, level], [0, 1 + 1e-12, 0])
    assert Fraction(2**70 + 1) <= bound[1] < 1.000001 * 2**70


def test_the_certificate_refuses_a_free_loop():
    assert np.isinf(proves(am.MDP.from_pairs([0, 1], np.eye(2), [0, 0]), [0, -1])).all()
