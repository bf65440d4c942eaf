"""A learner of the user's own: it proposes a policy, and fresh samples certify it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.policies import chosen_pairs, policy_from_weights
from anchormdp.core.steps import Answer, Step, Steps
from anchormdp.learning.methods.auto import Auto
from anchormdp.learning.methods.task import Learner, LearnMethod, Task
from anchormdp.learning.sampling.digests import origin_of
from anchormdp.learning.sources.given_policy import GivenPolicy
from anchormdp.learning.sources.sampler import Sampler


def adapt(method: LearnMethod) -> Learner:
    """Return a learner that certifies the policy which `method`, or its `propose`, returns."""
    if not callable(getattr(method, "propose", method)):
        raise ModelError(
            f"method is {method!r}. It must be a method's name, a function propose(sampler, discount, rng) that "
            "returns a policy, or an object with such a `propose`."
        )
    return _Certified(str(getattr(method, "name", getattr(method, "__name__", type(method).__name__))), method)


class ProposalSampler:
    """The part of a `Sampler` that a user's learner gets. Nothing done to it reaches what the bounds rest on."""

    def __init__(self, sampler: Sampler, horizon: int | None) -> None:
        self._sampler = sampler
        self.space = replace(sampler.space)  # with caches of its own
        declared = sampler.declared
        self.reward, self.reward_range, self.support = declared.reward, declared.reward_range, declared.support
        self.duration_range, self.terminal_value = declared.duration_range, declared.terminal_value
        self.horizon, self.starts = horizon, declared.starts
        self.draw, self.mean = sampler.draw, sampler.mean

    @property
    def samples(self) -> int:
        return self._sampler.samples

    @property
    def remaining(self) -> int | None:
        return self._sampler.remaining


@dataclass(frozen=True)
class _Certified:
    name: str
    method: Any
    bounds_loss: ClassVar[bool] = True

    def steps(self, task: Task) -> Steps:
        sampler, memory, horizon = task.sampler, task.memory, task.criterion.horizon
        if not sampler.declared.listed:
            raise ModelError('A learner of your own needs all the states listed. Give states=, or use method="auto".')
        if "proposal" not in memory:
            before, propose = sampler.samples, getattr(self.method, "propose", self.method)
            proposal = propose(ProposalSampler(sampler, horizon), task.criterion.discount, task.rng("proposal"))
            weights = GivenPolicy(sampler.space, proposal, horizon).weights(sampler.space)
            memory.update(proposal=weights, learner_samples=np.array(sampler.samples - before))
            if origin := origin_of(proposal):
                memory["proposal_origin"] = np.array(origin)
            yield _itemised(task, task.unbounded(chosen_pairs(sampler.space, np.atleast_2d(weights)[0])))
        for key in ("proposal_origin", "proposal"):
            if key in memory:
                sampler.keep_apart_from(memory[key])
        policy = policy_from_weights(
            sampler.space, np.atleast_2d(memory["proposal"]), plan=memory["proposal"].ndim == 2
        )
        yield from Auto().steps(task, lambda _: (policy,), lambda found: _itemised(task, found.step()))


def _itemised(task: Task, step: Step) -> Step:
    """Return the step, with the samples split into the learner's and the rest."""

    def answer() -> Answer:
        found, own = step.answer(), int(task.memory["learner_samples"])
        split = {"learner_samples": own, "certifying_samples": task.monitor.samples - own}
        return replace(found, details={**found.details, **split})

    return step._replace(answer=answer)
