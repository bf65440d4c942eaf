"""What a report adds to a solution: where the time goes, and the saving over a baseline rule."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.analysis.occupancy import occupancy
from anchormdp.analysis.starts import start_weights
from anchormdp.api import evaluate
from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import NotConverged
from anchormdp.core.export import plain
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.core.summary import Summary
from anchormdp.core.wording import Digits, confidence, printable
from anchormdp.learning.comparison import Comparison
from anchormdp.learning.training import DELTA
from anchormdp.model.mdp import MDP

if TYPE_CHECKING:
    from anchormdp.learning.simulator import Simulator

_LEAST_SAMPLES = 100_000


def time_shares(solution: Solution, model: MDP | Simulator | None) -> Floats | None:
    """The policy's long-run occupancy: exact on a known model, or else the learner's estimate, if there is one."""
    if isinstance(model, MDP) and solution.policy.ndim == 1:
        return occupancy(model, solution)
    return solution.columns.get("occupancy")


def start_state(model: MDP | Simulator | None) -> int:
    """The state for which a value is quoted, where values differ by state."""
    return 0 if model is None else int(start_weights(model).argmax())


@dataclass(frozen=True)
class Saving:
    """Bounds on how much better a solution's policy does than a baseline, from one starting state."""

    solution: Solution
    baseline: Solution
    state: int
    lower: float
    upper: float
    delta: float | None  # the chance that these bounds, or the baseline's, fail

    @property
    def noun(self) -> str:
        return "saving" if self.solution.criterion.minimize else "improvement"

    @property
    def actions(self) -> Ints:
        """The baseline's action number in each state."""
        return np.atleast_2d(self.baseline.policy)[0]

    def to_dict(self) -> dict[str, Any]:
        baseline, state = self.baseline, self.state
        own = {"lower": baseline.lower[state], "upper": baseline.upper[state], "delta": self.delta}
        return plain({"state": baseline.states[state], **own, "saving": {"lower": self.lower, "upper": self.upper}})

    def __str__(self) -> str:
        summary, baseline = Summary(self.solution), self.baseline
        least, most = baseline.lower[self.state], baseline.upper[self.state]
        same_everywhere = summary.has_one_gain and Summary(baseline).has_one_gain
        origin = "" if same_everywhere else f" from state {printable(baseline.states[self.state], 40)}"
        bounds = Digits.brief(least, most).between(least, most)
        own = f"The baseline's {summary.amount}{summary.unit}{origin} is {bounds}."
        odds = "" if self.delta is None else f" This holds with probability {confidence(self.delta)}."
        return f"{own} {self._verdict(least, most)}{odds}"

    def _verdict(self, least: float, most: float) -> str:
        digits, minimize = Digits.brief(self.lower, self.upper), self.solution.criterion.minimize
        if self.lower > 0:
            share = f", or {Digits(-1).down(100 * (self.lower / most))}%" if least > 0 and math.isfinite(most) else ""
            amount = digits.down(self.lower)
            return f"This policy {f'saves at least {amount}' if minimize else f'earns at least {amount} more'}{share}."
        if self.upper < 0:
            return f"This policy does worse, by at least {digits.down(-self.upper)}."
        return f"Neither is shown to be better: the {self.noun} is {digits.between(self.lower, self.upper)}."


def saving_over(baseline: PolicyLike, solution: Solution, model: MDP | Simulator, **sampling: Any) -> Saving:
    """Evaluate both policies under the solution's criterion. `sampling` holds further settings for a simulator."""
    settings = {name: value for name, value in asdict(solution.criterion).items() if value is not None}
    if "terminal" in solution.details:
        settings["terminal"] = solution.details["terminal"]
    delta = None
    if not isinstance(model, MDP):
        # A poor rule can be far harder to bound than the policy was to learn, so its cost is tied to that.
        samples = max(solution.samples * (2 if solution.converged else 1), _LEAST_SAMPLES)
        delta = solution.delta or DELTA
        settings |= {"tol": solution.tol or None, "max_samples": samples} | sampling | {"delta": delta / 2}
    policies = {"baseline": baseline, "policy": solution}
    table = Comparison({name: _evaluated(model, policy, settings) for name, policy in policies.items()}, delta)
    change = table.difference("baseline", "policy") if solution.criterion.minimize else table.difference("policy")
    state = start_state(model)
    return Saving(solution, table["baseline"], state, float(change.lower[state]), float(change.upper[state]), delta)


def _evaluated(model: MDP | Simulator, policy: PolicyLike, settings: dict[str, Any]) -> Solution:
    try:
        return evaluate(model, policy, **settings)
    except NotConverged as short:  # its bounds are valid all the same
        return short.solution
