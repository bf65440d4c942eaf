"""The samples that learners draw before they certify a policy, as the accuracy and H vary."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise, product
from typing import Literal

from anchormdp.analysis.measures import despite_shortfall
from anchormdp.core.limits import Limits
from anchormdp.experiments.panels import Panel, Row
from anchormdp.gallery import span_family
from anchormdp.learning.learn import learn_policy
from anchormdp.learning.methods.savia import Savia, SaviaPlus
from anchormdp.learning.methods.task import LearnMethod
from anchormdp.learning.options import RunOptions

_TOLS = (0.128, 0.064, 0.032, 0.016, 0.008, 0.004)
_SPANS = (2, 4, 8, 16, 32, 64)
_TOL, _SPAN = 0.05, 4  # while the other varies


def against(varied: Literal["epsilon", "span"], learners: Mapping[str, LearnMethod], seeds: int) -> Panel:
    """The samples to certify as the accuracy or the bias span varies, and the other is held."""
    tols, spans = (_TOLS, [_SPAN]) if varied == "epsilon" else ([_TOL], _SPANS)
    title, label = (f"H = {_SPAN}", "accuracy ε") if varied == "epsilon" else (f"ε = {_TOL}", "bias span H")
    rows = [
        {"method": method, "epsilon": tol, "span": span, "seed": seed} | _run(learners[method], tol, span, seed)
        for method, tol, span, seed in product(learners, tols, spans, range(seeds))
    ]
    return Panel(title=title, rows=rows, x=varied, y="samples", labels=(label, "samples to certify"), fitted=True)


def sampling(seeds: int) -> list[Panel]:
    """Recursive against naive sampling: the batches of one run of SAVIA, and the totals of SAVIA+."""
    model, rows = span_family(_SPAN), []
    for kind in ("recursive", "naive"):
        for seed in range(seeds):
            history = learn_policy(model, Savia(n=256, sampling=kind), Limits(tol=_TOL), RunOptions(seed=seed)).history
            rows += [
                {"method": kind, "seed": seed, "k": k, "batch": (now.samples - before.samples) // model.n_pairs}
                for k, (before, now) in enumerate(pairwise(history), 1)
            ]
    title, labels = f"H = {_SPAN}, ε = {_TOL}", ("step $k$ of SAVIA", "samples of each pair, $m_k$")
    totals = against("epsilon", {"recursive": SaviaPlus(), "naive": SaviaPlus(sampling="naive")}, seeds)
    return [Panel(title=title, rows=rows, x="k", y="batch", labels=labels), totals]


def _run(learner: LearnMethod, tol: float, span: int, seed: int) -> Row:
    found = despite_shortfall(lambda: learn_policy(span_family(span), learner, Limits(tol=tol), RunOptions(seed=seed)))
    if found.status == "interrupted":
        raise KeyboardInterrupt
    apart = {name: found.details[name] for name in ("learner_samples", "certifying_samples") if name in found.details}
    return {"samples": found.samples, **apart, "gap": found.gap, "converged": found.converged}
