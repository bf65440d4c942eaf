"""Every benchmark that needs no GPU, one after another: python benchmarks"""

import subprocess
import sys
from pathlib import Path

failed = []
for script in sorted(Path(__file__).parent.glob("*.py")):
    if script.stem not in ("__main__", "gpu", "logs", "measuring", "peers"):
        print(f"\n== {script.name}", flush=True)
        if subprocess.run([sys.executable, script]).returncode:
            failed.append(script.name)
if failed:
    sys.exit(f"These failed, or missed a target: {', '.join(failed)}")
