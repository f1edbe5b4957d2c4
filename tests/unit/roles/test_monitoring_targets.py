import fcntl
import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import targets
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.inventory import Inventory
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.monitoring.targets import (
    FOLDER,
    HOST,
    of,
)

from tests.molecule.monitoring import promtool_cases

REPOSITORY = Path(__file__).resolve().parents[3]


def scraping(hosts, in_run=None, **common):
    groups = {
        "gpu": [name for name in hosts if name != "head"],
        "slurm_controller": list({"head"} & set(hosts)),
    }
    settings = {HOST: "watcher", FOLDER: "/p", **common}
    return of(Inventory(hosts, groups), list(groups), in_run or list(hosts), settings)


def endpoints(server):
    return [each["targets"][0] for each in server.targets]


def target(node, address):
    return {"targets": [f"{address}:9100"], "labels": {"node": node}}


def test_by_default_every_group_that_site_serves_has_targets():
    defaults = yaml.safe_load((REPOSITORY / "roles/monitoring/defaults/main.yml").read_text())
    plays = yaml.safe_load((REPOSITORY / "playbooks/site.yml").read_text())
    served = set(plays[1]["hosts"].split(":")) - {"!fleet_offline"}
    assert set(defaults["monitoring_groups"]) == served


def test_targets_are_at_the_private_address_and_the_same_under_a_limit():
    hosts = {
        "a": {"ansible_host": "203.0.113.1", "fleet_private_ip": "10.0.0.1", "fleet_cluster": "c"},
        "b": {"fleet_private_ip": "10.0.0.2", "monitoring_address": "fd00::2"},
        "head": {},
    }
    [server] = scraping(hosts).servers

    assert endpoints(server) == [
        "10.0.0.1:9100",
        "10.0.0.1:9400",
        "[fd00::2]:9100",
        "[fd00::2]:9400",
        "head:9100",
    ]
    assert server.targets[1]["labels"] == {"cluster": "c", "node": "a", "job": "gpufleet-dcgm"}
    assert scraping(hosts, ["b"]).servers == [server]


def test_a_stopped_machine_stays_and_one_that_is_gone_or_has_no_address_does_not():
    hosts = {status: {"fleet_status": status, "fleet_private_ip": status} for status in ("stopped", "gone")}
    [server] = scraping({**hosts, "new": {"fleet_status": "unknown", "fleet_private_ip": None}}).servers
    assert endpoints(server) == ["stopped:9100", "stopped:9400"]


@pytest.mark.parametrize(("switch", "nodes"), [(True, {"a"}), ("false", {"b"})])
def test_the_inventorys_switch_chooses_the_hosts(switch, nodes):
    [server] = scraping({"a": {"monitoring_enabled": switch}, "b": {}}).servers
    assert {each["labels"]["node"] for each in server.targets} == nodes


def test_each_prometheus_gets_its_own_hosts_and_is_contacted_only_for_them():
    hosts = {"a": {HOST: "one"}, "b": {HOST: "two"}, "c": {}}

    assert [each.host for each in scraping(hosts, **{HOST: None}).servers] == ["one", "two"]
    assert [endpoints(each) for each in scraping(hosts, ["b"]).servers] == [["b:9100", "b:9400"]]


def test_a_slice_of_a_slurm_cluster_is_recognised():
    member = {"fleet_controllers": [{"name": "head"}]}
    assert scraping({"a": member}).is_slice
    assert not scraping({"a": member, "head": {**member, "fleet_roster": [{"name": "a"}]}}).is_slice


def test_each_hosts_variables_are_merged_about_once():
    looks = Counter()

    class Hosts(dict):
        def __getitem__(self, name):
            looks[name] += 1
            return {}

    scraping(Hosts.fromkeys(f"n{index}" for index in range(500)))
    assert looks.total() <= 501


@pytest.mark.parametrize("variables", [{HOST: "a,b"}, {FOLDER: "relative"}, {"monitoring_address": "a b"}])
def test_bad_settings_name_their_variable(variables):
    with pytest.raises(Refusal, match=next(iter(variables))):
        scraping({"a": variables})


def test_a_slice_changes_only_its_own_hosts_and_the_addresses_that_they_took_over(tmp_path):
    path = tmp_path / "targets.json"
    targets.update(path, [target(name, name) for name in "abcd"], None, writes=True)
    targets.update(path, [target("a", "d")], ["a", "b"], writes=True)
    assert json.loads(path.read_text()) == [target("a", "d"), target("c", "c")]


def test_slices_that_write_at_once_lose_nothing(tmp_path):
    path, names = tmp_path / "targets.json", [f"n{index}" for index in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: targets.update(path, [target(name, name)], [name], writes=True), names))

    assert len(json.loads(path.read_text())) == len(names)
    assert {each.name for each in tmp_path.iterdir()} == {"targets.json", ".targets.json.lock"}


def test_a_reader_of_the_folder_cannot_hold_up_the_writing(tmp_path):
    reader = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(reader, fcntl.LOCK_EX)
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(targets.update, tmp_path / "targets.json", [], None, writes=True).result(timeout=20)
        finally:
            os.close(reader)
    assert (tmp_path / ".targets.json.lock").stat().st_mode & 0o777 == 0o600


def test_a_damaged_file_stops_a_slice_and_is_replaced_from_the_whole(tmp_path):
    path = tmp_path / "targets.json"
    path.write_text("[1]")
    with pytest.raises(NodeError, match="damaged"):
        targets.update(path, [], [], writes=True)
    assert targets.update(path, [], None, writes=False)[0] == path.read_text() == "[1]"


def test_every_alert_has_a_case_for_promtool():
    groups = yaml.safe_load((promtool_cases.FILES / "rules.yml").read_text())["groups"]
    assert {
        rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule
    } == promtool_cases.ALERTS
