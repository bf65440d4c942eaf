"""Other solvers, each as a function that loads a model and returns the call to time. All maximise `reward`."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

TOL = 1e-6


def amounts(mdp):
    return -mdp.reward if mdp.minimize else np.array(mdp.reward)


def anchormdp(mdp, discount):
    import anchormdp as am

    fresh = am.MDP.from_pairs(mdp.space.state, mdp.P, amounts(mdp))
    return lambda: am.solve(fresh, discount=discount, tol=TOL)


def quantecon(method):
    def load(mdp, discount):
        from quantecon.markov import DiscreteDP

        indices = mdp.space.state.astype(int), mdp.space.action.astype(int)
        program = DiscreteDP(amounts(mdp), csr_matrix(mdp.P, copy=True), discount, *indices)
        return lambda: program.solve(method, epsilon=TOL, max_iter=10**7)

    return load


def mdpsolver(parallel):
    def load(mdp, discount):
        from mdpsolver import model

        def grouped(items, pointers):
            return [items[start:stop] for start, stop in pairwise(pointers.tolist())]

        def by_state_and_action(entries):
            return grouped(grouped(entries.tolist(), mdp.P.indptr), mdp.space.state_ptr)

        solver = model()
        solver.mdp(
            discount=discount or 0.9,
            rewards=grouped(amounts(mdp).tolist(), mdp.space.state_ptr),
            tranMatProbs=by_state_and_action(mdp.P.data),
            tranMatColumns=by_state_and_action(mdp.P.indices),
        )
        return lambda: solver.solve(tolerance=TOL, criterion="discounted" if discount else "average", parallel=parallel)

    return load


def storm(mdp, discount):
    """Through a UMB file. Storm keeps its relative tolerance, and needs rewards that are not negative."""
    from tempfile import TemporaryDirectory

    import stormpy

    import anchormdp as am

    reward = amounts(mdp)
    with TemporaryDirectory() as folder:
        am.save(am.MDP.from_pairs(mdp.space.state, mdp.P, reward - min(reward.min(), 0)), f"{folder}/model.umb")
        options = stormpy.io.UmbImportOptions()
        options.build_state_valuations = False
        model = stormpy.build_model_from_umb(f"{folder}/model.umb", options=options)
    question = stormpy.parse_property("Rmax=? [LRA]" if discount is None else f"Rmax=? [Cdiscount={discount}]")
    return lambda: stormpy.model_checking(model, question)


SOLVERS = {
    "anchormdp": anchormdp,
    "QuantEcon MPI": quantecon("modified_policy_iteration"),
    "QuantEcon PI": quantecon("policy_iteration"),
    "mdpsolver": mdpsolver(parallel=True),
    "mdpsolver serial": mdpsolver(parallel=False),
    "Storm": storm,
}
