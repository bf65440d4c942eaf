"""Work that goes one component at a time: estimates, ceilings and level gains, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets, awkward_model

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.kernels import ordered_passes
from anchormdp.kernels.shortest_path import Guide
from anchormdp.model.structure import closed_components, end_components, has_several_closed, strong_components
from anchormdp.planning import iteration
from anchormdp.planning.certificates.multichain import level_gains
from anchormdp.planning.certificates.shortest_path import ceiling_of
from anchormdp.planning.problem import build_problem


def layers(seed):
    """Return a problem of two cyclic layers, from which every pair may drop toward the end, and its exact optimum."""
    rng, P = np.random.default_rng(seed), [[np.eye(7)[0]]]
    for state in range(1, 7):
        first, P = 1 + (state - 1) // 3 * 3, [*P, []]
        for _ in range(1 + (state % 3 == 0)):
            row = np.zeros(7)
            row[first : first + 3], row[rng.integers(first)] = rng.random(3), rng.uniform(2, 4)
            P[state].append(row / row.sum())
    reward = [[0.0], *(rng.normal(size=len(rows)).tolist() for rows in P[1:])]
    mdp = am.MDP.from_pairs([s for s, rows in enumerate(P) for _ in rows], np.concatenate(P), np.concatenate(reward))
    return build_problem(mdp, Criterion(discount=1)), ExactModel(P, reward).optimum(discount=1)


@pytest.mark.parametrize("room", [2**16, 4])
@pytest.mark.parametrize("seed", range(4))
def test_an_estimate_reaches_the_optimum_whether_or_not_components_fit_the_copy(seed, room, monkeypatch):
    monkeypatch.setattr(ordered_passes, "_MOST_FOLDED", room)
    (problem, optimum), vector = layers(seed), np.zeros(7)
    assert ordered_passes.estimate(problem.rows, problem.reward, strong_components(problem.rows), 0.0, vector)
    assert vector == pytest.approx(np.array(optimum, float), abs=1e-13)


@pytest.mark.parametrize("seed", range(8))
def test_a_ceiling_is_a_bound_whatever_its_guide_and_is_close_to_a_good_one(seed):
    problem, optimum = layers(seed)
    components, near, slack = strong_components(problem.rows), np.array(optimum, float), np.full(7, 1e-6)
    for error in (0, -1e-14, -1e-9, -1, -np.inf, 1, np.nan):
        for bonus in (1e-5, 0.0, -1e-5):
            for passes in (0, 1, 32):
                ceiling = ceiling_of(problem, components, Guide(near + error, slack, bonus, passes))
                assert all(bound >= truth for bound, truth in zip(ceiling.tolist(), optimum, strict=True))
    assert (ceiling_of(problem, components, Guide(near, slack, 1e-5, 32)) - near).max() < 1e-9


def test_a_loop_with_no_way_out_has_no_ceiling():
    mdp = am.MDP.from_pairs([0, 1, 2], [[1, 0, 0], [0, 0, 1], [0, 1, 0]], [0, -1, -1])
    guide = Guide(np.zeros(3), np.ones(3), 1e-5, 32)
    ceiling = ceiling_of(build_problem(mdp, Criterion(discount=1)), strong_components(mdp.rows), guide)
    assert ceiling.tolist() == [0, np.inf, np.inf]


def test_a_chance_too_small_to_multiply_is_not_taken_for_zero():
    mdp = am.MDP.from_pairs([0, 1, 2], [[1, 0, 0], [1, 0, 0], [1, 1e-200, 0]], [0, 1e-200, 0])
    guide = Guide(np.zeros(3), np.ones(3), 1e-5, 32)
    ceiling = ceiling_of(build_problem(mdp, Criterion(discount=1)), strong_components(mdp.rows), guide)
    assert Fraction(ceiling[2]) > Fraction(1e-200) ** 2


@pytest.mark.parametrize("second, level", [(2.0, True), (3.0, False)])
def test_gains_are_read_off_only_where_all_states_of_a_component_agree(second, level):
    P, reward = [[[1, 0, 0]], [[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 0]]], [[0.0], [9.0, 1.0, 2.0], [second]]
    mdp = am.MDP.from_pairs([0, 1, 1, 1, 2], np.concatenate(P), np.concatenate(reward))
    found = level_gains(build_problem(mdp, Criterion()), end_components(mdp.rows))
    assert (found is not None) == level
    if level:
        lower, upper, pairs = found
        assert lower[0] == upper[0] == 0 and 2 - 1e-14 < lower[1] <= 2 <= upper[1] < 2 + 1e-14
        assert pairs.tolist() == [0, 3, 4]
    assert_brackets(am.solve(mdp), ExactModel(P, reward).optimum())


def test_the_quick_test_for_several_closed_components_agrees_with_their_count():
    seen = set()
    for seed in range(60):
        rows = awkward_model(seed).mdp.rows
        components = strong_components(rows)
        seen.add(several := has_several_closed(rows, components))
        assert several == (closed_components(rows, components).sum() > 1)
    assert seen == {False, True}


def test_a_gain_that_the_graph_shows_to_be_zero_is_not_pursued_past_rounding(monkeypatch):
    monkeypatch.setattr(iteration, "rebased", lambda *_: pytest.fail("There are no more digits to find."))
    found = am.solve(am.gallery.grid(6, goal="absorb"))
    assert found.converged and (found.lower == 0).all() and found.gap < 1e-12
