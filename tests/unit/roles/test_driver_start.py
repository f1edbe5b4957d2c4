import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import H100, KERNEL, boot, driver, kernel, slurm_state, unit, workload
from tests.unit.roles.gpu_stack import DRAINED, VERSION, commands, held_back, run_driver

BLACKLIST, OPTIONS = "/etc/modprobe.d/gpufleet-nouveau.conf", "/etc/modprobe.d/gpufleet-nvidia.conf"
DAEMON = "nvidia-persistenced"
OUTDATED = driver("580.65.06", VERSION)
NO_ANSWER = {"status": "failed", "error": "exited with 9", "gpus": []}


def reboots(work):
    return "reboot" in work.events


def loads(work):
    return [each.name for each in work.of("kernel_modules")] == ["nvidia"]


@pytest.mark.parametrize(
    ("module", "reboot", "load"),
    [
        (driver(None, VERSION), False, True),
        (driver(None, VERSION, nouveau=True), True, True),
        (OUTDATED, True, True),
        (driver(VERSION, VERSION, loaded_flavor="proprietary"), True, False),
        (driver(VERSION, VERSION), False, False),
    ],
)
def test_only_the_observed_state_asks_for_a_reboot(module, reboot, load):
    work = run_driver(driver=module)
    assert (reboots(work), loads(work), work.notices) == (reboot, load, [])


@pytest.mark.parametrize(
    ("node", "because"),
    [
        ({"nvidia_driver_reboot": False}, "nvidia_driver_reboot is false"),
        ({"workload": workload(gpu_processes=["python (pid 7)"])}, "used by python (pid 7)"),
        ({"workload": workload(gpu_processes=None)}, "cannot be seen"),
        ({"workload": workload(schedulers=["kubernetes"])}, "Kubernetes"),
        *(
            (
                {"workload": workload(schedulers=["slurm"]), "slurm_state": slurm_state(flags)},
                "drained and empty",
            )
            for flags in ("IDLE", "MIXED+DRAIN", "IDLE+COMPLETING+DRAIN", "")
        ),
    ],
)
def test_a_node_that_may_have_work_is_not_rebooted(node, because):
    work = run_driver(driver=OUTDATED, smi=NO_ANSWER, **node)
    assert (reboots(work), loads(work)) == (False, False)
    assert "A reboot is pending" in held_back(work)[0]
    assert because in held_back(work)[0]


def test_a_drained_and_empty_node_is_rebooted():
    assert reboots(run_driver(driver=OUTDATED, **DRAINED))


def test_changed_options_wait_for_a_reboot_while_the_driver_goes_on_working():
    node = {"driver": driver(VERSION, VERSION), "changed_at": {"/run/gpufleet-module-options-changed": 1.0}}
    assert reboots(run_driver(**node))
    pending = run_driver(nvidia_driver_reboot=False, units={DAEMON: unit(active=False)}, **node)
    assert (reboots(pending), loads(pending), pending.units) == (False, False, {DAEMON: "started"})


def test_a_module_that_did_not_build_stops_the_node_before_any_reboot():
    with pytest.raises(Refusal, match=f"not built for kernel {KERNEL}: error: x. Do not reboot"):
        run_driver(driver=driver(nouveau=True), boot=boot(kernel(headers=True), build_error="error: x"))


@pytest.mark.parametrize("module", [None, "575.57.08"])
def test_no_reboot_goes_into_a_newer_kernel_without_the_module(module):
    kernels = boot(kernel(module=VERSION), newest=kernel("6.1.0-100-cloud-amd64", module, headers=True))
    with pytest.raises(Refusal, match=r"not built for kernel 6\.1\.0-100"):
        run_driver(driver=driver(None, VERSION, nouveau=True), boot=kernels)


def test_an_older_kernel_needs_no_module():
    assert loads(
        run_driver(
            driver=driver(None, VERSION), boot=boot(kernel(module=VERSION), newest=kernel("6.1.0-9-amd64"))
        )
    )


@pytest.mark.parametrize(
    ("certificate", "enrolled", "loaded", "refused"),
    [
        ("/mok", False, None, True),
        ("/mok", True, None, False),
        ("/mok", None, None, False),
        (None, False, None, False),
        ("/mok", False, VERSION, False),
    ],
)
def test_secure_boot_stops_only_a_module_that_it_would_reject(certificate, enrolled, loaded, refused):
    node = {
        "driver": driver(loaded, VERSION),
        "boot": boot(kernel(module=VERSION), secure_boot={"certificate": certificate, "enrolled": enrolled}),
    }
    if refused:
        with pytest.raises(Refusal, match="mokutil --import /mok"):
            run_driver(**node)
    else:
        assert run_driver(**node).notices == []


@pytest.mark.parametrize(
    ("complaint", "message"),
    [
        ("Key was rejected by service", "Secure Boot"),
        ("No such device", "found no GPU"),
        ("Exec format error", "load: Exec"),
    ],
)
def test_modprobes_complaint_is_explained(complaint, message):
    with pytest.raises(Refusal, match=message):
        run_driver(driver=driver(None, VERSION), complaints={"nvidia": complaint})


@pytest.mark.parametrize(
    ("os", "initramfs", "arguments", "programs"),
    [
        ("debian 12", 1.0, None, ["update-initramfs"]),
        ("debian 12", 3.0, None, []),
        ("debian 12", None, None, []),
        ("rocky 9.6", 1.0, "ro quiet", ["grubby", "dracut"]),
        ("rocky 9.6", 3.0, "ro rd.driver.blacklist=nova_core,nouveau", []),
    ],
)
def test_the_next_boot_is_told_of_the_blacklist(os, initramfs, arguments, programs):
    kernels = boot(kernel(module=VERSION, initramfs_at=initramfs), arguments=arguments)
    work = run_driver(os=os, driver=driver(None, VERSION), boot=kernels, changed_at={BLACKLIST: 2.0})
    assert [command.split()[0] for command in commands(work)] == programs


@pytest.mark.parametrize(("may_reboot", "lines"), [(True, ["update-initramfs -u -k all"]), (False, [])])
def test_a_reboot_for_nouveau_does_not_trust_the_initramfss_date(may_reboot, lines):
    node = {"boot": boot(kernel(module=VERSION, initramfs_at=3.0)), "changed_at": {BLACKLIST: 2.0}}
    work = run_driver(nvidia_driver_reboot=may_reboot, driver=driver(None, VERSION, nouveau=True), **node)
    assert commands(work) == lines


def test_an_image_enables_the_daemon_and_starts_nothing():
    work = run_driver(
        baking=True,
        smi=NO_ANSWER,
        driver=driver(None, VERSION, nouveau=True),
        units={DAEMON: unit(active=False, enabled=False)},
    )
    assert (reboots(work), loads(work)) == (False, False)
    assert [(change.state, change.enabled) for change in work.of("units")] == [(None, True)]


@pytest.mark.parametrize(
    ("state", "wanted"), [({}, []), ({"active": False}, ["started"]), ({"stale": True}, ["restarted"])]
)
def test_the_persistence_daemon_is_touched_only_when_wrong(state, wanted):
    work = run_driver(driver=driver(VERSION, VERSION), units={DAEMON: unit(**state)})
    assert [change.state for change in work.of("units")] == wanted


@pytest.mark.parametrize("busy", [workload(gpu_processes=["python (pid 7)"]), workload(schedulers=["slurm"])])
def test_the_persistence_daemon_is_not_restarted_under_jobs(busy):
    work = run_driver(
        driver=driver(VERSION, VERSION), workload=busy, units={DAEMON: unit(stale=True, enabled=False)}
    )
    assert [(change.state, change.enabled) for change in work.of("units")] == [(None, True)]
    assert "A restart of nvidia-persistenced is pending" in held_back(work)[0]


def test_a_gpu_that_the_driver_lost_is_named():
    smi = {"status": "ok", "gpus": [{"address": "0000:00:00.0"}]}
    with pytest.raises(Refusal, match=r"1 of the 2 GPUs.*0000:01:00\.0"):
        run_driver(gpus=[H100, H100], smi=smi)
    assert run_driver(gpus=[H100], smi=smi).notices == []


def test_a_failing_nvidia_smi_is_quoted():
    with pytest.raises(Refusal, match="does not work: exited with 9"):
        run_driver(smi=NO_ANSWER)


def test_a_driver_that_hangs_is_told_from_one_that_fails():
    with pytest.raises(Refusal, match="The driver hangs: no answer"):
        run_driver(smi={"status": "timeout", "error": "no answer", "gpus": []})


def test_a_check_run_expects_no_module_and_no_daemon():
    work = run_driver(
        check_mode=True, driver=driver(), smi=NO_ANSWER, units={DAEMON: unit(exists=False, active=False)}
    )
    assert (work.units, work.notices) == ({}, [])


def test_a_driver_without_the_persistence_daemon_is_reported():
    assert "persistence mode is not kept on" in run_driver(units={DAEMON: unit(exists=False)}).notices[0]


def test_an_initramfs_that_is_older_than_the_modules_options_is_rebuilt():
    work = run_driver(
        boot=boot(kernel(module=VERSION, initramfs_at=3.0)), changed_at={BLACKLIST: 2.0, OPTIONS: 4.0}
    )
    assert commands(work) == ["update-initramfs -u -k all"]


@pytest.mark.parametrize("group", ["slurm_controller", "slurm_login"])
@pytest.mark.parametrize(
    ("interactive", "need_this_controller", "words"),
    [(["ada"], False, "end the job of ada"), ([], True, "no controller answers")],
)
def test_a_reboot_waits_for_the_jobs_that_it_would_end_elsewhere(
    group, interactive, need_this_controller, words
):
    clients = {"interactive": interactive, "need_this_controller": need_this_controller}
    node = {"driver": OUTDATED, "groups": [group], "also_observed": {"slurm_clients": clients}}
    assert words in run_driver(**node).fault
    assert run_driver(done={"reboot": None}, **node).fault is None


def test_an_upgrade_says_how_long_the_reboot_waits_for_them():
    clients = {"slurm_clients": {"interactive": ["ada"], "need_this_controller": False}}
    work = run_driver(
        _nvidia_driver_patience=900, driver=OUTDATED, groups=["slurm_login"], also_observed=clients
    )
    assert [state.wait.seconds for state in work.states if state.wait] == [900]
