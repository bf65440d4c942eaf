import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from anchormdp.cli import main

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds the machine-replacement table as machine.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copy(EXAMPLES / "machine_replacement.csv", "machine.csv")
    Path("coin.py").write_text(COIN)

    def command(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return Ran(ended.value.code, *capfd.readouterr())

    return command


# Always betting earns 0.8 a step, and never betting 0.3.
COIN = """\
import os
import anchormdp as am

print("loading")
CHANCE = {"pass": 0.3, "bet": 0.8}

def step(state, action, rng):
    return "won" if rng.random() < CHANCE[action] else "lost"

def timid(state):
    return "pass"

def bold(state):
    return "bet"

simulator = am.Simulator(step, states=["lost", "won"], actions=list(CHANCE), reward=lambda s, a: s == "won")
os.write(1, b"from compiled code")

if __name__ == "__main__":
    raise SystemExit("not for the command line")
"""
