"""Whatever a user's planner does, the bounds hold and the model is unchanged."""

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets

import anchormdp as am
from anchormdp.core.steps import Stop
from anchormdp.planning.methods.auto import AutoPlanner
from anchormdp.planning.methods.value_iteration import ValueIteration

P = [[[0.5, 0.5, 0], [0, 0.25, 0.75]], [[1, 0, 0], [0, 0.5, 0.5]], [[0.25, 0, 0.75], [0, 1, 0]]]
REWARD = [[1, 0], [4, 2], [3, 7]]


def overwrite(array, value):
    array = array if array.base is None else array.base
    array.flags.writeable = True
    array[...] = value


def edits_a_backup(bellman, backup):
    return backup._replace(low=0.0, high=0.0, pairs=np.array([0, 2, 4]))


def writes_to_a_backup(bellman, backup):
    overwrite(backup.improved, 100.0)
    overwrite(backup.vector, 100.0)
    return backup


def writes_rewards(bellman, backup):
    overwrite(bellman.reward, 0.0)
    return bellman.backup(backup.vector)


def writes_rows(bellman, backup):
    overwrite(bellman.rows.indices, 0)
    return bellman.backup(backup.vector)


def sets_attributes(bellman, backup):
    vars(bellman).update(discount=0.0, leak=1.0, origin=np.full(3, 50.0))
    return backup


def claims_convergence(bellman, backup):
    if backup.size:
        raise Stop("converged")
    return backup


class Meddler(ValueIteration):
    """It inherits a built-in planner's name."""

    meddle = None

    def iterate(self, bellman, start):
        for backup in super().iterate(bellman, start):
            yield self.meddle(bellman, backup)

    def details(self, bellman, backup):
        overwrite(backup.pairs, 0)
        return {"mine": 1, "timed": True, "pair_probabilities": np.full(6, 0.5)}


@pytest.mark.parametrize("discount", [None, 0.9])
@pytest.mark.parametrize(
    "meddle", [edits_a_backup, writes_to_a_backup, writes_rewards, writes_rows, sets_attributes, claims_convergence]
)
def test_a_planner_can_spoil_neither_bounds_nor_model(meddle, discount):
    mdp, exact = am.MDP.from_arrays(np.array(P), np.array(REWARD), layout="sas"), ExactModel(P, REWARD)
    planner, start = type("Meddling", (Meddler,), {"meddle": staticmethod(meddle)})(), np.zeros(3)
    found = am.solve(mdp, discount=discount, method=planner, start=start, max_iterations=6)
    assert_brackets(found, exact.optimum(discount=discount), exact.value(found.policy.tolist(), discount=discount))
    assert found.converged == (found.gap <= found.tol) and found.details == {"mine": 1}
    assert (mdp.P.toarray() == np.reshape(P, (6, 3))).all() and mdp.reward.tolist() == np.ravel(REWARD).tolist()
    assert not start.any()


def test_a_backup_from_another_run_counts_only_for_its_vector():
    class Hoarder:
        name, kept = "auto", None

        def iterate(self, bellman, start):
            self.kept = self.kept or bellman.backup(start)
            yield self.kept

    planner = Hoarder()
    for reward in (3, 5):
        assert_brackets(am.solve(am.MDP.from_pairs([0], [[1]], [reward]), discount=0.5, method=planner), [2 * reward])


def test_a_planner_may_wrap_the_default_on_a_multichain_model():
    class Wrapped(AutoPlanner):
        pass

    found = am.solve(am.MDP.from_pairs([0, 1, 2], [[1, 0, 0], [0, 1, 0], [0.25, 0.75, 0]], [0, 4, 9]), method=Wrapped())
    assert_brackets(found, [0, 4, 3])
    assert found.converged
