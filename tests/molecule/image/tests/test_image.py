"""A builder without a GPU is baked. Then its disk boots in a machine with eight."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.lab.guest.hardware import PROFILE_FILE
from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario

site = Scenario(Path(__file__).parents[1] / "inventory.yml", REPOSITORY / "site.yml")
image = replace(site, playbook="gpufleet.cluster.image")


def test_an_unknown_model_is_refused():
    run = image.play(image_gpu_model="h1000", fails=True)
    assert "'h1000' is no known GPU model" in run.failures["builder"]
    assert run.changed == set()


@pytest.mark.exercises("image")
def test_the_image_has_the_stack_and_no_key():
    image.play(image_gpu_model="h100")

    assert {"nvidia-fabricmanager", "cuda-toolkit-13-0", "slurmd"} <= set(site.packages("builder", "*"))
    assert site["builder"].check_output("find /etc /var/lib -name munge.key -o -name mok.key") == ""
    assert image.play(image_gpu_model="h100").changed == set()


def test_site_on_it_installs_nothing_and_needs_no_reboot():
    node = site["builder"]
    node.check_output(f"echo h100 > {PROFILE_FILE}")
    site.reboot("builder")
    assert node.check_output("nvidia-smi -q -x").count("<state>Completed<") == 8
    assert node.file("/run/cdi/nvidia.yaml").exists
    installed = site.packages("builder", "*")

    plan = site.play("--tags=plan", "--limit=builder", slurm_enabled=False)
    assert ("Install on" in plan.text, "reboot" in plan.plan) == (False, False)
    site.play()
    # The controller's daemon is no part of a GPU node's image.
    assert set(site.packages("builder", "*")) - set(installed) == {"slurmctld"}
    assert site.boots("builder") == 2
    assert site.as_user("builder", "srun --gres=gpu:2 nvidia-smi -L").stdout.count("H100") == 2


def test_a_working_node_is_not_baked():
    run = image.play(image_gpu_model="h100", fails=True)
    assert "baking would delete its keys" in run.failures["builder"]
    assert site["builder"].file("/etc/munge/munge.key").exists
