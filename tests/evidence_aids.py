"""The learner's evidence, built by hand from tables of counts."""

import numpy as np

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.evidence import Evidence


def draws_of(table):
    """From counts by pair and successor."""
    pair, successor = np.nonzero(table)
    return Draws(np.searchsorted(pair, np.arange(len(table) + 1)), successor, table[pair, successor])


def evidence_on(rows, state, reward=0.0, delta=0.5, intervals=1):
    """Before any draw, for a model with these rows."""
    mdp = am.MDP.from_pairs(state, rows, reward + np.zeros(len(rows)))
    declared = Declarations(space=mdp.space, reward=mdp.reward)
    return Evidence.empty(declared, Criterion(), delta, np.ones(len(rows), bool), intervals)


def along(evidence, reference, side=0):
    return evidence.with_side(side, evidence.sides[side].along(np.append(reference, np.max(reference)), 0.0))
