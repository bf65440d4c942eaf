"""Small learners and simulators for the tests of sampling."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question
from anchormdp.core.limits import Limits
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sources.opening import open_source
from anchormdp.learning.sources.sampler import Sampler


def sampler_of(source, seed=0, **limits):
    criterion = Criterion(0.9, minimize=source.minimize)
    monitor = Question(space=source.space, criterion=criterion, method="test").monitor(Limits(**limits))
    return Sampler(open_source(source, criterion, monitor, RunOptions(workers=1)), monitor, seed)


def stock(level, order, rng):
    return max(min(level + order, 4) - int(rng.random() * 4), 0)


def stock_with_cost(level, order, rng):
    return stock(level, order, rng), order + 0.3 * level + rng.random()


def stock_batch(level, order, rng, n):
    return np.maximum(min(level + order, 4) - rng.integers(4, size=n), 0)


def job(state, action, rng):
    duration = 1 + action + rng.random()
    return int(rng.random() * 3), 1e6 + 3 * duration + rng.random(), duration


def hop(state, far, rng):
    return (state + 1 + int(rng.random() * (3, 9)[far])) % 40, rng.random() + state / 40


def stock_room(step=stock, **declared):
    """Five stock levels and three orders. The reward is known unless a range is declared."""
    if not {"reward", "cost", "reward_range", "cost_range"} & set(declared):
        declared["reward"] = lambda level, order: min(level + order, 3) - 0.4 * order - 0.2 * level
    return am.Simulator(step, **{"states": 5, "actions": 3} | declared)


@dataclass(frozen=True)
class Rounds:
    """Proves nothing, but its result depends on every bit of every draw, and so does what it asks for next."""

    rounds: int = 6
    size: int = 300
    name = "rounds"

    def steps(self, task):
        sampler, space = task.sampler, task.sampler.space
        if task.memory:
            task.monitor.stand_on(self._step(task))
        while len(seen := task.memory.get("seen", np.zeros(0))) < self.rounds:
            pairs = np.arange(len(seen) % 2, space.n_pairs)
            draws = sampler.draw(pairs, self.size + pairs + int(seen.sum()) % 7)
            means = sampler.mean(np.sqrt(np.arange(space.n_states) + len(seen)), self.size // 2)
            parts = [np.sin(part + np.arange(len(part))).sum() for part in (*draws, means) if part is not None]
            task.memory["seen"] = np.append(seen, sum(parts))
            yield self._step(task)

    def _step(self, task):
        step, seen = task.unbounded(task.sampler.space.state_ptr[:-1]), task.memory["seen"]
        return step._replace(answer=lambda: replace(step.answer(), details={"seen": seen}))


def essence(solution):
    """All that must be the same, to the bit, in two runs of one problem."""
    arrays = [solution.policy, solution.lower, solution.upper, solution.value, solution.details.get("seen", [])]
    return (
        [np.asarray(array).tobytes() for array in arrays],
        solution.samples,
        solution.iterations,
        solution.history,
        solution.status,
        solution.notes,
    )


class Counted:
    """A step that counts its samples, and raises `error` once, at sample number `fail_at`."""

    def __init__(self, step, fail_at=None, error=None):
        self.step, self.fail_at, self.error, self.samples = step, fail_at, error, 0

    def __call__(self, state, action, rng, *n):
        self.samples += n[0] if n else 1
        if self.fail_at is not None and self.samples >= self.fail_at:
            self.fail_at = None
            raise self.error
        return self.step(state, action, rng, *n)


class Traveller:
    """`stock_with_cost`, which signs a list in `folder` wherever it is unpickled. It can kill one worker."""

    def __init__(self, folder, die_after=None):
        self.folder, self.calls_left = folder, die_after

    def __setstate__(self, state):
        self.__dict__.update(state, away=True)
        with open(self.folder / "arrivals", "a") as arrivals:
            print(os.getpid(), file=arrivals)

    def __call__(self, *arguments):
        assert self.away
        if self.calls_left is not None:
            self.calls_left -= 1
            if self.calls_left == 0:
                with suppress(FileExistsError):
                    (self.folder / "died").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
        return stock_with_cost(*arguments)


def solve_and_learn(seed, workers=1):
    """Work that is large enough to use the thread pool."""
    mdp = am.gallery.garnet(8000, 5, 10, seed)
    return [
        essence(am.solve(mdp, discount=0.9)),
        essence(am.learn(mdp, method=Rounds(2), seed=seed)),
        essence(am.learn(stock_room(), tol=0.2, seed=seed, workers=workers)),
    ]
