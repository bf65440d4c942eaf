"""A call centre in SimPy: which calls should wait for an agent, and which go to a paid overflow service?

Run it, or: anchormdp learn examples/call_centre.py --max-samples 50000 --baseline today
"""

import random

import simpy

import anchormdp as am

AGENTS, LINES = 3, 9
CALLS_A_MINUTE, MINUTES_A_CALL = 1.0, 2.7
WAITING_A_MINUTE, OVERFLOW_FEE = 1.0, 3.0


def call_centre(sim, rng, adapter):
    """An ordinary SimPy process, but that it asks the adapter what to do with each call, and tells it the costs."""
    agents = simpy.Resource(sim, AGENTS)

    def call():
        with agents.request() as turn:
            adapter.cost_rate(+WAITING_A_MINUTE)
            yield turn
            adapter.cost_rate(-WAITING_A_MINUTE)
            yield sim.timeout(rng.expovariate(1 / MINUTES_A_CALL))

    while True:
        yield sim.timeout(rng.expovariate(CALLS_A_MINUTE))
        if (yield adapter.decide(agents.count + len(agents.queue))) == "admit":
            sim.process(call())
        else:
            adapter.cost += OVERFLOW_FEE


class SimPyAdapter:
    """Gives `reset` and `step` to a SimPy process, by running it from one decision to the next."""

    def __init__(self, process):
        self._process, self._rng = process, random.Random()

    def decide(self, state):
        """Return the event that the process waits for. Its value is the action."""
        self._asked.succeed(state)
        self._answer = self._sim.event()
        return self._answer

    def cost_rate(self, change):
        """Change what each unit of time costs from now on."""
        self.cost += self._rate * (self._sim.now - self._since)
        self._rate, self._since = self._rate + change, self._sim.now

    def reset(self, *, seed=None):
        if seed is not None:
            self._rng.seed(seed)
        self._sim, self._rate, self._since, self.cost = simpy.Environment(), 0.0, 0.0, 0.0
        self._sim.process(self._process(self._sim, self._rng, self))
        return self._next_decision(), {}

    def step(self, action):
        began, self.cost = self._sim.now, 0.0
        self._answer.succeed(action)
        state = self._next_decision()
        return state, self.cost, False, False, {"duration": self._sim.now - began}

    def _next_decision(self):
        self._asked = self._sim.event()
        state = self._sim.run(until=self._asked)
        self.cost_rate(0)
        return state


# The state is the number of calls in the centre. That is enough because all the times are exponential.
environment = am.Environment(
    lambda: SimPyAdapter(call_centre),
    actions=lambda calls: ["admit", "overflow"] if calls < LINES else ["overflow"],
    cost_range=(0, 200),
    duration_range=(0, 30),
)


def today(calls):
    """Admit every call that finds a free line."""
    return "admit" if calls < LINES else "overflow"


if __name__ == "__main__":
    best = am.learn(environment, max_samples=50_000)
    print(best)
    print(
        am.compare(
            environment,
            {"today": today, "learned": lambda calls: best.action(calls, fallback="overflow")},
            max_samples=50_000,
        )
    )
