"""How often a claim from outcomes is false, on systems made to mislead. A large delta makes failures show.

python benchmarks/shared_coverage.py [SEEDS]
"""

import sys
from pathlib import Path

from measuring import report

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # the traps and the exact oracle

from shared_traps import TRAPS, failures

VARIANTS = {
    "history, average": {"delta": 0.5},
    "history, horizon 3": {"delta": 0.9, "horizon": 3},
    "sampler, discount 0.9": {"delta": 0.9, "discount": 0.9, "sampled": True},
}

if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 200
    for variant, settings in VARIANTS.items():
        for name in TRAPS:
            learned, compared = failures(name, range(seeds), **settings)
            detail = f"learn {learned} and compare {compared} of {seeds} runs"
            report(f"{name}, {variant}", max(learned, compared) / seeds, most=settings["delta"], detail=detail)
