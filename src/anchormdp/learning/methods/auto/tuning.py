"""The default learner's heuristic numbers. No bound depends on any of them.

`benchmarks/samples.py` shows their effect on the samples, `benchmarks/budget.py` on the policy at a budget, and
`benchmarks/learner_work.py` on the time.
"""

# How many draws a round asks for (samples.py).
FIRST_BATCH = 4  # draws of each pair to begin with
LEAST_EXPLORED, MOST_LAYERS = 2000, 64  # draws that a round may spend on states just found, and in how many batches
SECOND_LOOK = 7  # times their first batch: further draws of the newest pairs, before exploring ends for the round
STRIDES = (0.15, 0.2, 0.25, 0.3)  # the share of the gap that one round sets out to remove
LEAST_STRIDE = 0.01
LANDING = 0.5  # of the gap above the target: a round aims short, since draws often do better than their first order
MOST_GROWTH = 2.0  # new draws of a pair in one round, for each that it has
LEAST_GROWTH = 0.1  # of all the samples in one round. Smaller rounds cost more in planning than they save
RIVALRY = 0.1  # an action within about this share of its width of the leader is sampled with it
SUSPECT_LEVEL = 0.3  # of a typical visited pair's draws: the most that a pair gets on suspicion alone
HARMLESS = 0.02  # of the gap: a pair that can add no more than this is no suspect
SUSPECT_CLOSENESS = 0.5  # suspects are those of a gap at least this share of the present one

# The first rounds, which improve the policy (budget.py).
IMPROVING_SHARE = 0.05  # of the samples that the target is expected to take
IMPROVING_DISTANCE = 4.0  # times the target: with a smaller gap those rounds end in any case
IMPROVING_GROWTH = 0.6  # of all the samples in one such round
NARROWING_SHARE = 0.15  # of such a round goes to the bounds
CAUTION = 1.5  # standard errors are widened by this, since the next states' values are uncertain too
PRIOR_DRAWS = 2  # a pair's variance is estimated as if it had had so many more draws, like those of the others

# References and stakes (samples.py).
EPOCH_GROWTH = 1.25  # of the samples, between one reference and the next
REFERENCE_POWER = 0.6  # a worst case's vector nears the true one as about this power of the gap
PRICE = 1 / 14  # of the last round's width: about the best price for the bound on the optimum
PRICE_BESIDE_POOL = 1 / 50  # the same, where that bound serves only what a pooled bet leaves
COMMIT = 6.0  # times the target: from this gap on, the learner keeps to one policy and pools its errors
REGRETS = (0.15, 0.4)  # of the target: what the counts may say that it loses, far from the end and near it
NEW_POOL = 1.0  # of the samples so far: what a change of that policy costs
GROUPS = 40  # of states, each with one bound on its occupancy. More would pool better, and take longer to bound
OCCUPANCY_GROWTH = (1.3, 3.0)  # of the samples between two bounds on the occupancy: while those are loose, and after
OPTIMUM_COMMIT = 12.0  # times the target: from this gap on, the errors of an optimal policy are pooled too
SHORT_EPISODES = 10  # unless the discount's horizon is so many times as long as an episode
ENDGAME = 3.0  # times the target: from this gap on, that policy's occupancy is bounded
OPTIMAL_GROUPS = 24  # of states, for those bounds
BONUSES = (6.0, 16.0)  # times the gap: what a group may be paid in them
USEFUL_OCCUPANCY = 0.5  # of the steps: if the first group's bound is above this, the others are not sought
OCCUPANCY_FALL = 0.75  # of the gap between two such bounds
FINAL_OCCUPANCY = 0.28  # of the steps: about how far they end above the true occupancy
FORESIGHT = 16  # far from the target, pooled stakes suit a run this many times longer

# The bets on differences (differences.py).
SURPLUS_STATES = 40  # the most states in which two policies' occupancies are compared
SURPLUS_SHARE = 0.005  # of the steps: less visited states are left out
SURPLUS_GROWTH = 3.0  # of the samples between two such comparisons
DIFFERENCE_PACE = 0.85  # of the stakes that would suit the samples so far

# The policy from a log or an environment (log_coverage.py, environments.py).
LEAST_RECORDS, WELL_TRIED = 3, 20  # an action with fewer than the first is not chosen beside one with the second
ERRORS_CHARGED = 0.4  # standard errors that each pair is charged
THIN_RECORDS = 2  # with so many records the charge is double, as its standard error is itself in doubt

# The search for vectors (learner_work.py).
LOOSE, TIGHT = 0.04, 0.005  # the share of the gap that an inexact search may add on each side: early, and near the end
NEWTON_STEPS = 16
SWEEPS = 30
DENSE_STATES, DENSE_WORK = 1000, 3e8  # the most states for bounds on advantages, and the most states times entries
RETRY_STATES = 300  # where those bounds fail, the next try waits for the samples to grow by the states over this
