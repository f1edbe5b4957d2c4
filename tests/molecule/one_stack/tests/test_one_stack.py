"""A cluster was built with versions that are no longer the newest, and then grows."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario

RECORD = "/var/lib/gpufleet/stack.json"
BUILT_WITH = {"driver": "580.95.05", "cuda": "12.9", "container_toolkit": "1.19.1"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """With a copy of the inventory, since the lock file goes beside it."""
    inventory = shutil.copy(Path(__file__).parents[1] / "inventory.yml", tmp_path_factory.mktemp("project"))
    lab = Scenario(Path(inventory), REPOSITORY / "site.yml")
    options = {
        "nvidia_driver_version": "580.95.05",
        "cuda_version": "12.9",
        "container_toolkit_version": "1.19.1",
    }
    lab.play("--limit=controller,old", **options)
    return lab


def test_a_new_node_alone_is_planned_by_the_controllers_record(lab):
    assert json.loads(lab["controller"].file(RECORD).content) == {"format": 1, "versions": BUILT_WITH}
    lab["controller"].check_output(f"sed -i s/580.95.05/580.126.20/ {RECORD}")

    run = lab.play("--limit=new", "--tags=plan")
    assert "(new): driver 580.126.20," in run.plan
    assert "differs in driver: 580.95.05 (old); 580.126.20 (the record on controller, new)" in run.text
    assert run.changed == set()


def test_without_a_record_it_gets_what_its_peers_have(lab):
    lab["controller"].check_output(f"rm {RECORD}")
    lab.play("--limit=new")

    assert lab.packages("new", "*nvidia*", "cuda*") == lab.packages("old", "*nvidia*", "cuda*")
    assert json.loads(lab["controller"].file(RECORD).content)["versions"] == BUILT_WITH


def test_the_lock_file_has_each_clusters_versions_and_unlike_nodes_agree(lab):
    run = lab.play("--tags=lock")

    lock = yaml.safe_load((lab.inventory.parent / "group_vars/gpu/gpufleet_lock.yml").read_text())
    unlike = {"driver": "580.196.07", "cuda": "12.9", "container_toolkit": "1.20.2"}
    assert lock == {"fleet_lock": {"format": 1, "clusters": {"default": BUILT_WITH, "unlike": unlike}}}
    assert "l4 (new,old): up to date" in run.plan
    assert lab.packages("l4", "*nvidia*") == {}


def test_the_lock_file_comes_before_the_record_and_a_variable_before_both(lab):
    lab["controller"].check_output(f"sed -i s/580.95.05/580.126.20/ {RECORD}")
    options = {"fleet_cluster": "default", "container_toolkit_version": "1.17.8"}
    run = lab.play("--limit=l4", "--tags=plan", **options)
    assert "nvidia-driver-cuda=580.95.05-1" in run.text
    assert "nvidia-container-toolkit=1.17.8-1" in run.text
    assert "Container toolkit 1.17.8 has known vulnerabilities" in run.text
