"""A real Dask scheduler and worker processes, started here on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from distributed import LocalCluster
from sampling_aids import Rounds, Traveller, essence, stock_room, stock_with_cost

import anchormdp as am
from anchormdp.learning.sampling import cluster, worker_cache

COSTS = {"cost_range": (0, 5)}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=4,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as started:
        yield started.scheduler_address


@pytest.fixture
def client(address):
    with cluster.join(address) as joined:
        joined.wait_for_workers(2, timeout=120)
        yield joined


@pytest.fixture(scope="module")
def undisturbed():
    return essence(am.learn(stock_room(stock_with_cost, **COSTS), method=Rounds()))


@pytest.mark.parametrize("as_executor", [False, True])
def test_the_result_is_the_same_and_each_worker_gets_the_simulator_once(client, as_executor, undisturbed, tmp_path):
    executor = client.get_executor() if as_executor else client
    assert (
        essence(am.learn(stock_room(Traveller(tmp_path), **COSTS), method=Rounds(), executor=executor)) == undisturbed
    )
    assert sorted(map(int, (tmp_path / "arrivals").read_text().split())) == sorted(client.run(os.getpid).values())
    assert not any(client.run(lambda: len(worker_cache._cache)).values())


def test_the_command_line_joins_a_scheduler(address, tmp_path):
    script = tmp_path / "coin.py"
    script.write_text(
        "import anchormdp as am\n"
        "simulator = am.Simulator(lambda s, a, rng: rng.binomial(1, 0.3 + 0.4 * a), states=2, actions=2, reward=[0, 1])"
    )
    command = [sys.executable, "-m", "anchormdp", "learn", script, "--tol", "0.2", "--json"]
    here, there = (json.loads(subprocess.check_output(command + more)) for more in ([], ["--scheduler", address]))
    assert there["converged"]
    assert [there[key] for key in ("lower", "upper", "samples")] == [here[key] for key in ("lower", "upper", "samples")]


def test_a_worker_killed_from_outside_changes_nothing(client, undisturbed):
    victims = [min(client.run(os.getpid).values())]

    def kill(progress):
        if victims and progress.record.samples > 10_000:
            os.kill(victims.pop(), signal.SIGKILL)

    found = am.learn(stock_room(stock_with_cost, **COSTS), method=Rounds(), executor=client, progress=kill)
    assert not victims
    assert essence(found) == undisturbed


def test_a_worker_killed_in_the_middle_of_a_task_changes_nothing(client, undisturbed, tmp_path):
    found = am.learn(stock_room(Traveller(tmp_path, die_after=5000), **COSTS), method=Rounds(), executor=client)
    assert (tmp_path / "died").exists()
    assert essence(found) == undisturbed


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # a port that is ours, and where nothing listens
        held.bind(("127.0.0.1", 0))
        with (
            pytest.raises(am.ModelError, match="no Dask scheduler"),
            cluster.join(f"127.0.0.1:{held.getsockname()[1]}"),
        ):
            pass
