import json
import re
from dataclasses import replace

import pytest

from tests.lab.host import REPOSITORY
from tests.molecule.monitoring import prometheus, promtool_cases
from tests.molecule.scenario import Scenario, wait_until

lab = Scenario.of(__file__)

FOLDER = "/etc/prometheus/gpufleet"
NODES = ["new", "rocky", "volta"]
DCGM = ("datacenter-gpu-manager*", "libdcgm", "dcgmi", "nv-hostengine")
EXPORTER = "datacenter-gpu-manager-exporter"


@pytest.fixture(scope="module", autouse=True)
def prometheus_has_read_the_rules():
    lab["watcher"].check_output("systemctl restart prometheus")


def by_node(expression):
    return prometheus.by_node(lab["watcher"], expression)


def promtool(command, text):
    lab["watcher"].check_output("printf %%s %s >/tmp/promtool.json", text)
    return lab["watcher"].check_output(f"promtool {command} /tmp/promtool.json")


def targets():
    return lab["watcher"].file(f"{FOLDER}/targets.json").content_string


def fetch(name, port):
    url = f"http://{lab.hosts[name]['ansible_host']}:{port}/metrics"
    script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    return lab["watcher"].check_output("python3 -c %s %s", script, url)


def test_dcgm_suits_the_driver_and_the_gpu_and_is_held():
    new, volta = lab.packages("new", *DCGM), lab.packages("volta", *DCGM)

    assert (new.pop(EXPORTER), volta.pop(EXPORTER)) == ("4.9.0.4102-1", "4.8.3-1")
    assert (set(new.values()), set(volta.values())) == ({"1:4.7.1-2"}, {"1:4.6.0-1"})
    assert set(re.findall(r"cuda\d+", " ".join(new))) == {"cuda13"}
    assert set(re.findall(r"cuda\d+", " ".join(volta))) == {"cuda12", "cuda13"}
    assert lab["rocky"].check_output("rpm -q --queryformat=%{VERSION} libdcgm") == "4.7.0"
    assert lab.upgrades("volta") == []


@pytest.mark.parametrize("name", NODES)
def test_the_exporters_listen_on_the_private_address_and_the_host_engine_on_loopback(name):
    address = lab.hosts[name]["ansible_host"]
    sockets = re.findall(r"\S+:(?:9100|9400|5555)\b", lab[name].check_output("ss -tln"))
    assert sorted(sockets) == ["127.0.0.1:5555", f"{address}:9100", f"{address}:9400"]


def test_prometheus_scrapes_every_node_and_gets_the_same_units_from_both_exporters():
    wait_until(lambda: by_node('sum by (node) (up{job=~"gpufleet-.*"})') == dict.fromkeys(NODES, 2), 60)
    wait_until(lambda: by_node("gpufleet:gpu_memory_used:bytes") == dict.fromkeys(NODES, 2**32), 30)

    assert by_node("DCGM_FI_DEV_GPU_UTIL") == {"volta": 85}
    assert by_node("gpufleet:gpu_utilization:ratio") == dict.fromkeys(NODES, 0.85)


@pytest.mark.parametrize("is_renamed", [False, True], ids=["before-4.9", "from-4.9"])
def test_promtool_passes_the_rules(is_renamed):
    assert "SUCCESS" in promtool(
        "test rules", promtool_cases.rule_tests(f"{FOLDER}/rules.yml", is_renamed=is_renamed)
    )


def test_a_sick_gpu_raises_alerts_from_dcgm_and_from_the_health_check():
    lab["new"].check_output("lab-fault remap-failure 0")
    for alert in ("GpuRowRemapFailed", "GpuNodeUnhealthy"):
        wait_until(lambda alert=alert: by_node(f'ALERTS{{alertname="{alert}"}}') == {"new": 1}, 60)


def test_every_query_of_the_dashboard_parses_and_finds_data():
    assert "SUCCESS" in promtool("check rules", promtool_cases.dashboard_as_rules())
    empty = [
        each for each in promtool_cases.dashboard_queries() if not prometheus.query(lab["watcher"], each)
    ]
    lab["new"].check_output("lab-fault clear")
    # No audit is scraped, and no GPU has logged an Xid or had a job.
    assert [re.search(r"gpufleet[\w:]+", each)[0] for each in empty] == [
        "gpufleet_audit_stranded_gpus",
        "gpufleet:gpu_last_xid:code",
        *["gpufleet:job_gpu_utilization:ratio"] * 2,
    ]


def test_a_limit_gives_the_same_targets():
    before = targets()
    lab["watcher"].check_output(f"rm {FOLDER}/targets.json")
    lab.play("--limit=volta")
    assert targets() == before


def test_a_slice_or_a_dead_node_removes_no_target_and_the_whole_inventory_does(tmp_path):
    before = targets()
    part = {
        "gpu": {"hosts": {"volta": lab.hosts["volta"]}},
        "all": {"hosts": {"watcher": lab.hosts["watcher"]}},
    }
    dead = {**lab.hosts["volta"], "ansible_host": "192.0.2.59"}
    part["gpu"]["hosts"] = {"dead": dead, **part["gpu"]["hosts"]}  # first, where a task runs once
    (tmp_path / "inventory.json").write_text(json.dumps(part))
    smaller = replace(lab, inventory=tmp_path / "inventory.json")

    smaller.play(fails=True, awx_job_id=1)
    assert {each["labels"]["node"] for each in json.loads(targets())} == {*NODES, "dead"}

    lab.play("--limit=volta")
    assert targets() == before


def test_the_files_can_stay_on_the_control_node_or_go_nowhere(tmp_path):
    lab.play(
        "--limit=volta", monitoring_prometheus_host="localhost", monitoring_prometheus_dir=f"{tmp_path}/a b"
    )

    assert sorted(path.name for path in tmp_path.glob("a b/*")) == [
        ".targets.json.lock",
        "dashboard.json",
        "rules.yml",
        "targets.json",
    ]
    assert (tmp_path / "a b/targets.json").read_text() == targets()
    assert not lab.play("--limit=volta", "--check", monitoring_prometheus_host="").changed


def test_bad_input_changes_nothing():
    run = lab.play("--limit=new", fails=True, monitoring_address="0.0.0.0")
    assert "none of this node's IP addresses" in run.failures["new"]
    assert not run.changed


def test_the_audit_finds_a_stopped_exporter(tmp_path):
    lab["new"].check_output("systemctl stop nvidia-dcgm-exporter")
    audit = replace(lab, playbook=REPOSITORY / "playbooks/audit.yml")
    audit.play("--limit=new", audit_dir=str(tmp_path), audit_fail_on="never")

    findings = json.loads((tmp_path / "audit.json").read_text())["findings"]
    assert any("nvidia-dcgm-exporter" in each["message"] for each in findings)


def test_another_version_comes_only_when_it_may_replace_the_installed_one():
    run = lab.play("--limit=volta", monitoring_dcgm_version="4.7.1")
    assert "DCGM 4.6.0 is installed, and monitoring_dcgm_version is 4.7.1" in run.text
    assert not run.changed

    lab.play("--limit=volta,rocky", monitoring_dcgm_version="4.7.1", monitoring_replace=True)
    assert lab.packages("volta", "libdcgm") == {"libdcgm": "1:4.7.1-2"}
    assert "GPU_UTIL_RATIO" in fetch("volta", 9400)
    assert lab["rocky"].check_output("rpm -q --queryformat=%{VERSION} libdcgm") == "4.7.1"


def test_an_images_dcgm_3_is_refused_and_then_replaced_and_all_is_back_after_a_reboot():
    lab["new"].check_output(
        "systemctl stop nvidia-dcgm && apt-get -y --allow-change-held-packages purge %s libdcgm && "
        "apt-get -y install datacenter-gpu-manager && systemctl daemon-reload && systemctl start nvidia-dcgm",
        "^(datacenter-gpu-manager-.*|dcgmi|nv-hostengine)$",
    )
    assert "DCGM 3.3.9 is installed" in lab.play("--limit=new", fails=True).failures["new"]

    lab.play("--limit=new", monitoring_replace=True)
    assert lab.packages("new", "datacenter-gpu-manager") == {}
    lab.reboot("new")
    wait_until(lambda: lab["new"].socket("tcp://192.0.2.51:9400").is_listening, 30)
    assert "gpufleet_health_verdict" in fetch("new", 9100)
