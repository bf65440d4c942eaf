"""Every benchmark that needs no GPU, one after another: python benchmarks"""

import subprocess
import sys
from pathlib import Path

for script in sorted(Path(__file__).parent.glob("*.py")):
    if script.stem not in ("__main__", "gpu", "logs", "measuring", "peers"):
        print(f"\n== {script.name}", flush=True)
        subprocess.run([sys.executable, script], check=True)
