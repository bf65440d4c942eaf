"""Rows that miss a sum of 1 by as much as a model may, through every transformation that changes rows."""

from fractions import Fraction

import numpy as np
import pytest
from random_models import assert_brackets
from scipy import sparse

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question, drive
from anchormdp.core.limits import Limits
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.problem import build_problem
from anchormdp.planning.search.total import discounted_as_total

SPOKES = 512


def wheel(miss, **options):
    """The hub pays 1e6 and moves to a spoke, by either of two equal actions. Each spoke takes that back and returns."""
    P = np.zeros((SPOKES + 2, SPOKES + 1))
    P[0, 1:], P[1, 1:], P[2:, 0] = (1 + miss * SPOKES * 2.0**-52) / SPOKES, 1 / SPOKES, 1
    reward = np.r_[1e6, 1e6, np.full(SPOKES, -1e6)]
    mdp = am.MDP.from_pairs(np.r_[0, 0 : SPOKES + 1], sparse.csr_array(P), reward, **options)
    assert mdp.P[0, 1] == P[0, 1]
    return mdp


def attempt(verb, *arguments, **options):
    try:
        return verb(*arguments, **options)
    except am.NotConverged as error:
        return error.solution


def discounted(discount):
    return [10**6 / (1 + discount)] + [-(10**6) / (1 + discount)] * SPOKES


@pytest.mark.parametrize("miss", [-1, 1])
@pytest.mark.parametrize("hub", [0, {0: 0.9, 1: 0.1}])
@pytest.mark.parametrize("rate", [None, 2.0**-20])
def test_timed_models(miss, hub, rate):
    mdp = wheel(miss, duration=np.ones(SPOKES + 2))
    options = {"discount_rate": rate, "sojourn": "exponential", "tol": 1e-12}
    found = attempt(am.evaluate, mdp, lambda state: 0 if state else hub, **options)
    assert_brackets(found, discounted(1 / (1 + Fraction(rate))) if rate else [0] * (SPOKES + 1))
    assert found.gap < (10 if rate else 1e-5)


@pytest.mark.parametrize("miss", [-1, 1])
def test_a_discount_as_a_chance_of_ending(miss):
    mdp, criterion = wheel(miss), Criterion(0.5)
    question = Question(space=mdp.space, criterion=criterion, method="")
    monitor = question.monitor(Limits(tol=1e-12))
    problem = build_problem(mdp, criterion, np.r_[1.0, 0, np.ones(SPOKES)])
    found = attempt(drive, discounted_as_total(problem, monitor, Accuracy(1e-12, problem.reward)), question, monitor)
    assert_brackets(found, discounted(Fraction(1, 2)))


def test_a_random_policy_keeps_moves_too_rare_to_multiply():
    mdp = am.MDP.from_pairs([0, 0, 1], [[1, 0], [1, 1e-200], [0, 1]], [0, 0, 1])
    assert_brackets(attempt(am.evaluate, mdp, {0: {0: 1, 1: 1e-200}, 1: 0}), [1, 1])


def test_a_random_policy_whose_waits_discount_everything():
    mdp = am.MDP.from_pairs([0, 0], [[1], [1]], [1, 3], duration=[900, 1000])
    found = am.evaluate(mdp, [[0.5, 0.5]], discount_rate=1, sojourn="fixed")
    assert found.lower[0] < 2 < found.upper[0]


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_waits_beyond_floating_point_are_refused(scale):
    with pytest.raises(am.ModelError, match="same unit of time"):
        am.solve(am.MDP.from_pairs([0], [[1]], [1], duration=[scale]), discount_rate=scale, sojourn="exponential")
