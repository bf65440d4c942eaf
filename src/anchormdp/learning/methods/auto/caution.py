"""The policy to follow on thin data. Counting and solving would trust an action that was lucky twice."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.empirical import EmpiricalModel, Estimate


def cautious_policy(evidence: Evidence, pulse: Pulse = lambda: None) -> Estimate:
    """Return the best policy of the counts among the trusted pairs, once each is charged for its uncertainty."""
    model, among = EmpiricalModel(evidence, pulse), trusted_pairs(evidence)
    return model.best(charges(model.best(among=among)), among)


def trusted_pairs(evidence: Evidence) -> Flags:
    """Return the pairs that may be chosen: none with a record or two, where another of its state is well tried.

    A state with no record at all keeps the action that is taken most often elsewhere.
    """
    space, sizes = evidence.declared.space, evidence.counts.sizes

    def most_in_state(by_pair: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(by_pair, space.state_ptr[:-1])[space.state]

    most, overall = most_in_state(sizes), np.bincount(space.action, sizes)[space.action]
    enough = sizes >= np.where(most >= tuning.WELL_TRIED, tuning.LEAST_RECORDS, 1)
    return np.where(most > 0, enough, overall == most_in_state(overall)) | ~evidence.declared.uncertain


def charges(estimate: Estimate) -> Floats:
    """Return, by pair, its standard error, widened where that is itself estimated from few records."""
    sizes = np.maximum(estimate.model.evidence.counts.sizes, 1)
    return tuning.ERRORS_CHARGED * estimate.errors * (1 + tuning.THIN_RECORDS / sizes)
