"""How often the learner's interval is ever false, on models made to mislead it.

python benchmarks/coverage_study.py [SEEDS]
"""

import sys
from pathlib import Path

from measuring import report

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the traps and the exact oracle

from traps import TRAPS, failures

VARIANTS = {
    "average": {"delta": 0.05},
    "discount 0.95, skewed rewards": {"delta": 0.5, "discount": 0.95, "noisy": True},
}

if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 200
    for variant, settings in VARIANTS.items():
        for name in TRAPS:
            failed = failures(name, range(seeds), **settings)
            report(f"{name}, {variant}", failed / seeds, most=settings["delta"], detail=f"{failed} of {seeds} runs")
