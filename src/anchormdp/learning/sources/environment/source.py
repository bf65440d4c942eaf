"""An environment as the source of one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Stop
from anchormdp.learning.certificate.counts import transition_keys
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.errors import CheckpointError, SimulatorError
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sources.declaring import maximised_range
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.route import Route
from anchormdp.learning.sources.environment.walker import RESET_PAIR, Walker
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource, samples_left

_LEAST_STEPS, _LEAST_SHARE = 100, 0.05  # of a batch, and of the steps so far: the way to a pair takes steps too
_MOST_STEPS = 2**19  # of a batch, which an interruption loses
_PLANS, _LEAST_LEG = 12, 50  # in a batch, and the fewest steps between two
_PULSE = 16  # steps between two looks at the clock
_REPLAYED = 200  # draws by which a resumed run knows its environment

Record = tuple[int, int, float, float]  # a pair, its successor, its amount and its duration


class EnvironmentSource(SampleSource):
    """Takes a request as a wish: it walks towards those pairs, and returns all that it drew on the way.

    Each batch begins with a reset under a seed of its own, so a run can go on from any batch. Only steps count as
    samples.
    """

    costly = True

    def __init__(self, given: Environment, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        if options.executor is not None or (options.workers or 1) > 1:
            raise ModelError("An environment is stepped in this process alone. Leave out workers= and executor=.")
        if criterion.discount == 0:
            raise ModelError("An environment takes no discount of 0. For the first step alone, give horizon=1.")
        self.system = self._given = given
        self._sign, self._monitor, self._ends = criterion.sign, monitor, criterion.kind != "average"
        low, high = given.amount_range
        # A reset pays nothing. Under the average it happens once, and may as well pay what lies in the range.
        self._range = (min(low, 0.0), max(high, 0.0)) if self._ends else (low, high)
        self._reset = min(max(0.0, self._range[0]), self._range[1]), (given.duration_range or (0.0, 0.0))[1]
        self._found = given.fresh_states(ends=self._ends)
        self._walker = Walker(given, self._found, ends=self._ends)
        self._first, self._changed = np.zeros((0, 4)), False
        self._seeds: Ints = np.zeros(0, np.int64)  # of the batches so far
        self._keys: Ints = np.zeros(0, np.int64)  # the transitions seen
        self._times: Floats = np.zeros(0)  # and how often
        self._declare()

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        before, left = self.declared.space, samples_left(self._monitor)
        steps = max(int(sizes.sum()), _LEAST_STEPS, int(_LEAST_SHARE * self._monitor.samples))
        steps = min(steps, _MOST_STEPS, steps if left is None else left)
        seed = _fresh_seed(key, self._seeds)
        wanted = _sums(pairs, sizes * min(steps / sizes.sum(), 1), before.n_pairs)
        with _blamed():
            records = np.concatenate(list(self._walk(seed, steps, wanted)))
        if not len(self._seeds):
            self._first = records[:_REPLAYED].copy()
        self._seeds = np.append(self._seeds, seed)
        self._monitor.count_samples(steps)
        if len(self._found) == before.n_states:
            return self._counted(records)
        self._found.declare()
        self._declare()
        return self._counted(records)._replace(places=np.arange(before.n_pairs))

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        raise AssertionError("only the default method learns from an environment")

    def describe(self) -> dict[str, object]:
        given = self._given
        return {
            "source": "an environment",
            "the environment": given.name,
            "the range of rewards or costs": list(given.amount_range),
            "duration_range": given.duration_range and list(given.duration_range),
        }

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        space = self.declared.space
        walked = {"seeds": self._seeds, "first": self._first}
        walked |= {"keys": self._keys, "times": self._times, "declared": space.n_states}

        def saved() -> Arrays:
            found = {"labels": self._found.saved(space.n_states), "digest": digest(describe_pairs(space, None, None))}
            return {f"walk.{name}": np.asarray(entry) for name, entry in (walked | found).items()}

        return saved

    def restore(self, saved: Arrays) -> None:
        self._found.restore(saved["walk.labels"], int(saved["walk.declared"]))
        self._walker = Walker(self._given, self._found, ends=self._ends)
        self._seeds = saved["walk.seeds"]
        self._first, self._keys, self._times = saved["walk.first"], saved["walk.keys"], saved["walk.times"]
        self._changed = digest(describe_pairs(self._found.space, None, None)) != str(saved["walk.digest"])
        self._declare()

    def mismatch(self) -> str | None:
        if self._changed:
            return "the actions differ in the states that were found"
        with _blamed():
            for number, (pair, *then) in enumerate(self._first.tolist()):
                if pair == RESET_PAIR:
                    now = [self._walker.reset(None if number else int(self._seeds[0])), *self._reset]
                else:
                    now = list(self._walker.step(int(pair))[:3])
                if now != then:
                    return "replayed steps differ. That is another environment, or one that ignores reset's seed"
        return None

    def _declare(self) -> None:
        space = self._found.space
        self.declared = Declarations(
            space=space,
            reward_range=maximised_range(self._range, self._sign),
            duration_range=self._given.duration_range,
            starts=self._given.initial,
            discovery=np.arange(space.n_pairs),
            instant_start=self._ends,
        )

    def _walk(self, seed: int, steps: int, wanted: Floats) -> Iterator[Floats]:
        """Yield the records of so many steps and of the resets among them, a leg at a time."""
        walker, state_ptr = self._walker, self._walker.state_ptr
        route = Route(_sums(self._keys >> 32, self._times, len(wanted)), wanted)
        state, over = 0, True
        next_seed: int | None = seed
        leg = max(steps // _PLANS, _LEAST_LEG, len(self._keys) // 4)
        for done in range(0, steps, leg):
            route.plan(state_ptr, self._keys >> 32, self._keys & (2**32 - 1), self._times)
            records: list[Record] = []
            for step in range(min(leg, steps - done)):
                pair = RESET_PAIR if over else route.choose(state_ptr[state], state_ptr[state + 1], may_reset=True)
                if pair == RESET_PAIR:
                    state, next_seed = walker.reset(next_seed), None
                    records.append((pair, state, *self._reset))
                    route.count(pair)
                    pair = route.choose(state_ptr[state], state_ptr[state + 1], may_reset=False)
                state, amount, duration, over = walker.step(pair)
                records.append((pair, state, amount, duration))
                route.count(pair)
                if step % _PULSE == 0:
                    self._monitor.pulse()
            table = np.array(records)
            keys = np.append(self._keys, transition_keys(table[:, 0], table[:, 1]))
            self._keys, place = np.unique(keys, return_inverse=True)
            self._times = _sums(place, np.append(self._times, np.ones(len(table))))
            yield table

    def _counted(self, records: Floats) -> Batch:
        """Return the records as counts, with the moments of the rewards and durations on each transition."""
        keys = transition_keys(records[:, 0], records[:, 1])
        _, first, place, times = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        pairs, lengths = np.unique(records[first, 0].astype(np.int64), return_counts=True)

        def centred(values: Floats) -> tuple[Floats, Floats]:
            mean = values[first] + _sums(place, values - values[first][place]) / times
            return mean, values - mean[place]

        reward, off = centred(self._sign * records[:, 2] + 0.0)
        draws = Draws(pointers(lengths), records[first, 1].astype(np.int64), times, reward, _sums(place, off**2))
        if self._given.duration_range is not None:
            duration, late = centred(records[:, 3])
            scatter, cross = _sums(place, late**2), _sums(place, late * off)
            draws = draws._replace(duration_mean=duration, duration_scatter=scatter, cross_scatter=cross)
        return Batch(pairs, draws)


def _fresh_seed(key: Ints, used: Ints) -> int:
    """Return a seed of 32 bits, the most that `numpy.random.seed` takes. A `used` one would repeat its draws."""
    rng = np.random.default_rng([*key.tolist(), len(used)])
    while (seed := int(rng.integers(2**32))) in used:
        pass
    return seed


def _sums(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Return the sum of the values in each group."""
    return np.bincount(group, values, groups).astype(float, copy=False)


@contextmanager
def _blamed() -> Iterator[None]:
    """Turn an exception of the user's code into one that keeps the run's samples."""
    try:
        yield
    except (SimulatorError, CheckpointError, Stop, MemoryError):
        raise
    except Exception as error:
        raise SimulatorError(f"The environment failed with {type(error).__name__}: {error}") from error
