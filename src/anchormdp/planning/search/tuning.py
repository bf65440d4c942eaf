"""The numbers that steer planning. None is part of a proof: any values give true bounds, sooner or later.

Each group names the cases of `benchmarks/race.py`, or the tests, to run when one of its numbers changes.
"""

# When `auto` leaves sweeps for policy iteration. Costs are in sweeps on the CPU.
# Race: "Garnet" and "perishable" should keep to sweeps; "queue", "RiverSwim" and "grid" under the average should not.
EXACT_COST, INEXACT_COST = 120, 450  # of policy iteration from a settled policy, by the kind of its factors
UNSETTLED = 2.5  # times as much, from a policy that is still changing
NARROW_MESH = 30_000  # states; on a wider mesh, steps with inexact factors grow in number and in cost
LEAST_SWEEPS, MOST_SWEEPS = 8, 2500
TRUSTED_SWEEPS, MOST_WASTED = 600, 25  # beyond either, sweeps are credited with the discount's rate alone
LEAST_IF_SCATTERED = 120  # sweeps on a graph that no order makes a mesh: it starts slowly, and is the worst to factor
CRAWLING_RATE = 0.97  # per sweep; above this, the first batch is evidence enough
ROWLESS_TRIAL = 200  # sweeps, over which those of a model without rows are judged
MOST_BUILT = 50_000_000  # transitions, up to which its rows are then built

# Batches of sweeps, and their momentum. Race: "grid" and "tandem" at 0.95, which diffuse; "forest", which cycles.
FIRST_BATCH, LONGEST_BATCH = 6, 500
BATCH_CUT = 0.1  # a batch ends once it has cut the span by this much, unless the policy has settled
SETTLED = 1.5  # a backup that widens the span by less than this has found little new
SLOW_RATE, MOST_MOMENTUM = 0.8, 0.75  # momentum is tried above this rate per sweep
SLOW_IF_SCATTERED = 0.93  # the same where moves are not near. Race: "2 successors", which momentum unsettles
MOMENTUM_TRIAL = 5  # sweeps, over which momentum must keep up with plain sweeps

# Renumbering a mesh. Race: the "shuffled" cases, against "Garnet", which no order helps.
LEAST_MESH_STATES = 1000
MESH, SCATTERED = 0.6, 0.3  # shares of moves that are near; by chance, 0.19 are
CHEAP_COPY = 100  # nonzeros per state, up to which a renumbered copy costs less than it saves
COPY_COST = 4  # for each nonzero per state: so many sweeps repay a renumbered copy
MOST_COPIED = 20_000_000  # nonzeros; beyond that, sweeps keep to their small memory
LINE_WIDTH = 16  # states abreast
HUB = 10  # times the mean number of moves in and out

# Evaluating a policy. Race: "grid" and "tandem" under the average, whose factors are inexact. Also `meshes.py`.
WIDE_MESH, LONG_MESH = 80_000, 200  # states, and moves across, from which multigrid beats incomplete factors alone
GROWTH = 1000.0  # damping keeps one step from growing the vector by more
LEAST_DAMPING = 1e-24  # below this, rounding in the gain swamps the solution
FORCING = 0.5  # an iterative solve leaves no residual above this share of their standard deviation at its start
FREE_SWINGS, LEAST_FORCING = 3, 1e-4  # after so many steps that change much and gain little, it falls towards this
FINEST_FORCING = 1e-8  # the share of the largest residual, once the policy is settled
CAUTION = 3e-4  # the same for a total, where it is also a penalty per step. Fuzz: "lake" and "pits"
FEW_CHANGES = 20  # each costs old factors about one more iteration

# Improving a policy in place, and leading it out of traps. Work is in passes over one nonzero.
# Race: "RiverSwim", "admission" and "queue", along which one better action leads to the next.
FAST_RATE, MOST_PASSES = 0.5, 60  # passes that shrink their step by this much beat a solve
STATE_WORK = 30  # of one step, per state, beside the solve itself
ORDERED_WORK, STEERING_WORK = 2, 12  # per nonzero: of a backup in place, and of a search for the way out
STUCK_STEPS = 3  # in which few actions change and the span does not halve
CENSORING_WORK = 40.0  # per nonzero: of the orders and the first passes of improvement by elimination
CENSORED_PASSES = 4  # of improvement by elimination, in one step. Fuzz: "corridor", "stopping"
MOST_CENSORING, MOST_CENSORED = 3e8, 30_000_000  # the work and the entries of one pass, which is one compiled call

# Searches of the graph, and problems that end. Race: the public models, such as "consensus4" and "zeroconf".
CHEAP_GRAPH = 40  # nonzeros per state, up to which a search of the whole graph costs less than a step
MULTICHAIN_PATIENCE = 8  # steps, before several recurrent classes are put down to the model and not to a poor policy
COMPONENT_PATIENCE, COMPONENT_REBASES = 100, 4
SETTLING_PATIENCE = 50  # steps in which the residuals do not shrink, nor the policy moves on
RAISING_BONUS, RAISING_PASSES = 1e-5, 100  # a share of the slack per step, and passes in place, to make a bound

# Runs of very many steps. Fuzz: "lake", "pits" and "rare". Tests: planning/test_long_runs.py.
STEP_PENALTIES = (1e-5, 1e-9)  # shares of the slack
FIRST_BONUS, BONUS_TRIES = 1e-7, 5  # a share of the slack, per step: enough for runs of millions of steps
PRICE_RISES = 3
LEVEL = 1e-11  # of a value: states that differ by less lie on one plateau
PLATEAU_BONUS = 1e-13  # the first, where plateaus are merged: at their rims, runs still last about 1 / LEVEL steps
REFINED_SHARE = 1e-6  # of the slack, which the bonus adds up to under refinement
REFINEMENTS, REFINED_POLICIES = 500, 300  # rounds for one policy, and policies
REFINING_WORK = 4e9  # products, in all eliminations: some seconds
