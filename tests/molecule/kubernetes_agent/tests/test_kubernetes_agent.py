"""Real kubelets join a real control plane, run pods, and are drained and upgraded."""

import json
import tomllib
from dataclasses import replace

import pytest
import trustme

from tests.lab.host import REPOSITORY
from tests.molecule.kubernetes_agent import cluster
from tests.molecule.kubernetes_agent.cluster import is_ready, node
from tests.molecule.scenario import Scenario, wait_until
from tests.servers.kubernetes import ADMIN_TOKEN

lab = Scenario.of(__file__)
role = replace(lab, playbook=lab.inventory.with_name("role.yml"))

PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
APPS = "/apis/apps/v1/namespaces/default"
CA_HASH = (cluster.FOLDER / "ca.hash").read_text
KUBELET = lab.hosts["gpu-0"]["lab_kubelet"]


@pytest.fixture(scope="module")
def api():
    with cluster.reached() as reached:
        yield reached


@pytest.fixture(scope="module")
def play(api, tmp_path_factory):
    """Runs one of the collection's playbooks, with a kubeconfig."""
    kubeconfig = tmp_path_factory.mktemp("kube") / "config"
    kubeconfig.write_text(json.dumps(api.kubeconfig({"token": ADMIN_TOKEN})))

    def run(name, *options, **variables):
        playbook = replace(lab, playbook=REPOSITORY / f"playbooks/{name}.yml")
        done = playbook.play(*options, kubernetes_agent_kubeconfig=str(kubeconfig), **variables)
        assert ADMIN_TOKEN not in done.output
        return done

    return run


def is_cordoned(api, name):
    return node(api, name)["spec"].get("unschedulable", False)


def running(api, app):
    pods = api.ask("GET", f"{PODS}?labelSelector=app%3D{app}").json()["items"]
    return [each["metadata"]["uid"] for each in pods if each["status"]["phase"] == "Running"]


def pod(**more):
    return {
        "hostNetwork": True,
        "terminationGracePeriodSeconds": 1,
        "nodeSelector": {"nvidia.com/gpu.present": "true", "kubernetes.io/hostname": "gpu-0"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "containers": [{"name": "main", "image": cluster.IMAGE, "imagePullPolicy": "Never"}],
        **more,
    }


def deploy(api, plural, app):
    template = {"metadata": {"labels": {"app": app}}, "spec": pod()}
    api.create(
        f"{APPS}/{plural}", app, spec={"selector": {"matchLabels": {"app": app}}, "template": template}
    )
    wait_until(lambda: running(api, app))


def pids(name):
    return lab[name].check_output("systemctl show --property=MainPID --value containerd kubelet")


@pytest.mark.parametrize(("name", "version"), [("gpu-0", "1.34.2-1.1"), ("gpu-1", "1.34.3-1.1")])
def test_one_run_of_site_makes_a_node_ready_with_its_labels_and_its_taint(api, name, version):
    seen = node(api, name)

    assert is_ready(api, name)
    assert (
        seen["metadata"]["labels"].items()
        >= {"gpufleet.cluster/gpu-model": "l4", "gpufleet.cluster/gpu-count": "1"}.items()
    )
    assert seen["spec"]["taints"] == [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    assert lab.packages(name, "kubelet") == {"kubelet": version}
    assert "kubelet" not in lab.upgrades(name)
    assert (
        lab[name].run("grep -rl 'secret01234[5]6789' /etc /var/lib/gpufleet /var/lib/kubelet /var/log").stdout
        == ""
    )


def test_containerd_has_the_nvidia_runtime_and_cdi_as_far_as_it_reads_it():
    cri = tomllib.loads(lab["gpu-1"].check_output("containerd config dump"))["plugins"][
        "io.containerd.grpc.v1.cri"
    ]

    assert (cri["enable_cdi"], cri["cni"]["bin_dir"]) == (True, "/opt/cni/bin")
    assert cri["containerd"]["runtimes"]["nvidia"]["options"]["SystemdCgroup"]
    for name, driver, cdi in (("gpu-0", "cgroupfs", "0.5.0"), ("gpu-1", "systemd", "0.7.0")):
        assert lab[name].file("/etc/kubernetes/gpufleet-kubelet.yaml").contains(f"cgroupDriver: {driver}")
        assert json.loads(lab[name].file("/run/cdi/nvidia.yaml").content_string)["cdiVersion"] == cdi


def test_a_pod_runs_with_the_nvidia_runtime(api):
    lab["gpu-0"].check_output(
        "ctr -n k8s.io images import --snapshotter=native /srv/shared/kubernetes/image.tar"
    )
    api.create(PODS, "training", {"app": "training"}, spec=pod(runtimeClassName="nvidia"))
    wait_until(lambda: running(api, "training"))


def test_a_node_with_pods_needs_no_token_takes_a_label_and_is_not_restarted(api):
    before = pids("gpu-0")
    dns = {"clusterIP": "198.51.100.53", "ports": [{"port": 53}]}
    api.create("/api/v1/namespaces/kube-system/services", "kube-dns", spec=dns)
    run = role.play(
        "--diff",
        "-vvvv",
        lab_hosts="gpu-0",
        **{f"kubernetes_agent_{name}": None for name in ("server", "token", "ca_hash")},
        kubernetes_agent_labels={"team": "vision"},
        kubernetes_agent_taints=["team=vision:NoSchedule"],
        kubernetes_agent_version="1.34.3",
    )

    assert "New settings for the kubelet are pending" in run.text
    assert "Kubelet 1.34.2 stays in place of 1.34.3, because Kubernetes can start pods on it" in run.text
    assert "kubectl taint --overwrite node gpu-0 team=vision:NoSchedule" in run.text
    assert "The cluster's DNS is at 198.51.100.53" in run.text
    assert "secret-of-the-registry" not in run.output
    assert node(api, "gpu-0")["metadata"]["labels"]["team"] == "vision"
    assert pids("gpu-0") == before


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"token": None}, "has not joined a cluster, and needs kubernetes_agent_token"),
        ({"token": "abcdef.0000000000000000"}, "refuses kubernetes_agent_token: it is wrong or has expired"),
        ({"ca_hash": "sha256:" + "0" * 64}, "does not have the hash in kubernetes_agent_ca_hash"),
        ({"ca_hash": None, "ca_certificate": trustme.CA().cert_pem.bytes().decode()}, "is not trusted"),
        ({"server": "192.0.2.70:1"}, "cannot be reached: Connection refused"),
    ],
    ids=["no token", "wrong token", "wrong hash", "wrong CA", "no server"],
)
def test_bad_input_gives_its_cause_and_changes_nothing(given, cause):
    variables = {f"kubernetes_agent_{name}": each for name, each in {"ca_hash": CA_HASH(), **given}.items()}
    run = role.play(lab_hosts="cpu-0", fails=True, **variables)

    assert cause in run.failures["cpu-0"]
    assert not run.changed
    assert not lab["cpu-0"].file("/etc/kubernetes").exists


def test_a_node_of_dnf_without_a_gpu_joins_and_the_token_reaches_no_log(api):
    given = {"lab_hosts": "cpu-0", "kubernetes_agent_ca_hash": CA_HASH()}
    text = '--provider-id=lab://$HOME/%H "a\\b'
    preview = role.play("--check", "--diff", "-vvvv", **given)
    assert not lab["cpu-0"].file("/etc/kubernetes").exists
    run = role.play("--diff", "-vvvv", kubernetes_agent_arguments=[text], **given)

    assert "secret0123456789" not in preview.output + run.output + lab["cpu-0"].check_output("journalctl")
    assert is_ready(api, "cpu-0")
    assert node(api, "cpu-0")["spec"] == {"providerID": text.partition("=")[2]}
    assert lab["cpu-0"].file("/etc/dnf/plugins/versionlock.list").contains("kubelet.*1.34.3")
    assert not role.play("--check", kubernetes_agent_arguments=[text], **given).changed


def test_a_drain_waits_for_work_and_for_a_budget_and_leaves_daemons(api, play):
    deploy(api, "daemonsets", "daemon")
    deploy(api, "replicasets", "web")
    api.create(BUDGETS, "web", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}})
    daemon = running(api, "daemon")

    failure = play("drain", "-vvvv", fleet_nodes="gpu-0", drain_timeout=3, fails=True).failures["gpu-0"]
    assert "default/training is work that an eviction would lose" in failure
    assert "may not be evicted: The disruption budget web" in failure
    assert is_cordoned(api, "gpu-0")
    assert running(api, "training")
    assert running(api, "web")

    api.ask("DELETE", f"{PODS}/training")
    api.ask("DELETE", f"{BUDGETS}/web")
    play("drain", fleet_nodes="gpu-0", drain_timeout=60)
    assert (running(api, "web"), running(api, "daemon")) == ([], daemon)


def test_settings_that_the_kubelet_refuses_are_taken_back(api):
    before = lab["gpu-0"].file("/etc/kubernetes/gpufleet-kubelet.yaml").content_string
    config = {**KUBELET, "imageGCHighThresholdPercent": 400}
    run = role.play(lab_hosts="gpu-0", kubernetes_agent_config=config, fails=True)

    assert "imageGCHighThresholdPercent" in run.text.rpartition("fatal:")[2]
    assert "The kubelet has its earlier settings again" in run.text
    assert lab["gpu-0"].file("/etc/kubernetes/gpufleet-kubelet.yaml").content_string == before


def test_a_drained_node_takes_another_kubelet_and_is_resumed(api, play):
    role.play(lab_hosts="gpu-0", kubernetes_agent_version="1.34.3")
    assert lab.packages("gpu-0", "kubelet") == {"kubelet": "1.34.3-1.1"}
    assert "kubelet" not in lab.upgrades("gpu-0")

    assert play("resume", fleet_nodes="kubernetes_node").changed == {"gpu-0"}
    wait_until(lambda: running(api, "web"))


def test_upgrade_puts_off_a_node_that_a_budget_holds(api, play):
    api.create(BUDGETS, "web", spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}})
    web = running(api, "web")
    run = play(
        "upgrade", "--limit=gpu-0", nvidia_driver_version="580.126.20", upgrade_drain_timeout=3, fails=True
    )

    assert "gpu-0 put off" in run.text
    assert "disruption budget web" in run.text
    assert not is_cordoned(api, "gpu-0")
    assert running(api, "web") == web
    api.ask("DELETE", f"{BUDGETS}/web")


def test_upgrade_reboots_a_node_that_an_admin_cordoned_and_leaves_the_cordon(api, play):
    cordoned = {**node(api, "gpu-0"), "spec": {**node(api, "gpu-0")["spec"], "unschedulable": True}}
    del cordoned["metadata"]["resourceVersion"]
    assert api.ask("PUT", "/api/v1/nodes/gpu-0", cordoned).ok
    boots = lab.boots("gpu-0")
    run = play("upgrade", "--limit=gpu-0", nvidia_driver_version="580.126.20", upgrade_drain_timeout=60)

    assert "gpu-0 upgraded" in run.text, run.output
    assert lab.boots("gpu-0") == boots + 1
    assert "580.126.20" in lab["gpu-0"].file("/sys/module/nvidia/version").content_string
    assert running(api, "web") == []
    assert not play("resume", fleet_nodes="gpu-0").changed
    assert is_cordoned(api, "gpu-0")


def test_heal_cordons_a_node_that_lost_a_gpu_reboots_it_and_gives_it_back(api, play, tmp_path):
    boots = lab.boots("gpu-1")
    lab["gpu-1"].check_output("lab-fault xid 0 79")
    run = play("heal", "--diff", "--limit=gpu-1", audit_dir=str(tmp_path))

    assert "cordon gpu-1: gpufleet:heal:" in run.text, run.output
    assert lab.boots("gpu-1") == boots + 1
    assert not is_cordoned(api, "gpu-1")


def test_audit_finds_a_kubelet_that_was_stopped(play, tmp_path):
    lab["gpu-1"].check_output("systemctl stop kubelet")
    play("audit", "--limit=gpu-1", audit_dir=str(tmp_path), audit_fail_on="warning", fails=True)

    findings = json.loads((tmp_path / "audit.json").read_text())["findings"]
    assert ("gpu-1", "service", "kubelet") in [
        (each["node"], each["check"], each["subject"]) for each in findings
    ]
