"""Algorithm 1 under the driver."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.steps import Step, Steps, Stop
from anchormdp.learning.certificate.counts import TransitionCounts
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.methods.auto.learner import certify_counts
from anchormdp.learning.methods.auto.memory import restore_counts, save_counts
from anchormdp.learning.methods.known_rewards import KnownRewardTask, exact_size
from anchormdp.learning.methods.pacing import Pacer
from anchormdp.learning.methods.perturbed.empirical import Watched, empirical_model
from anchormdp.learning.methods.perturbed.theorem import Theorem, reward_unit
from anchormdp.learning.methods.planning import solve_as_far_as_possible
from anchormdp.learning.methods.task import Task
from anchormdp.planning.methods import choose_planner
from anchormdp.planning.planner import Planner

_FIRST_ROUND, _GROWTH = 256, 16  # samples come in rounds, so that a run cut short has bounds and a checkpoint
_LARGEST_COUNT = 2**53


@dataclass(frozen=True, kw_only=True)
class Perturbed:
    """Sample every pair equally, add a little noise to the rewards, and solve the empirical model with a discount.

    The bounds come from confidence sets on the counts. The bound of the paper's Theorem 1 is in `details`.

    Parameters
    ----------
    samples : int, optional
        Of each pair; by default what the theorem asks.
    solver : str or Planner
        The planner for the empirical model.
    iterations : int, optional
        The steps after which the solver is stopped.
    span : float, optional
        H, the span of the optimal bias, in the units of the rewards. On a known model it is computed.
    eta : float
        The theorem's η, between 0 and 1.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_pairs([0, 0, 1], [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]], [0, 0, 1])
    >>> am.learn(mdp, method=am.methods.Perturbed(samples=10_000), tol=0.1).policy.tolist()
    [1, 0]
    """

    samples: int | None = None
    solver: str | Planner = "auto"
    iterations: int | None = None
    span: float | None = None
    eta: float = 0.5
    name: ClassVar[str] = "perturbed"

    def __post_init__(self) -> None:
        for name, least in (("samples", 1), ("iterations", 0)):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_count(name, given, least))
        if self.span is not None:
            check_number("span", self.span, "0 or more", lambda x: 0 <= x < math.inf)
        check_number("eta", self.eta, "between 0 and 1, exclusive", lambda x: 0 < x < 1)
        choose_planner(self.solver)

    def steps(self, task: Task) -> Steps:
        premises, memory, pacer = KnownRewardTask(task, self.name), task.memory, Pacer(task)
        theorem, counts = self._theorem(task, premises), restore_counts(memory, task.sampler.declared)
        size, done = int(counts.sizes[0]), False
        if size:
            theorem = replace(theorem, tol=float(memory["tol"]))
            task.monitor.stand_on(self._step(task, premises, theorem, counts))
            done = task.monitor.last.may_stop and task.limits.tol in (None, theorem.tol)
        while not done:
            theorem = replace(theorem, tol=premises.expected_tol())
            wanted, n_pairs = self._wanted(theorem), theorem.n_pairs
            more = min(wanted, max(_FIRST_ROUND, _GROWTH * size)) - size
            if more > 0:
                if task.sampler.costly:
                    total = (wanted - size) * n_pairs
                    pacer.announce("The next round", more * n_pairs, total, chosen=self.samples is not None)
                counts, size = counts.add(np.arange(n_pairs), pacer.draw(more)), size + more
            step = self._step(task, premises, theorem, counts)
            save_counts(memory, counts)
            memory["tol"] = np.array(theorem.tol)
            done = step.may_stop
            yield step
        if self.samples is None and self.iterations is None:
            raise Stop("stalled", 'The theorem\'s samples are drawn. Give Perturbed more, or use method="auto".')

    def _wanted(self, theorem: Theorem) -> int:
        if not (theorem.tol / theorem.unit > 0 and theorem.perturbation / 100 > 0):
            raise Stop("precision", "tol is too small beside the rewards for floating point. Raise tol.")
        return exact_size(self.samples or theorem.samples, _LARGEST_COUNT)

    def _theorem(self, task: Task, premises: KnownRewardTask) -> Theorem:
        space, discount, unit = task.sampler.space, premises.discount, reward_unit(premises.reward)
        span, one_gain = self.span, True
        if span is None and task.model is not None:
            best = solve_as_far_as_possible(task.model, Criterion(minimize=task.criterion.minimize), Limits())
            assert best.bias is not None
            span, one_gain = float(np.ptp(best.bias)), bool(best.lower.max() <= best.upper.min())
        elif span is None:
            if discount == 1:
                raise ModelError(
                    "The reduction to a discounted problem needs H, the span of the optimal bias, which a simulator "
                    'does not reveal. Give method=Perturbed(span=...), or use method="auto", which needs no H.'
                )
            span = unit / (1 - discount)  # no span of discounted values is larger
        return Theorem(
            n_states=space.n_states,
            n_pairs=space.n_pairs,
            unit=unit,
            span=span,
            eta=self.eta,
            delta=premises.delta,
            tol=premises.expected_tol(),
            given_discount=discount,
            one_gain=one_gain,
        )

    def _step(self, task: Task, premises: KnownRewardTask, theorem: Theorem, counts: TransitionCounts) -> Step:
        draws, size = _seen(counts), int(counts.sizes[0])
        pairs, error, details = self._plan(task, theorem, draws, premises.reward)
        bound, unmet = theorem.bound(size, error), theorem.unmet(size)
        details |= bound | {
            "theorem_holds": not unmet,
            "theorem_samples": float(np.ceil(theorem.samples)),
            "samples_per_pair": size,
            "discount": 1 - theorem.leak,
            "span": theorem.span,
            "perturbation": theorem.perturbation,
        }
        notes = [_verdict(bound, unmet)]
        if details["solver_status"] in ("diverged", "stalled", "budget"):
            notes.append(f"The inner solver fell short: its status was {details['solver_status']!r}.")
        answer = certify_counts(task, draws, pairs)
        answer = replace(answer, notes=(*answer.notes, *notes), details={**answer.details, **details})
        tol = premises.tol(answer.lower, answer.upper)
        return Step.of(answer, tol, may_stop=size >= self._wanted(theorem))

    def _plan(self, task: Task, theorem: Theorem, draws: Draws, reward: Floats) -> tuple[Ints, float, dict[str, Any]]:
        """The policy greedy in the solver's last iterate, and how far that iterate is from the empirical optimum."""
        noise = task.rng("perturbation").uniform(0, theorem.perturbation, theorem.n_pairs)
        model = empirical_model(task.sampler.space, draws, reward + noise)
        latest: deque[tuple[Floats, Ints]] = deque([(np.zeros(model.n_states), model.space.state_ptr[:-1])], maxlen=1)
        criterion = Criterion(1 - theorem.leak)
        limits = Limits(tol=theorem.perturbation / 100)  # which makes the solver's part about a hundredth of ε
        cut_short = replace(limits, max_iterations=None if self.iterations is None else self.iterations + 1)
        watched = Watched(choose_planner(self.solver), lambda vector, backup: latest.append((vector, backup.pairs)))
        solve = partial(solve_as_far_as_possible, model, criterion, progress=lambda _: task.monitor.pulse())
        found = solve(cut_short, watched)
        best = found if found.converged else solve(limits)
        task.monitor.pulse()  # a time limit that cut the solver short ends this run too
        vector, pairs = latest.pop()
        # Adding a constant to an iterate changes no greedy policy, so the nearest such vector counts.
        error = float((best.upper - vector).max() - (best.lower - vector).min()) / 2
        error = error if math.isfinite(error) else math.inf
        return pairs, error, {"solver_iterations": max(found.iterations - 1, 0), "solver_status": found.status}


def _seen(counts: TransitionCounts) -> Draws:
    """Without the successors that were only declared."""
    seen = np.flatnonzero(counts.counts)
    return Draws(np.searchsorted(seen, counts.ptr), counts.successor[seen], counts.counts[seen].astype(np.int64))


def _verdict(bound: dict[str, float], unmet: list[str]) -> str:
    parts = ", ".join(
        f"{name.removeprefix('theorem_')} {x:.3g}" for name, x in bound.items() if name != "theorem_bound"
    )
    claim = f"Theorem 1 puts the policy's loss at {bound['theorem_bound']:.3g} or less ({parts})"
    return f"{claim}, but it does not apply: {'; '.join(unmet)}." if unmet else f"{claim}."
