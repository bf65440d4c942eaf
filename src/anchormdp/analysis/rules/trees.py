"""Decision trees, and fitting one to what each state would gain by each choice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from anchormdp.analysis.rules.features import Feature
from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.splits import best_threshold, gains_by_value

MOST_LISTED = 8  # labels in one test: a longer list is no simple rule


class Test(NamedTuple):
    """A question about one feature: whether it is at most a threshold, or whether it is among some labels."""

    feature: Feature
    passing: Flags  # by value of the feature

    @classmethod
    def up_to(cls, feature: Feature, code: int) -> Test:
        return cls(feature, np.arange(len(feature.values)) <= code)

    @classmethod
    def among(cls, feature: Feature, codes: Ints) -> Test:
        passing = np.zeros(len(feature.values), bool)
        passing[codes] = True
        return cls(feature, passing)

    def divide(self, members: Ints) -> tuple[Ints, Ints]:
        """Return the members that pass the test, and the others."""
        passes = self.passing[self.feature.codes[members]]
        return members[passes], members[~passes]


class Branch(NamedTuple):
    test: Test
    yes: Tree
    no: Tree


Tree: TypeAlias = Branch | int  # a leaf is the number of a choice
Path: TypeAlias = tuple[bool, ...]  # the answers that lead from the root to a node


def paths(tree: Tree) -> Iterator[Path]:
    """Yield the path of every node, parents first."""
    yield ()
    if isinstance(tree, Branch):
        yield from ((True, *path) for path in paths(tree.yes))
        yield from ((False, *path) for path in paths(tree.no))


def height(tree: Tree) -> int:
    """Return the most tests on the way to any leaf."""
    return 1 + max(height(tree.yes), height(tree.no)) if isinstance(tree, Branch) else 0


def descend(tree: Tree, path: Path, members: Ints) -> tuple[Tree, Ints]:
    """Return the node at the end of a path, and the members that get there."""
    for answer in path:
        assert isinstance(tree, Branch)
        yes, no = tree.test.divide(members)
        tree, members = (tree.yes, yes) if answer else (tree.no, no)
    return tree, members


def grafted(tree: Tree, path: Path, node: Tree) -> Tree:
    """Return the tree with `node` at the end of the path."""
    if not path:
        return node
    assert isinstance(tree, Branch)
    if path[0]:
        return Branch(tree.test, grafted(tree.yes, path[1:], node), tree.no)
    return Branch(tree.test, tree.yes, grafted(tree.no, path[1:], node))


def route(tree: Tree, members: Ints, choices: Ints) -> None:
    """Write the tree's choice for each of the members into `choices`."""
    if isinstance(tree, Branch):
        yes, no = tree.test.divide(members)
        route(tree.yes, yes, choices)
        route(tree.no, no, choices)
    else:
        choices[members] = tree


def trimmed(tree: Tree, members: Ints) -> Tree:
    """Return the tree without the tests that all members answer alike, or whose answer changes nothing."""
    if not isinstance(tree, Branch):
        return tree
    yes, no = tree.test.divide(members)
    if not len(yes) or not len(no):
        return trimmed(tree.yes if len(yes) else tree.no, members)
    first, second = trimmed(tree.yes, yes), trimmed(tree.no, no)
    return first if not isinstance(first, Branch) and first == second else Branch(tree.test, first, second)


class Fitter:
    """Builds trees with a great sum of `gain`, which has a row for each state and a column for each choice."""

    def __init__(self, features: Sequence[Feature], gain: Floats) -> None:
        self._features, self._gain = features, gain

    def grown(self, members: Ints, depth: int) -> Tree:
        """Return a tree for the members, whose tests are chosen greedily from the top."""
        stump = self._stump(members, self._gain) if depth else None
        if stump is None:
            return int(self._gain[members].sum(axis=0).argmax())
        return stump if depth == 1 else self.below(stump.test, members, depth)

    def below(self, test: Test, members: Ints, depth: int) -> Branch:
        """Return a tree that begins with this test, and is grown greedily from there."""
        yes, no = test.divide(members)
        return Branch(test, self.grown(yes, depth - 1), self.grown(no, depth - 1))

    def refitted(self, tree: Tree, members: Ints, depth: int) -> Tree:
        """Return the tree after one pass from the leaves up, which gives each node the best test for its subtrees."""
        if not len(members):
            return tree
        if not isinstance(tree, Branch) or depth == 1:
            return self.grown(members, depth)
        yes, no = tree.test.divide(members)
        sides = self.refitted(tree.yes, yes, depth - 1), self.refitted(tree.no, no, depth - 1)
        choices, by_side = np.empty(len(self._gain), np.int64), np.empty((len(self._gain), 2))
        for column, side in enumerate(sides):
            route(side, members, choices)
            by_side[members, column] = self._gain[members, choices[members]]
        best = self._stump(members, by_side)
        if best is None or best.yes == best.no:
            return Branch(tree.test, *sides)
        return Branch(best.test, *(sides if best.yes == 0 else sides[::-1]))

    def _stump(self, members: Ints, gain: Floats) -> Branch | None:
        """Return the best tree of one test, or None if no test tells the members apart."""
        most, best = -np.inf, None
        for feature in self._features:
            if feature.ordered:
                found, code, yes, no = best_threshold(feature.codes, len(feature.values), members, gain)
                stump = Branch(Test.up_to(feature, code), yes, no) if found > most else None
            else:
                found, stump = _best_list(feature, members, gain)
            if found > most:
                most, best = found, stump
        return best


def exact_tree(features: Sequence[Feature], right: Flags, depth: int) -> Tree | None:
    """Return a shallow tree that makes the `right` choice in every state, if a greedy fit finds one."""
    members, fitter = np.arange(len(right)), Fitter(features, right.astype(float))
    choices = np.empty(len(right), np.int64)
    for levels in range(depth + 1):
        tree = trimmed(fitter.refitted(fitter.grown(members, levels), members, levels), members)
        route(tree, members, choices)
        if right[members, choices].all():
            return tree
    return None


def _best_list(feature: Feature, members: Ints, gain: Floats) -> tuple[float, Branch | None]:
    """Return the greatest gain of one test that lists a few labels, and the tree of that test."""
    sums, counts = gains_by_value(feature.codes, len(feature.values), members, gain)
    present = np.flatnonzero(counts)
    if len(present) < 2:
        return -np.inf, None
    sums, listed = sums[present], min(MOST_LISTED, len(present) - 1)
    total = sums.sum(axis=0)
    most, best = -np.inf, None
    for rest in np.argsort(-total, kind="stable")[:MOST_LISTED].tolist():  # the choice of the labels not listed
        better = sums - sums[:, [rest]]
        order = np.argsort(-better, axis=0, kind="stable")[:listed]
        top = np.take_along_axis(better, order, axis=0)
        taken = (top > 0) | (np.arange(listed) == 0)[:, None]
        found = total[rest] + (top * taken).sum(axis=0)
        if found[own := int(found.argmax())] > most:
            most, best = found[own], Branch(Test.among(feature, present[order[taken[:, own], own]]), own, rest)
    return most, best
