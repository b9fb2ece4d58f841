"""A real Ray cluster on loopback, one of whose workers is killed."""

import importlib.util
import os
import signal
import socket
import subprocess
import sys
import tempfile

import pytest

import qbandit_gym

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not importlib.util.find_spec("ray"), reason="needs Ray on Linux"
)

# Even with its dashboard and usage statistics off, Ray starts an API server that asks the cloud
# metadata addresses where it runs, so that server is not started. Nor are TPUs looked for.
HEAD = """
import sys, unittest.mock
import ray
from ray._private import node, services

assert services.get_node_ip_address() == "127.0.0.1"
with unittest.mock.patch.object(node.Node, "start_api_server"):
    cluster = ray.init(
        "local", _node_ip_address="127.0.0.1", include_dashboard=False, num_cpus=2, num_gpus=0,
        resources={"TPU": 0}, object_store_memory=80 * 2**20, log_to_driver=False,
    )
print(cluster.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""
STUDY = """
env = "PauliPure"
horizons = [30, 40]
runs = 24
agents = ["ucb", {name = "faraway:Dice", pause = 0.05}]
"""
EDIT_AND_RELOAD = """
import importlib, pathlib, sys, warnings
import ray, qbandit_gym
ray.init(sys.argv[1], log_to_driver=False)  # so the workers outlive each sweep
warnings.filterwarnings("error", ".*plays in this one")
sys.path.insert(0, "laptop")
source = (
    "class Fixed:\\n    def __init__(self, problem): pass\\n    def reset(self, seed): pass\\n"
    "    def update(self, *args): pass\\n    def act(self): return "
)
study = {"env": "PauliPure", "state": [1, 0], "horizon": [9, 10], "agents": ["edited:Fixed"]}
for arm in "0", "1 + 1":
    pathlib.Path("laptop/edited.py").write_text(source + arm)
    importlib.invalidate_caches()
    importlib.reload(importlib.import_module("edited"))
    qbandit_gym.sweep(study, "reloaded", ray="auto")
    print(qbandit_gym.load("reloaded").regret.max())
"""


@pytest.fixture
def cluster(desk):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # a socket's path must be short
        environment = {key: value for key, value in os.environ.items() if "RAY_" not in key} | {
            # On any system, this keeps Ray from finding its address by a route to 8.8.8.8.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": home,
            "HOME": home,
            "no_proxy": "127.0.0.1,localhost",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", HEAD]
        with subprocess.Popen(command, cwd=home, env=environment, **pipes) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address, environment


def test_ray_gives_the_same_numbers_without_a_shared_disk_or_one_of_its_workers(desk, cluster):
    address, environment = cluster
    # The agent lies where no worker looks for modules, so it has to be sent.
    module = desk.write("laptop/faraway.py", (desk.path / "dice.py").read_text())
    study = desk.write("laptop/study.toml", STUDY)
    qbandit_gym.sweep(study, "whole", workers=1)
    desk.write("slow", "")

    process = desk.start("sweep", str(study), "--out", "out", "--ray", address, env=environment)
    victim = desk.wait_for(desk.players, process)[0]
    os.kill(victim, signal.SIGKILL)
    _, errors = process.communicate(timeout=300)

    assert process.returncode == 0, errors
    desk.assert_same("out", "whole")
    sources = {(desk.path / f"pid-{pid}").read_text() for pid in desk.players() if pid != victim}
    assert sources and str(module) not in sources

    command = [sys.executable, "-c", EDIT_AND_RELOAD, address]
    printed = subprocess.check_output(command, env=environment, text=True, timeout=300)
    assert printed.split() == ["10.0", "0.0"]


@pytest.mark.parametrize("source", ["variable", "file"])
def test_auto_does_not_wait_for_a_cluster_that_has_gone(desk, command, monkeypatch, source):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("RAY_ADDRESS", address if source == "variable" else "")
        monkeypatch.setenv("RAY_TMPDIR", str(desk.path))
        desk.write("ray/ray_current_cluster", address)
        # Ray would otherwise prefer any cluster that runs on this machine.
        monkeypatch.setattr("ray._private.services.find_gcs_addresses", set)
        monkeypatch.setattr("ray.init", None)
        status, _, errors = command("sweep", "standard", "--out", "out", "--ray", "auto")
    assert status == 2 and f"Cannot reach a Ray cluster at '{address}', from RAY_ADDRESS" in errors
