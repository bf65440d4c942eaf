"""Small systems whose answer turns on a rare outcome, and checks of all that a learned result claims about them."""

from dataclasses import dataclass, field

import numpy as np

import anchormdp as am

SLACK = 1e-7  # for the planner's own interval, which is the oracle


@dataclass(frozen=True)
class Trap:
    """`moves[state][action]` lists the outcomes: (probability, next state, reward), and a duration if `timed`."""

    moves: list
    target: dict  # tol or max_loss
    criterion: dict = field(default_factory=dict)
    declared: dict = field(default_factory=dict)
    timed: bool = False
    compared: tuple = ()  # two policies, by state

    def simulator(self):
        tables = [[np.array(outcomes, float) for outcomes in actions] for actions in self.moves]
        every = np.vstack([table for actions in tables for table in actions])
        known = not self.timed and "start" not in self.declared  # a range bounds what unknown states are worth

        def step(state, action, rng, n):
            table = tables[state][action]
            _, successor, reward, *duration = table[rng.choice(len(table), n, p=table[:, 0])].T
            return successor.astype(int) if known else (successor.astype(int), reward, *duration)

        def expected(state, action):
            return tables[state][action][:, 0] @ tables[state][action][:, 2]

        amounts = {"reward": expected} if known else {"reward_range": (every[:, 2].min(), every[:, 2].max())}
        if self.timed:
            amounts["duration_range"] = (0, every[:, 3].max())
        listed = {} if "start" in self.declared else {"states": len(tables)}
        return am.Simulator(step, actions=self.actions, batched=True, **amounts, **listed, **self.declared)

    def actions(self, state):
        return len(self.moves[state])

    def model(self, states=None, fallback=None):
        """The true model, or the one confined to `states`, in which a move to any other leads to `fallback`."""
        states = list(states or range(len(self.moves)))

        def outcomes(state, action):
            return [(p, to if to in states else fallback, reward) for p, to, reward, *_ in self.moves[state][action]]

        def duration(state, action):
            return sum(outcome[0] * outcome[3] for outcome in self.moves[state][action])

        given = {"terminal": self.declared.get("terminal"), "duration": duration if self.timed else None}
        return am.MDP.from_function(outcomes, states=states, actions=self.actions, **given)

    def exact(self, model, policy=None):
        """The optimal value, or a policy's."""
        settings = {"tol": SLACK / 10, **self.criterion}
        solution = am.solve(model, **settings) if policy is None else am.evaluate(model, policy, **settings)
        assert solution.gap < SLACK
        return solution.value


def sure(successor, reward, *duration):
    return [(1, successor, reward, *duration)]


def rarely(chance, rare, usual, reward):
    return [(chance, rare, reward), (1 - chance, usual, reward)]


FALL = [[rarely(0.002, 1, 0, 1), sure(0, 0.8)], [rarely(0.004, 0, 1, 0)]]
RISE = [[sure(0, 0.3), rarely(0.003, 1, 0, 0.2)], [rarely(0.004, 0, 1, 1)]]
CLOSE_CALLS = [[rarely(0.5 + k / 150, 0, 1, reward) for k in range(5)] for reward in (1, 0)]
SPREAD = [(0.49, 0), (0.49, 1), (0.02, 2)]
ASIDE = [[[(p, to, reward) for p, to in SPREAD] for reward in rewards] for rewards in ([0], [1], [0.5, 0.4])]
SHORTCUT = [[rarely(0.004, 1, 2, -1), rarely(0.2, 0, 2, -1.2)], [rarely(0.1, 2, 1, -20)], []]
LOTTERY = [[rarely(0.004, 1, 0, 0), sure(0, 0.1)], [sure(1, 20)]]
FORK = [[[(0.01, 1, 0), (0.99, 2, 0)], sure(3, 0)], [sure(1, 0)], [sure(2, 1)], [sure(3, 0.995)]]
STALL = [[[(0.99, 0, 1, 1), (0.01, 0, 1, 60)], [(0.5, 0, 0.8, 0.5), (0.5, 0, 0.8, 1.5)]]]
CELLAR = [[rarely(0.005, 1, 0, 1), sure(0, 0.9)], [rarely(0.5, 2, 1, -10)], [rarely(0.1, 0, 2, -10)]]

RARE_OUTCOMES = {
    "loss: a rare fall": Trap(FALL, {"max_loss": 0.05}),
    "loss: a rare rise, discounted": Trap(RISE, {"max_loss": 2}, {"discount": 0.99}),
    "loss: close calls": Trap(CLOSE_CALLS, {"max_loss": 0.02}),
    "difference: a rare fall": Trap(FALL, {"tol": 0.1}, compared=([0, 0], [1, 0])),
    "difference: close calls": Trap(CLOSE_CALLS, {"tol": 0.05}, compared=([0, 0], [0, 1])),
    "difference: a rare state": Trap(ASIDE, {"tol": 0.02}, compared=([0, 0, 0], [0, 0, 1])),
    "total: a rare long detour": Trap(SHORTCUT, {"max_loss": 0.1}, {"discount": 1}, {"terminal": {2: 3}}),
    "horizon: a rare prize": Trap(LOTTERY, {"tol": 0.5}, {"horizon": 8}),
    "several gains: a rare dead end": Trap(FORK, {"tol": 0.01}, declared={"min_probability": 0.01}),
    "durations: a rare stall": Trap(STALL, {"tol": 0.1}, timed=True),
    "found states: a rare cellar, discounted": Trap(CELLAR, {"tol": 1}, {"discount": 0.95}, {"start": 0}),
    "found states: a rare cellar, average": Trap(CELLAR, {"tol": 0.1}, declared={"start": 0}),
}


def inside(lower, truth, upper):
    return bool((lower - SLACK <= truth).all() and (truth <= upper + SLACK).all())


def judged(trap, found):
    """Whether the interval or the loss is false, and whether the policy falls short of the optimum."""
    models, states = [trap.model()], list(found.states)
    if any("confined" in note for note in found.notes):
        models = [trap.model(states, fallback) for fallback in states]

    def rule(step):
        return lambda state: found.action(state, step) if state in states else 0

    false = misled = False
    for model in models:
        policy = list(map(rule, range(found.criterion.horizon))) if found.criterion.horizon else rule(0)
        places = list(map(model.space.state_number, states))
        best, earned = trap.exact(model)[places], trap.exact(model, policy)[places]
        loss = (best - earned)[0] if "start" in trap.declared else (best - earned).max()
        false |= not inside(found.lower, np.array([earned, best]), found.upper) or loss > found.loss + SLACK
        misled |= loss > SLACK
    return false, misled


def judged_difference(trap, table):
    """Whether an interval or the difference is false, and whether the estimates rank the two policies wrongly."""
    values = [trap.exact(trap.model(), policy) for policy in trap.compared]
    lead, truth = table.difference(1), values[1] - values[0]
    held = all(inside(table[k].lower, value, table[k].upper) for k, value in enumerate(values))
    return not (held and inside(lead.lower, truth, lead.upper)), bool(lead.value[0] * truth[0] < 0)


def trial(trap, **settings):
    """One run: its result, whether any of its claims is false, and whether the trap misled it."""
    settings = {"progress": False} | trap.target | trap.criterion | settings
    if trap.compared:
        table = am.compare(trap.simulator(), dict(enumerate(trap.compared)), **settings)
        return table, *judged_difference(trap, table)
    found = am.learn(trap.simulator(), **settings)
    return found, *judged(trap, found)
