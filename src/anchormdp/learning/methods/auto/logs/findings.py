"""The one round on a fixed source, and what its answers add: the records behind them, and approximate intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.policies import Policy
from anchormdp.core.steps import Answer
from anchormdp.learning.methods.auto.answer import Findings
from anchormdp.learning.methods.auto.caution import cautious_policy
from anchormdp.learning.methods.auto.empirical import EmpiricalModel
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.logs.bootstrap import Replicates, bootstrap, percentile_interval
from anchormdp.learning.methods.auto.logs.replay import replayed
from anchormdp.learning.methods.auto.rounds import last_review
from anchormdp.learning.methods.crossing import check_not_crossed
from anchormdp.learning.methods.task import Task


@dataclass(frozen=True)
class LogFindings(Findings):
    """All that a fixed source shows. `favoured` is the policy that the learner chooses on it."""

    favoured: Policy
    seed: int

    @classmethod
    def of(cls, task: Task, policies: tuple[Policy, ...]) -> LogFindings:
        """Take in every sample, and bound `policies`, or else the favoured one."""
        evidence, limits = replayed(task, max(len(policies), 1)), task.limits
        favoured = cautious_policy(evidence).policy
        goal = Goal(
            tol=limits.tol, max_loss=limits.max_loss, policies=policies or (favoured,), evaluated=task.evaluated
        )
        state = last_review(evidence, goal, task.monitor.pulse)
        for number in range(len(goal.policies)):
            check_not_crossed(task.delta, *state.interval(number))
        return cls(evidence, state, goal, favoured, task.seed)

    def answer(self, number: int = 0, *, with_measures: bool = True) -> Answer:
        """Return one policy with its bounds. Its `details` are in the user's sign."""
        answer = super().answer(number, with_measures=with_measures)
        evidence, space = self.evidence, self.evidence.declared.space
        sizes, cost, sign = evidence.counts.sizes, self.state.needs.cost, evidence.criterion.sign
        value, replicates = self._replicates[number]
        intervals = {"approximate": replicates.clip(answer.lower[self._start], answer.upper[self._start])}
        if number:
            intervals["approximate_difference"] = replicates - self._replicates[0].from_start
        details: dict[str, object] = {"records": sizes.astype(np.int64), "gap_share": cost / (cost.sum() or 1)}
        for name, values in intervals.items():
            if np.isfinite(values).all():
                details[f"{name}_lower"], details[f"{name}_upper"] = percentile_interval(sign * values, evidence.delta)
        behind = np.add.reduceat(sizes * (self.policy(number).pair_weights() > 0), space.state_ptr[:-1])
        columns = {**answer.columns, "records": behind.astype(np.int64)}
        return replace(answer, value=value, columns=columns, details=details)

    @property
    def _start(self) -> int:
        """The state from which the approximate intervals count."""
        starts = self.evidence.declared.starts
        return 0 if starts is None else int(starts[0])

    @cached_property
    def _replicates(self) -> list[Replicates]:
        model, policies = EmpiricalModel(self.evidence), self.goal.policies
        return [bootstrap(model.following(x), self._start, self._is_favoured(x), self.seed) for x in policies]

    def _is_favoured(self, policy: Policy) -> bool:
        return not policy.is_random and np.array_equal(policy.numbers, self.favoured.numbers)
