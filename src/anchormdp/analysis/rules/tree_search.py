"""The search for the tree that earns most.

A policy's gain over another is its occupancy times the other's advantages. So trees are fitted to advantages, weighed
by the occupancy of the tree at hand and of the optimum. That only proposes them: each is then scored on its own chain,
and the search moves among them by simulated annealing. Its random numbers have a fixed seed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anchormdp.analysis.rules import trees
from anchormdp.analysis.rules.features import Feature
from anchormdp.analysis.rules.ranking import Ranking
from anchormdp.analysis.rules.scoring import Scorer
from anchormdp.analysis.rules.trees import Branch, Fitter, Test, Tree
from anchormdp.core.arrays import Floats, Ints

# Heuristics. They decide which tree is found, and at what cost. `benchmarks/rules.py` shows their effect.
_WORK = 8e6  # in the scorer's units
_LEAST_PROPOSALS = 400  # however large the model
_NODE_WORK, _ENTRY_WORK = 40.0, 0.01  # of a proposal: for each node of the tree, and for each state, choice and level
_TEMPERATURE = 0.15  # as a share of what the best tree so far loses
_PATIENCE = 120  # proposals without a better tree, after which a walk begins afresh
_STALE = 400  # proposals in a row that were all tried before, after which there seem to be no more


class Choices(NamedTuple):
    """What a tree decides."""

    states: Ints
    pairs: Ints  # by each of those states and each choice: the pair that it then takes
    fixed: Ints  # by state of the model: the pair that it takes if the tree does not decide


class _Guide(NamedTuple):
    """What one policy says of the states that the tree decides."""

    shares: Floats
    advantages: Floats  # by score and pair


class TreeSearch:
    """Looks for the best tree of at most `depth` tests in a row."""

    def __init__(
        self, scorer: Scorer, ranking: Ranking[Tree], features: Sequence[Feature], choices: Choices, depth: int
    ) -> None:
        self._scorer, self._ranking, self._features, self._choices = scorer, ranking, features, choices
        self._depth, self._all = depth, np.arange(len(choices.states))
        self._rng = np.random.default_rng(0)
        self._optimum = self._guide(choices.fixed)

    def run(self, effort: float, report: Callable[[], None]) -> None:
        """Offer trees to the ranking until the work is spent, or one of them is optimal."""
        ranking, scorer, prices = self._ranking, self._scorer, self._ranking.prices()
        tree: Tree = 0
        guide, scores, record = self._optimum, None, -np.inf
        proposals = waited = stale = 0
        while not ranking.is_optimal and stale < _STALE * effort:
            if scorer.work > effort * _WORK and proposals > effort * _LEAST_PROPOSALS:
                break
            fitter = Fitter(self._features, self._gain(guide, prices.weights, plain=not proposals))
            trial = self._fresh(fitter, proposals) if scores is None else self._changed(tree, fitter)
            trial, tried = trees.trimmed(trial, self._all), scorer.tried
            ranking.offer(trial, found := scorer.scores(self.pairs(trial)))
            proposals, waited, stale = proposals + 1, waited + 1, (stale + 1) * (scorer.tried == tried)
            scorer.work += _NODE_WORK * sum(1 for _ in trees.paths(trial))
            scorer.work += _ENTRY_WORK * self._choices.pairs.size * (1 + trees.height(trial) * len(self._features))
            slack = -_TEMPERATURE * ranking.shortfall * np.log1p(-self._rng.random()) * self._rng.random()
            if scores is None or prices.merit(found) >= prices.merit(scores) - slack:
                if scores is None or (found != scores).any():
                    guide = self._guide(self.pairs(trial))
                tree, scores = trial, found
                if (merit := prices.merit(found)) > record:
                    record, waited = merit, 0
            prices.adapt(scores)
            if waited > _PATIENCE:
                guide, scores, record = self._optimum, None, -np.inf
            report()

    def pruned(self, tree: Tree) -> Tree:
        """Return the tree without the tests that earn nothing."""
        scores = self._scorer.scores(self.pairs(tree))
        for path in reversed(list(trees.paths(tree))):  # children first, so that the paths to come stay true
            node, _ = trees.descend(tree, path, self._all)
            for side in (node.yes, node.no) if isinstance(node, Branch) else ():
                smaller = trees.grafted(tree, path, side)
                if self._ranking.no_worse(self._scorer.scores(self.pairs(smaller)), scores):
                    tree = smaller
                    break
        return trees.trimmed(tree, self._all)

    def choices(self, tree: Tree) -> Ints:
        """Return the tree's choice in each state that it decides."""
        choices = np.empty(len(self._all), np.int64)
        trees.route(tree, self._all, choices)
        return choices

    def pairs(self, tree: Tree) -> Ints:
        """Return the pair that each state of the model takes."""
        pairs = self._choices.fixed.copy()
        pairs[self._choices.states] = self._choices.pairs[self._all, self.choices(tree)]
        return pairs

    def _guide(self, pairs: Ints) -> _Guide:
        return _Guide(self._scorer.shares(pairs)[self._choices.states], self._scorer.advantages(pairs))

    def _gain(self, own: _Guide, weights: Floats, *, plain: bool) -> Floats:
        """Return what each state seems to gain by each choice, with a random blend of the guides unless `plain`."""
        rng, optimum = self._rng, self._optimum
        guide = own if rng.random() < 0.6 else optimum
        gain = (weights[:, None] * guide.advantages).sum(axis=0)[self._choices.pairs]
        if plain:
            return gain * optimum.shares[:, None]
        shares = own.shares + rng.random() ** 2 * optimum.shares + 10 ** rng.uniform(-6, -1) / len(gain)
        if rng.random() < 0.5:
            shares = shares ** rng.uniform(0.4, 1) * rng.exponential(size=len(shares))
        if rng.random() < 0.5:  # advantages hold for a small change, so trust the gains less than the losses
            gain = np.minimum(gain, rng.random() ** 2 * gain)
        return gain * shares[:, None]

    def _fresh(self, fitter: Fitter, proposals: int) -> Tree:
        """Return a tree with which to begin a walk."""
        test = self._random_test(self._all) if proposals and self._depth else None
        tree = fitter.grown(self._all, self._depth) if test is None else fitter.below(test, self._all, self._depth)
        return fitter.refitted(tree, self._all, self._depth)

    def _changed(self, tree: Tree, fitter: Fitter) -> Tree:
        """Return the tree with a random change at one node, and perhaps refitted around it."""
        rng, paths = self._rng, list(trees.paths(tree))
        level = min(int(rng.integers(trees.height(tree) + 1)), len(paths[rng.integers(len(paths))]) + 1)
        at_level = [path for path in paths if len(path) == level]
        path = at_level[rng.integers(len(at_level))]
        (node, members), depth, draw = trees.descend(tree, path, self._all), self._depth - len(path), rng.random()
        test = self._random_test(members) if depth else None
        if test is None or (draw < 0.3 and not isinstance(node, Branch)):
            node = self._other_choice(node)
        elif draw < 0.3 and isinstance(node, Branch):
            node = node._replace(test=self._nudged(node.test, members))
        elif draw < 0.45:
            node = fitter.refitted(node, members, depth)
        elif draw < 0.7:
            node = fitter.refitted(fitter.below(test, members, depth), members, depth)
        else:
            node = self._rearranged(node, test, members, depth, fitter)
        tree = trees.grafted(tree, path, node)
        return fitter.refitted(tree, self._all, self._depth) if rng.random() < 0.2 else tree

    def _rearranged(self, node: Tree, test: Test, members: Ints, depth: int, fitter: Fitter) -> Tree:
        """Return the node with a new test on top, or one of its own. Each side keeps what it can of the old tests."""
        inner = [trees.descend(node, path, members)[0] for path in trees.paths(node) if path]
        tests = [part.test for part in inner if isinstance(part, Branch)]
        if tests and self._rng.random() < 0.6:
            test = tests[self._rng.integers(len(tests))]
        sides = []
        for part in test.divide(members):
            side = trees.trimmed(node, part)
            sides.append(fitter.refitted(self._cut(side, depth - 1), part, depth - 1))
        return Branch(test, *sides)

    def _cut(self, tree: Tree, depth: int) -> Tree:
        """Return the tree with at most `depth` tests in a row, by dropping one side of random branches."""
        if not isinstance(tree, Branch) or trees.height(tree) <= depth:
            return tree
        if not depth or self._rng.random() < 0.3:
            return self._cut(tree.yes if self._rng.random() < 0.5 else tree.no, depth)
        return Branch(tree.test, self._cut(tree.yes, depth - 1), self._cut(tree.no, depth - 1))

    def _other_choice(self, node: Tree) -> int:
        """Return a random choice for a leaf, often next to its present one."""
        number = self._choices.pairs.shape[1]
        if isinstance(node, Branch) or self._rng.random() < 0.4:
            return int(self._rng.integers(number))
        return (node + (1 if self._rng.random() < 0.5 else -1)) % number

    def _random_test(self, members: Ints) -> Test | None:
        """Return a test that divides the members, often where the optimum spends its time. None if there is none."""
        for number in self._rng.permutation(len(self._features)):
            feature = self._features[number]
            present = np.bincount(feature.codes[members], self._optimum.shares[members] + 1e-300)
            codes = np.flatnonzero(present)
            if len(codes) < 2:
                continue
            if not feature.ordered:
                size = self._rng.integers(min(trees.MOST_LISTED, len(codes) // 2)) + 1
                return Test.among(feature, self._rng.choice(codes, size, replace=False))
            chance = np.cumsum(present[codes] / present.sum() + 1 / len(codes))[:-1]
            return Test.up_to(feature, codes[np.searchsorted(chance, self._rng.random() * chance[-1])])
        return None

    def _nudged(self, test: Test, members: Ints) -> Test:
        """Return the test with its threshold moved a little, or with one label more or fewer."""
        feature, codes = test.feature, np.flatnonzero(np.bincount(test.feature.codes[members]))
        if feature.ordered:
            step = int(max(len(codes) / 4, 2) ** (self._rng.random() ** 2)) * (1 if self._rng.random() < 0.5 else -1)
            place = np.count_nonzero(test.passing[codes]) - 1 + step
            return Test.up_to(feature, codes[np.clip(place, 0, len(codes) - 1)])
        passing = test.passing.copy()
        passing[self._rng.choice(codes)] ^= True
        return Test(feature, passing) if np.count_nonzero(passing) <= trees.MOST_LISTED else test
