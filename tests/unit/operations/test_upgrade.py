import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.findings import finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations import upgrade
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import (
    LISTINGS,
    boot,
    driver,
    kernel,
    slurm_state,
    unit,
    workload,
)
from tests.unit.operations.installed import NEW, OLD, STACK, health, note, on_a_converged_node, packages

BOOT_ID = "/proc/sys/kernel/random/boot_id"
ECC = finding(
    "ecc", "critical", "GPU 0 has errors.", "reset_gpu", gpu="0000:00:00.0", subject="uncorrectable"
)


def preview(branch=None, cuda=None, nccl=False, toolkit=None, allows_downgrade=False, **node):
    node["variables"] = {
        "nvidia_driver_branch": branch,
        "nvidia_driver_reboot": node.pop("may_reboot", True),
        "cuda_version": cuda,
        "cuda_nccl": nccl,
        "container_toolkit_version": toolkit,
    }
    given = {"allows_downgrade": allows_downgrade, "tentative": False, "is_head": node.pop("is_head", False)}
    given["own_boot"] = "mine"
    given["drainable"] = {"slurm": node.pop("drains", True), "kubernetes": False}
    node["also_observed"] = {"health": health(*node.pop("findings", ())), **node.get("also_observed", {})}
    return on_a_converged_node(upgrade.preview, given, **node)


def test_a_node_that_has_what_is_requested_is_not_due():
    plan = preview(branch=580)
    assert (plan.is_due, plan.actions, plan.target) == (False, [], STACK)


def test_a_busy_node_is_planned_for_as_if_it_were_empty():
    busy = workload(gpu_processes=["python"], schedulers=["slurm"])
    plan = preview(branch=620, workload=busy, slurm_state=slurm_state("MIXED"))
    assert (plan.is_due, plan.target, plan.precedence) == (True, {**STACK, "driver": NEW}, 2)
    assert plan.actions[:2] == [f"driver: {OLD} to {NEW}", "remove: nvidia-fabricmanager"]
    assert f"libnvidia-fmdrv1={NEW}-1" in plan.actions[2]
    assert not any("rolled back" in action for action in plan.actions)


def test_the_lock_file_is_the_target_unless_a_variable_is():
    lock = {"driver": NEW, "cuda": "13.2", "container_toolkit": "1.20.2"}
    assert preview(lock=lock).target == {**STACK, **lock}
    assert preview(lock=lock, branch=595, cuda="13.0", toolkit="1.19.1").target == {
        **STACK,
        "driver": "595.58.03",
    }


def test_nccl_follows_a_new_major_version_of_cuda_in_spite_of_the_lock():
    builds = ["2.27.5-1+cuda12.9", "2.28.9-1+cuda13.0"]
    listing = {**LISTINGS["debian12"], "libnccl2": builds, "libnccl-dev": builds}
    have = {**packages(), "cuda-toolkit-12-9": "12.9.1-1", "libnccl2": builds[0], "libnccl-dev": builds[0]}
    del have["cuda-toolkit-13-0"]
    plan = preview(
        cuda="13.0", nccl=True, lock={"cuda": "12.9", "nccl": "2.27.5"}, packages=have, listing=listing
    )
    assert plan.target["nccl"] == "2.28.9"


def test_a_downgrade_needs_consent():
    with pytest.raises(Refusal, match=f"from {OLD} down to 580.65.06.*upgrade_allow_downgrade"):
        preview(lock={"driver": "580.65.06"})
    with pytest.raises(Refusal, match="upgrade_allow_downgrade"):
        preview(cuda="12.9")
    assert preview(cuda="12.9", allows_downgrade=True).is_due


def test_it_says_when_the_repository_has_no_way_back():
    listing = {
        name: [each for each in versions if OLD not in each]
        for name, versions in LISTINGS["debian12"].items()
    }
    assert "could not be rolled back" in preview(branch=620, listing=listing).actions[-1]


def test_a_fabric_manager_of_another_driver_makes_a_node_due():
    mismatch = finding("fabric_manager", "critical", "Another version.", "investigate")
    plan = preview(packages={**packages(), "nvidia-fabricmanager": "595.58.03-1"}, findings=[mismatch, ECC])
    assert (plan.is_due, plan.actions[0]) == (True, f"install: nvidia-fabricmanager={OLD}-1")


def test_patches_leave_slurm_and_the_stack_alone():
    available = {
        "openssl": "3.1",
        "slurmd": "25.05",
        "libslurm38": "25.05",
        "nvidia-modprobe": "620",
        "libnccl2": "3",
    }
    assert preview(also_observed={"patches": available}).actions == ["patch, and reboot: openssl=3.1"]
    assert not preview(also_observed={"patches": {"slurmd": "25.05"}}).is_due


def test_what_a_run_has_left_is_due_and_goes_first():
    plan = preview(maintenance=note("changing"))
    assert (plan.is_due, plan.precedence) == (True, 0)


@pytest.mark.parametrize(
    ("node", "why"),
    [
        ({"maintenance": note("changing", "heal")}, "heal has not finished"),
        ({"packages": {}}, "Run site"),
        ({"drains": False, "workload": workload(schedulers=["slurm"])}, "cannot drain it"),
        ({"findings": [{**ECC, "action": "replace"}]}, "broken already"),
    ],
)
def test_some_nodes_are_passed_over(node, why):
    plan = preview(branch=620, **node)
    assert (plan.is_due, why in plan.passed_over) == (False, True)


def test_a_node_that_could_not_be_upgraded_is_not_missed_where_it_has_its_target():
    for node in ({"findings": [{**ECC, "action": "replace"}]}, {"maintenance": note("changing", "heal")}):
        plan = preview(**node)
        assert (plan.is_due, plan.passed_over) == (False, None)


@pytest.mark.parametrize("work", [{"branch": 620}, {"also_observed": {"patches": {"openssl": "3.1"}}}])
@pytest.mark.parametrize(
    ("node", "why"),
    [
        ({"may_reboot": False}, "nvidia_driver_reboot is false"),
        ({"texts": {BOOT_ID: "mine\n"}}, "runs this playbook"),
    ],
)
def test_a_node_that_may_not_be_rebooted_is_passed_over_only_for_what_needs_a_reboot(work, node, why):
    plan = preview(**work, **node)
    assert (plan.is_due, why in plan.passed_over) == (False, True)
    plan = preview(toolkit="1.20.2", **node)
    assert (plan.is_due, plan.reboots) == (True, False)


def test_a_head_node_is_patched_even_if_it_may_not_be_rebooted():
    assert preview(may_reboot=False, is_head=True, also_observed={"patches": {"openssl": "3.1"}}).is_due
    options = {"may_reboot": True, "own_boot": "mine"}
    with pytest.raises(Refusal, match=r"It is patched, but .* runs this playbook"):
        on_a_converged_node(upgrade.check_permission, options, texts={BOOT_ID: "mine\n"})


def begin(*findings, **node):
    options = {"target": {**STACK, "driver": NEW}}
    return on_a_converged_node(upgrade.begin, options, also_observed={"health": health(*findings)}, **node)


def test_the_way_back_is_noted_before_the_first_change_and_kept_by_a_rerun():
    first = begin(ECC)
    assert (first.was_changed, first.before, len(first.details["faults"])) == (False, STACK, 1)
    half_done = {"packages": packages(NEW), "maintenance": note("changing", **first.details)}
    again = begin(finding("driver", "critical", "Mismatch.", "reboot"), **half_done)
    assert (again.was_changed, again.details) == (True, first.details)
    assert again.backward["nvidia_driver_version"] == OLD


def verify(*findings, faults=(), **node):
    usual = {"maintenance": note("changing", faults=faults), "slurm_state": slurm_state("IDLE+DRAIN")}
    seen = {"health": health(*findings)}
    node["units"] = {"kubelet": unit(enabled=False), **node.get("units", {})}
    return on_a_converged_node(upgrade.verify, {"versions": STACK}, also_observed=seen, **{**usual, **node})


def test_only_a_new_fault_fails_an_upgrade():
    verify(ECC, finding("pcie", "warning", "Narrow.", "investigate"), faults=begin(ECC).details["faults"])
    with pytest.raises(Refusal, match="GPU 0 has errors"):
        verify(ECC)
    with pytest.raises(Refusal, match="It hangs"):
        verify(finding("nvidia_smi", "warning", "It hangs.", "investigate"))


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ({"packages": packages(NEW)}, f"driver is {NEW}, not {OLD}"),
        ({"driver": driver(None, OLD)}, "none is loaded"),
        ({"units": {"slurmd": unit(active=False)}}, "slurmd is not running"),
        ({"units": {"kubelet": unit(active=False)}}, "kubelet is not running"),
        ({"slurm_state": slurm_state("IDLE+DRAIN+INVALID_REG", "gres")}, "Slurm has not taken it back"),
    ],
)
def test_a_node_that_is_not_at_its_target_fails(node, cause):
    with pytest.raises(Refusal, match=cause):
        verify(**node)


def check_clients(**clients):
    seen = {"slurm_clients": {"interactive": [], "need_this_controller": False, **clients}}
    return on_a_converged_node(upgrade.check_clients, also_observed=seen)


def reboot(boot_id, **node):
    patched = {"maintenance": note("changing", patched_in="a"), "texts": {BOOT_ID: boot_id}}
    return on_a_converged_node(upgrade.reboot, {"patches": True}, **patched, **node).is_needed


def test_patches_get_one_reboot_and_none_under_a_job_or_into_a_kernel_without_the_driver():
    assert (reboot("a"), reboot("b")) == (True, False)
    with pytest.raises(Refusal, match="used by python"):
        reboot("a", workload=workload(gpu_processes=["python"]))
    with pytest.raises(Refusal, match=r"9\.0\.0-1 has no driver module"):
        reboot("a", boot=boot(kernel(module=OLD), newest=kernel("9.0.0-1")))


def test_no_reboot_ends_a_job_on_another_machine_or_loses_lustre():
    with pytest.raises(Refusal, match="end the job of srun"):
        check_clients(interactive=["srun (pid 7)"])
    with pytest.raises(Refusal, match="no controller answers"):
        check_clients(need_this_controller=True)
    with pytest.raises(Refusal, match=r"9\.0\.0-1 has no Lustre client"):
        reboot("a", boot=boot(kernel(module=OLD), newest=kernel("9.0.0-1", OLD), loses_lustre=True))


@pytest.mark.parametrize(("kind", "missing"), [("lustre", ["lustre-modules-9.0.0-1"]), ("nfs", [])])
def test_a_node_with_a_lustre_mount_gets_the_client_for_its_next_kernel(kind, missing):
    plan = on_a_converged_node(
        upgrade.lustre_client,
        {"packages": ["lustre-modules-KERNEL", "lustre-utils"]},
        packages={"lustre-utils": "2.15"},
        boot=boot(newest=kernel("9.0.0-1")),
        texts={"/etc/gpufleet/storage.json": json.dumps({"format": 1, "mounts": {"/fsx": {"type": kind}}})},
    )
    assert plan.packages == missing


def test_a_head_node_fails_only_for_what_worked_before():
    def verify_head(before, **node):
        seen = {"health": health()}
        return on_a_converged_node(upgrade.verify_head, {"before": before}, also_observed=seen, **node)

    stopped = {"units": {"slurmdbd": unit(active=False)}}
    verify_head(verify_head(None, **stopped).troubles, **stopped)
    with pytest.raises(Refusal, match="slurmdbd is not running"):
        verify_head(verify_head(None).troubles, **stopped)
