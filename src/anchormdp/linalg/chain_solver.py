"""The solver for a policy's equations and their transpose: direct if that is cheap, else preconditioned BiCGSTAB."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.components import Components, find_components, state_edges
from anchormdp.kernels.elimination import combine
from anchormdp.kernels.rows import Rows
from anchormdp.linalg.equations import left_side
from anchormdp.linalg.krylov import bicgstab
from anchormdp.linalg.preconditioners import Fill, IncompleteLU, Preconditioner

# Heuristics. They decide time, never a bound. `benchmarks/race.py` shows their effect.
_TOO_STRONG, _REUSABLE, _TOO_WEAK = 0.5, 3, 4  # a solve's work over the setup's: the sum is least where they are alike
_PRODUCTS = 60  # in one run of BiCGSTAB: by then a stronger preconditioner costs less than going on
_LEAST_PROGRESS = 100  # a run that shrinks the residual by less has stalled
_FINEST_RUN = 1e-11  # the most that one run is asked to shrink it, since its own residual drifts from the true one
_SMALL_LEAK = 1e-6  # below this, gain / leak takes six digits or more from the differences between values


class GainBlocks:
    """Runs of consecutive states that each have a gain of their own."""

    def __init__(self, starts: Ints) -> None:
        self.first, self.sizes = starts[:-1], np.diff(starts)

    def spread(self, values: Floats) -> Floats:
        """Return one value per block as an array that broadcasts over the states."""
        return values if len(values) == 1 else np.repeat(values, self.sizes)

    def leading(self, vector: Floats) -> Floats:
        """Return, for each state, the entry at the first state of its block."""
        return self.spread(vector[self.first])

    def least(self, vector: Floats) -> Floats:
        return np.minimum.reduceat(vector, self.first)

    def greatest(self, vector: Floats) -> Floats:
        return np.maximum.reduceat(vector, self.first)


class ChainSolver:
    """Solves `leak * x + discount * (x - P x) + gain = right`, or its transpose, for one chain after another.

    With `blocks`, each has an unknown gain and x is zero at its first state. Without, and in the transpose, the gain
    is zero. The diagonal of P is never read: whatever does not leave a state stays. A long solve calls `pulse`.
    """

    def __init__(
        self,
        discount: float,
        blocks: GainBlocks | None = None,
        pulse: Callable[[], None] = lambda: None,
        preconditioner: Preconditioner | None = None,
    ) -> None:
        self.discount, self.blocks, self.pulse = discount, blocks, pulse
        self.preconditioner = preconditioner or IncompleteLU(pulse)
        self.work = 0  # in nonzeros visited, since the caller last reset it
        self.exact = False  # whether the preconditioner is the inverse itself
        self.reusable = False  # whether it would serve a similar chain for less than a new one costs
        self._factored = False
        self._time: Floats | None = None  # what it makes of a constant right-hand side

    def factor(self, chain: Rows, components: Components, leak: float, fill: Fill = "if cheap") -> None:
        """Set up the preconditioner. Until this is called, solves go without one."""
        self.preconditioner.setup(chain, components, self.discount, leak, fill)
        self.work += self.preconditioner.setup_work
        self.exact, self.reusable, self._factored, self._time = self.preconditioner.exact, False, True, None

    def apply(self, chain: Rows, leak: float, vector: Floats, transposed: bool = False) -> Floats:
        """Return the left-hand side at `vector`, without the gain."""
        return left_side(chain, self.discount, leak, vector, transposed)

    def precondition(self, right: Floats, transposed: bool = False) -> Floats:
        """Return the preconditioner's estimate of x, without a gain."""
        self.work += self.preconditioner.solve_work
        return self.preconditioner.solve(right, transposed) if self._factored else right.copy()

    def solve(self, chain: Rows, leak: float, right: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """Return x and the gain after one run that aims at a residual of `accuracy`. Call `factor` first.

        An exact preconditioner must be this chain's. The work that an inexact one takes sets the next one's strength.
        """
        if self.exact:
            return self._direct(leak, right, False)
        before = self.work
        solution, gain, reached = self._iterate(chain, leak, right, accuracy, False, _PRODUCTS)
        ratio = (self.work - before) / self.preconditioner.setup_work
        self.reusable = reached and ratio < _REUSABLE
        if not reached or ratio > _TOO_WEAK:
            self.preconditioner.strengthen(3)
        elif ratio < _TOO_STRONG:
            self.preconditioner.strengthen(1 / 2)
        return solution, gain

    def converge(
        self,
        chain: Rows,
        leak: float,
        right: Floats,
        tolerance: Callable[[Floats], float],
        *,
        setups: int,
        transposed: bool = False,
        guess: Floats | None = None,
        thorough: bool = False,
    ) -> tuple[Floats, bool]:
        """Return x, and whether its residual is within `tolerance(x)`: at most, or in the transpose in sum.

        BiCGSTAB is restarted from the true residual. After a run that stalls, a stronger preconditioner is set up, at
        most `setups` times. A `thorough` run may be twice as long, and does not stop as soon as it meets the tolerance.
        """
        norm, products = np.sum if transposed else np.max, _PRODUCTS * (2 if thorough else 1)
        solution = np.zeros_like(right) if guess is None else guess
        residual = right if guess is None else right - self.apply(chain, leak, guess, transposed)
        size, gain = norm(abs(residual)), np.zeros(1)
        while not self.exact:
            if size <= (enough := tolerance(solution)):
                return solution, True
            scale, accuracy = abs(residual).max(), _FINEST_RUN if thorough else max(enough / size, _FINEST_RUN)
            step, gain_step, _ = self._iterate(chain, leak, residual / scale, accuracy, transposed, products)
            trial, trial_gain, before = solution + scale * step, gain + scale * gain_step, size
            left = right - trial_gain - self.apply(chain, leak, trial, transposed)
            if (trial_size := norm(abs(left))) < size:
                solution, gain, residual, size = trial, trial_gain, left, trial_size
            if not size <= max(before / _LEAST_PROGRESS, tolerance(solution)):
                if (setups := setups - 1) < 0:
                    return solution, False
                self.preconditioner.strengthen(10 if self._factored else 3)
                self.factor(chain, hub_last(chain), leak)
        return self._direct(leak, right, transposed)[0], True

    def _direct(self, leak: float, right: Floats, transposed: bool) -> tuple[Floats, Floats]:
        """Return x and the gain from an exact preconditioner."""
        solution, blocks = self.precondition(right, transposed), self.blocks
        if transposed or not blocks:
            return solution, np.zeros(1)
        gain = leak * blocks.leading(solution)
        if leak < _SMALL_LEAK:
            solution = self.precondition(right - gain)
        solution -= blocks.leading(solution)
        return solution, gain

    def _iterate(
        self, chain: Rows, leak: float, right: Floats, accuracy: float, transposed: bool, products: int
    ) -> tuple[Floats, Floats, bool]:
        """Return x, the gain, and whether one run of BiCGSTAB reached `accuracy`.

        The gain takes the place of each block's first unknown. That moves the eigenvalue near zero to about 1, by a
        change of rank one, which the preconditioner follows (Sherman and Morrison).
        """
        blocks = None if transposed else self.blocks
        if blocks and self._factored and self._time is None:
            time = self.precondition(np.ones(len(right)))
            self._time = time / (1 + blocks.leading(time))

        def precondition(vector: Floats) -> Floats:
            out = self.precondition(vector, transposed)
            if blocks and self._time is not None:
                if len(level := blocks.leading(out)) == 1:
                    combine(out, out, -level[0], self._time)
                else:
                    out -= level * self._time
            return out

        def multiply(vector: Floats) -> Floats:
            self.pulse()
            self.work += len(chain.data) + 4 * len(vector)
            out = self.apply(chain, leak, vector, transposed)
            if blocks:
                out += blocks.leading(vector)
            return out

        solution, reached = bicgstab(multiply, precondition, right, accuracy, products)
        gain = blocks.leading(solution) if blocks else np.zeros(1)
        return solution - gain, gain * (1 + leak), reached


def hub_last(chain: Rows) -> Components:
    """Return the strong components, with the longest row last in its own: taken early, it would fill many others."""
    components, hub = find_components(*state_edges(chain)), np.diff(chain.indptr).argmax()
    order, end = components.order, int(components.starts[components.of[hub] + 1])
    place = int(np.argmax(order == hub))
    order[place:end] = np.roll(order[place:end], -1)
    return components
