"""How often a learned interval, loss or difference is false, on models made to mislead.

python benchmarks/coverage_study.py [SEEDS [WORD ...]]

Words choose the lines that contain them. Each rare outcome gets one run for each seed, at a large delta. Every fourth
goes on to its target, and the others stop at budgets at which the outcome may not have been seen. A run is "misled" if
its policy is not optimal, or its estimates rank two policies wrongly: that shows that the trap works, and is no fault.
"""

import sys
from pathlib import Path

import numpy as np
from measuring import report

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the traps and the exact oracle

from rare_outcomes import RARE_OUTCOMES, trial
from traps import TRAPS, failures

VARIANTS = {
    "average": {"delta": 0.05},
    "discount 0.95, skewed rewards": {"delta": 0.5, "discount": 0.95, "noisy": True},
}
DELTA, BUDGETS = 0.5, (150, 600, 2500, None)


def intervals(seeds, chosen):
    for variant, settings in VARIANTS.items():
        for name in TRAPS:
            if chosen(title := f"{name}, {variant}"):
                failed = failures(name, range(seeds), **settings)
                report(title, failed / seeds, most=settings["delta"], detail=f"{failed} of {seeds} runs")


def rare_outcomes(seeds, chosen):
    for name, trap in RARE_OUTCOMES.items():
        if chosen(name):
            runs = (trial(trap, delta=DELTA, seed=k, max_samples=BUDGETS[k % len(BUDGETS)]) for k in range(seeds))
            finite, failed, misled = np.sum([(bounded(result), *verdict) for result, *verdict in runs], axis=0)
            detail = f"{failed} of {seeds} runs; {finite} had finite bounds, {misled} were misled"
            report(name, failed / seeds, most=DELTA, detail=detail)


def bounded(result):
    """Whether a run claimed anything: infinite bounds cannot be false."""
    bounds = result.difference(1) if hasattr(result, "difference") else result
    return np.isfinite(bounds.upper[0] - bounds.lower[0])


if __name__ == "__main__":
    count, words = int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or [""]
    for study in (rare_outcomes, intervals):
        study(count, lambda title: any(word in title for word in words))
