"""Several policies evaluated on a simulator, under one delta."""

from __future__ import annotations

import time
from collections.abc import Hashable, Mapping
from dataclasses import replace

from anchormdp.core.checks import check_count
from anchormdp.core.comparison import Comparison, naming
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.learning.evaluation import check_simulator, evaluate_policy
from anchormdp.learning.methods.task import LearnMethod
from anchormdp.learning.options import DELTA, RunOptions
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sources.simulator import Simulator

_NO_TIME = 1e-9


def compare_policies(
    simulator: Simulator,
    policies: Mapping[Hashable, PolicyLike],
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
) -> Comparison:
    """Return an evaluation of each policy, made with an equal share of delta and of what is left of the limits.

    The streams are keyed by all the policies, so that a later comparison of the leaders draws other samples.
    """
    for keyword in ("resume", "checkpoint"):
        if getattr(options, keyword) is not None:
            raise ModelError(f"compare takes no {keyword}=. Call evaluate on each policy, with a share of delta.")
    samples = limits.max_samples and check_count("max_samples", limits.max_samples, least=len(policies))
    deadline = limits.max_seconds and time.monotonic() + limits.max_seconds
    check_simulator(simulator)
    digests = set()
    for name, policy in policies.items():  # so a faulty one does not wait for the others' samples
        with naming(name):
            digests.add(digest(pair_weights(simulator, policy)))
    delta, purpose = options.delta or DELTA, f"comparison {digest(digests)}"
    options = replace(options, delta=delta / len(policies))
    solutions: dict[Hashable, Solution] = {}
    for name, policy in policies.items():
        waiting = len(policies) - len(solutions)
        if samples is not None:
            limits = replace(limits, max_samples=(samples - sum(s.samples for s in solutions.values())) // waiting)
        if deadline is not None:
            limits = replace(limits, max_seconds=max((deadline - time.monotonic()) / waiting, _NO_TIME))
        with naming(name):
            solutions[name] = evaluate_policy(simulator, policy, method, limits, options, purpose)
        if solutions[name].status == "interrupted":
            deadline = 0.0
    return Comparison(solutions, delta)
