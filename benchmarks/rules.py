"""What simple rules lose, and how long they take to find: python benchmarks/rules.py"""

from functools import partial

import gymnasium
from measuring import report, timed

import anchormdp as am


def lake():
    table = gymnasium.make("FrozenLake8x8-v1").unwrapped.P

    def moves(cell, action):
        return [(p, divmod(to, 8), pay) for p, to, pay, _ in table[8 * cell[0] + cell[1]][action]]

    return am.MDP.from_function(moves, actions=4, start=[(0, 0)])


def by_weekday(state, levels):
    return max(levels[state.weekday] - state.life_1 - state.life_2, 0)


def show(name, find, most_seconds=None):
    rule, seconds = timed(find)
    earned, best = rule.solution.value[0], rule.optimum.value[0]
    detail = f"{rule.n_states:,} states, {rule.tried:,} rules: {earned:.4f}, optimum {best:.4f}"
    report(f"{name}, seconds", seconds, most=most_seconds, detail=detail)


if __name__ == "__main__":
    am.simplify(small := am.gallery.tandem(3), am.solve(small), effort=0.01)  # compile
    show("lake, depth 3", partial(am.simplify, mdp := lake(), am.solve(mdp, discount=0.99)), 10)
    for name, mdp in {
        "maintenance": am.gallery.maintenance(100),
        "queues in series": am.gallery.tandem(99),
        "perishable stock": am.gallery.perishable(5),
    }.items():
        show(f"{name}, depth 3", partial(am.simplify, mdp, am.solve(mdp)))
    weekdays = partial(am.tune, am.gallery.platelets(), by_weekday, levels=[range(5, 25)] * 7)
    show("platelets, seven levels", weekdays, 60)
    show("platelets, seven levels under a limit", partial(weekdays, objective="waste", at_most={"shortage": 0.11}), 60)
