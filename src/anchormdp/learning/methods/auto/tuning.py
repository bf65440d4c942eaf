"""The default learner's heuristic numbers. No bound depends on any of them.

`benchmarks/samples.py` shows their effect on the samples, `benchmarks/budget.py` on the policy at a budget, and
`benchmarks/learner_work.py` on the time.
"""

# How many draws a round asks for (samples.py).
FIRST_BATCH = 4  # draws of each pair to begin with
LEAST_EXPLORED, MOST_LAYERS = 2000, 64  # draws that a round may spend on states just found, and in how many batches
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
COMMIT = 6.0  # times the target: from this gap on, the learner keeps to one policy and pools its errors
REGRET = 0.15  # of the target: it changes that policy once the counts say that it loses so much
GROUPS = 24  # of states, each with one bound on its occupancy. More would pool better, and take longer to bound
OCCUPANCY_GROWTH = (1.3, 3.0)  # of the samples between two bounds on the occupancy: while those are loose, and after
FORESIGHT = 16  # far from the target, pooled stakes suit a run this many times longer

# The policy from a log or an environment (log_coverage.py, environments.py).
LEAST_RECORDS, WELL_TRIED = 3, 20  # an action with fewer than the first is not chosen beside one with the second
ERRORS_CHARGED = 0.4  # standard errors that each pair is charged
THIN_RECORDS = 2  # with so many records the charge is double, as its standard error is itself in doubt

# The search for vectors (learner_work.py).
LOOSE, TIGHT = 0.04, 0.005  # the share of the gap that an inexact search may add on each side: early, and near the end
NEWTON_STEPS = 16
SWEEPS = 30
DENSE_STATES, DENSE_WORK = 1000, 3e8  # the most states for bounds on advantages, and the most states times entries
