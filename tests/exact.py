"""The truth about a small model, by enumerating every policy in exact fractions. Shares no code with the solvers."""

from fractions import Fraction
from itertools import product


def solve_linear(matrix, right):
    rows = [[*row, b] for row, b in zip(matrix, right, strict=True)]
    for i in range(len(rows)):
        pivot = next(j for j in range(i, len(rows)) if rows[j][i])
        rows[i], rows[pivot] = rows[pivot], rows[i]
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for j, row in enumerate(rows):
            if j != i and row[i]:
                rows[j] = [x - row[i] * y for x, y in zip(row, rows[i], strict=True)]
    return [row[-1] for row in rows]


def recurrent_classes(P):
    n = len(P)
    reach = [{s} | {t for t in range(n) if P[s][t]} for s in range(n)]
    for _ in range(n):
        reach = [set().union(*(reach[t] for t in reach[s])) for s in range(n)]
    return {tuple(sorted(reach[s])) for s in range(n) if all(s in reach[t] for t in reach[s])}


def absorbed(P, reward, known):
    """x = reward + P x, except on the states whose value is `known`."""
    n = len(P)
    matrix = [[Fraction(s == t) - (0 if s in known else P[s][t]) for t in range(n)] for s in range(n)]
    return solve_linear(matrix, [known.get(s, reward[s]) for s in range(n)])


def class_gain(P, reward, duration, members):
    balance = [[P[s][t] - (s == t) for s in members] for t in members[1:]]
    shares = solve_linear([[Fraction(1)] * len(members), *balance], [Fraction(1)] + [Fraction(0)] * len(balance))
    return sum(x * reward[s] for x, s in zip(shares, members, strict=True)) / sum(
        x * duration[s] for x, s in zip(shares, members, strict=True)
    )


def gain(P, reward, duration=None):
    duration = duration or [1] * len(P)
    known = {s: class_gain(P, reward, duration, members) for members in recurrent_classes(P) for s in members}
    return absorbed(P, [Fraction(0)] * len(P), known)


def total(P, reward):
    """By state: the total, or the reason that there is none: "+inf", "-inf" or "undefined"."""
    verdicts = {}
    for members in recurrent_classes(P):
        g = class_gain(P, reward, [1] * len(P), members)
        verdict = "+inf" if g > 0 else "-inf" if g < 0 else "undefined" if any(reward[s] for s in members) else None
        verdicts |= dict.fromkeys(members, verdict)
    values = absorbed(P, reward, dict.fromkeys(verdicts, Fraction(0)))
    for verdict in ("-inf", "undefined", "+inf"):
        risk = absorbed(P, [Fraction(0)] * len(P), {s: Fraction(v == verdict) for s, v in verdicts.items()})
        values = [verdict if chance else value for chance, value in zip(risk, values, strict=True)]
    return values


class ExactModel:
    """Each row divided by its exact sum. `P[s][a]` and `reward[s][a]` are as the user gave them."""

    def __init__(self, P, reward, duration=None):
        self.P = [[[Fraction(p) / sum(map(Fraction, row)) for p in row] for row in rows] for rows in P]
        self.reward = [list(map(Fraction, amounts)) for amounts in reward]
        self.duration = duration and [list(map(Fraction, lengths)) for lengths in duration]

    def policies(self):
        return product(*(range(len(rows)) for rows in self.P))

    def value(self, policy, discount=None, discount_rate=None):
        """Of an action per state, or of a list of probabilities per state."""
        n = len(self.P)
        weights = [
            [(a, Fraction(w) / sum(map(Fraction, choice))) for a, w in enumerate(choice)]
            if isinstance(choice, list)
            else [(choice, 1)]
            for choice in policy
        ]

        def kept(s, a):
            if discount_rate:
                return 1 / (1 + Fraction(discount_rate) * self.duration[s][a])
            return Fraction(1 if discount is None else discount)

        P = [[sum(w * kept(s, a) * self.P[s][a][t] for a, w in weights[s]) for t in range(n)] for s in range(n)]
        reward = [sum(w * self.reward[s][a] for a, w in weights[s]) for s in range(n)]
        if discount is None and discount_rate is None:
            duration = self.duration and [sum(w * self.duration[s][a] for a, w in weights[s]) for s in range(n)]
            return gain(P, reward, duration)
        return total(P, reward) if discount == 1 else absorbed(P, reward, {})

    def optimum(self, best=max, **criterion):
        return [best(values) for values in zip(*(self.value(p, **criterion) for p in self.policies()), strict=True)]

    def induction(self, horizon, terminal, discount, best=max, policy=None):
        value = list(map(Fraction, terminal))
        for step in reversed(range(horizon)):
            options = [
                [
                    r + Fraction(discount) * sum(p * v for p, v in zip(row, value, strict=True))
                    for r, row in zip(*pairs, strict=True)
                ]
                for pairs in zip(self.reward, self.P, strict=True)
            ]
            value = [best(q) if policy is None else q[policy[step][s]] for s, q in enumerate(options)]
        return value
