"""One run of `site` has turned on all five optional roles. Each has a slow scenario that goes deeper."""

import json
from dataclasses import replace

import pytest

from tests.lab.host import REPOSITORY
from tests.molecule.kubernetes_agent import cluster
from tests.molecule.monitoring import prometheus
from tests.molecule.scenario import Scenario, wait_until

lab = replace(Scenario.of(__file__), playbook=REPOSITORY / "site.yml")

NODES = ["gpu-0", "serving"]
on_both = pytest.mark.parametrize("name", NODES)


def findings(playbook, folder):
    replace(lab, playbook=f"gpufleet.cluster.{playbook}").play(audit_dir=str(folder), audit_fail_on="never")
    report = json.loads((folder / "audit.json").read_text())
    return {(each["node"], each["check"]) for each in report["findings"]}


@on_both
@pytest.mark.exercises("rdma")
def test_the_adapter_has_its_stack_and_nccl_its_settings(name):
    assert set(lab.packages(name, "rdma-core", "ibverbs-providers")) == {"rdma-core", "ibverbs-providers"}
    assert lab[name].file("/sys/module/mlx5_ib").exists
    assert lab[name].file("/etc/nccl.conf").contains("^NCCL_DEBUG=WARN$")


@on_both
@pytest.mark.exercises("shared_storage")
def test_systemd_has_mounted_the_share_with_the_users_options(name):
    assert lab[name].check_output("findmnt --noheadings --output=SOURCE /models") == "192.0.2.70:/srv/models"
    assert lab[name].service("models.mount").is_enabled
    assert {"hard", "nconnect=8"} <= set(
        lab[name].check_output("cat /run/lab-mounted").split()[-1].split(",")
    )


@pytest.mark.exercises("kubernetes_agent")
def test_the_kubelet_has_joined_with_its_gpus_labels():
    with cluster.reached() as api:
        assert cluster.is_ready(api, "gpu-0")
        assert cluster.node(api, "gpu-0")["metadata"]["labels"]["gpufleet.cluster/gpu-model"] == "l4"
    assert lab.packages("serving", "kubelet") == {}


@pytest.mark.exercises("model_server")
def test_the_model_is_served_on_the_gpu_and_cached_on_the_share():
    ask = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/v1/models').read().decode())"
    answer = json.loads(lab["serving"].check_output("python3 -c %s", ask))

    assert answer["data"] == [{"id": "lab/small", "gpus": 1}]
    assert lab["serving"].file("/models/cache/huggingface/hub/models--lab--small").is_directory


@pytest.mark.exercises("monitoring")
def test_prometheus_gets_each_nodes_gpu_through_the_rules():
    def holds(expression, value):
        return prometheus.by_node(lab["control"], expression) == dict.fromkeys(NODES, value)

    lab["control"].check_output("systemctl restart prometheus")
    wait_until(lambda: holds('sum by (node) (up{job=~"gpufleet-.*"})', 2))
    wait_until(lambda: holds("gpufleet:gpu_utilization:ratio", 0.85))


def test_a_rerun_changes_nothing_and_the_audit_finds_nothing(tmp_path):
    assert lab.play().changed == set()
    assert findings("audit", tmp_path) == set()


def test_heal_starts_and_restores_what_these_roles_own(tmp_path):
    stopped = {
        "gpu-0": ["kubelet", "models.mount"],
        "serving": ["gpufleet-model-server", "nvidia-dcgm-exporter"],
    }
    for name, units in stopped.items():
        lab[name].check_output(f"systemctl stop {' '.join(units)} && sed -i /NCCL_DEBUG/d /etc/nccl.conf")

    assert findings("heal", tmp_path) == set()
    for name, units in stopped.items():
        assert [unit for unit in units if not lab[name].service(unit).is_running] == []
        assert lab[name].file("/etc/nccl.conf").contains("^NCCL_DEBUG=WARN$")
