"""Each mistake that the roles avoid, made by hand, fails in the lab as it does on a real node."""

import platform
import re
import shutil
import subprocess
import sys

import pytest

from tests.lab import cgroups, nvml
from tests.lab.daemons import SHARED
from tests.lab.host import REPOSITORY, RUNNING
from tests.lab.network import MIRROR, NAMESPACES
from tests.molecule.scenario import Scenario, wait_until

lab = Scenario.of(__file__)

HEADERS = f"linux-headers-{platform.release()}"
DRIVER = "nvidia-kernel-open-dkms nvidia-driver-cuda"


def install(name, packages):
    lab[name].check_output(f"apt-get install --yes --allow-downgrades {packages}")


def smi(name):
    result = lab[name].run("nvidia-smi -L")
    return result.rc, result.stdout


@pytest.mark.parametrize("name", ["h100", "l4", "v100", "newer"])
def test_the_repository_is_refused_without_its_key(name):
    source = f"deb {MIRROR}/nvidia/{lab.node(name).image.name}/x86_64/ /"
    lab[name].check_output("echo %s > /etc/apt/sources.list.d/nvidia.list", source)
    assert "is not signed" in lab[name].run("apt-get update").stderr

    key = f"{MIRROR}/nvidia/lab.pub /etc/apt/trusted.gpg.d/lab.asc"
    lab[name].check_output(f"/usr/lib/apt/apt-helper download-file {key} && apt-get update --error-on=any")


def test_a_node_has_no_way_out():
    assert [row.split()[0] for row in lab["l4"].check_output("ip route").splitlines()] == ["192.0.2.0/24"]


def test_a_version_on_the_metapackage_is_no_pin():
    install("v100", "nvidia-open=580.95.05-1")
    assert lab.packages("v100", "nvidia-driver-cuda") == {"nvidia-driver-cuda": "620.70.06-1"}


def test_without_headers_the_install_succeeds_and_builds_no_module():
    assert "Module nvidia not found" in lab["v100"].run("modprobe nvidia").stderr
    install("v100", HEADERS)
    assert lab["v100"].check_output("modinfo --field=version nvidia") == "620.70.06"


def test_the_open_module_does_not_drive_a_v100():
    install("v100", "nvidia-kernel-open-dkms=580.196.07-1 firmware-nvidia-gsp=580.196.07-1")
    assert "No such device" in lab["v100"].run("modprobe nvidia").stderr


def test_nvidias_pin_holds_a_release():
    install("l4", "nvidia-driver-pinning-580.95.05")
    install("l4", f"{HEADERS} {DRIVER} nvidia-fabricmanager")
    assert set(lab.packages("l4", "*nvidia*", "libcuda1").values()) == {"580.95.05-1"}


def test_nvidia_smi_exits_9_until_the_module_is_loaded():
    status, output = smi("l4")
    assert (status, "couldn't communicate with the NVIDIA driver" in output) == (9, True)
    assert lab["l4"].run("systemctl start nvidia-persistenced").failed

    lab["l4"].check_output("modprobe nvidia")
    assert smi("l4")[1].startswith("GPU 0: NVIDIA L4")


def test_fabric_manager_refuses_a_node_without_a_switch():
    assert "NV_WARN_NOTHING_TO_DO" in lab["l4"].run("nv-fabricmanager").stderr


def test_an_upgrade_gives_a_version_mismatch_until_the_reboot():
    install("l4", "nvidia-driver-pinning-580")
    install("l4", DRIVER)
    status, output = smi("l4")
    assert (status, output.splitlines()[0]) == (
        18,
        "Failed to initialize NVML: Driver/library version mismatch",
    )
    lab.reboot("l4")
    assert smi("l4")[0] == 0


def test_nouveau_keeps_the_gpus_until_the_initramfs_has_its_blacklist():
    install("h100", "nvidia-driver-pinning-580")
    install("h100", f"{HEADERS} {DRIVER}")
    lab["h100"].check_output("echo blacklist nouveau > /etc/modprobe.d/off.conf")
    lab.reboot("h100")
    assert "No such device" in lab["h100"].run("modprobe nvidia").stderr

    lab["h100"].check_output("update-initramfs -u")
    lab.reboot("h100")
    assert smi("h100")[1].count("H100") == 8


def test_fabric_manager_refuses_another_driver_version():
    install("h100", "nvidia-fabricmanager=580.126.20-1")
    assert (
        "580.126.20 does not match with driver version 580.196.07"
        in lab["h100"].run("nv-fabricmanager").stderr
    )
    assert lab["h100"].check_output("nvidia-smi -q -x").count("<state>In Progress<") == 8


def slurmd_with_nvml(name, gres):
    """Debian's plugin is unpacked, since its package can lag behind the slurmd that it asks for."""
    suite, libraries = lab.node(name).image.suite, "usr/lib/x86_64-linux-gnu"
    shutil.copy(nvml.unpacked(suite, "slurm-wlm-nvml-plugin") / libraries / "slurm-wlm/gpu_nvml.so", SHARED)
    script = f"""
        systemctl mask slurmd
        apt-get install --yes --no-install-recommends slurmd
        cp /srv/shared/gpu_nvml.so /{libraries}/slurm-wlm
        ln -s libnvidia-ml.so.1 /{libraries}/libnvidia-ml.so
        cd /etc/slurm
        echo AutoDetect=nvml >gres.conf
        printf '%s\\n' CgroupPlugin=cgroup/v1 CgroupMountpoint=/run/cgroup-v1 >cgroup.conf
        printf '%s\\n' ClusterName=lab SlurmctldHost=localhost ProctrackType=proctrack/pgid GresTypes=gpu \\
            "NodeName=$(hostname) Gres={gres}" >slurm.conf
    """
    lab[name].check_output("bash -ec %s", script)


def found_by_slurmd(name):
    """The type and the device file of each GPU. It has the type only if NVML's name for it holds that."""
    result = lab[name].run_expect([0], "slurmd -G")
    return re.findall(r"Gres Name=gpu Type=(\S+) .*File=(\S+)", result.stdout + result.stderr)


def test_slurmd_finds_the_gpus_through_nvml():
    slurmd_with_nvml("h100", "gpu:h100:8")
    assert found_by_slurmd("h100") == [("h100", f"/dev/nvidia{minor}") for minor in range(8)]

    lab["h100"].check_output("lab-fault lost 2")
    assert [file[-1] for _, file in found_by_slurmd("h100")] == [*"0134567"]


def test_a_slurmd_that_keeps_nvml_loaded_is_not_taken_for_a_users_process():
    node = lab["newer"]
    install("newer", f"{HEADERS} {DRIVER}")
    node.check_output("modprobe nvidia")
    slurmd_with_nvml("newer", "gpu:gb200:4")
    assert found_by_slurmd("newer") == [("gb200", f"/dev/nvidia{minor}") for minor in range(4)]

    node.check_output("systemd-run slurmd -D")
    wait_until(lambda: node.run("ls -l /proc/$(pgrep -x slurmd)/fd | grep nvidia3").succeeded, 20)
    shutil.copytree(REPOSITORY / "plugins/module_utils/_node", SHARED / "_node")
    look = "from _node.workload import workload; print(workload()['gpu_processes'])"
    assert node.check_output("cd /srv/shared && python3 -Bc %s", look) == "[]"
    assert "In use by another client" in node.check_output("! nvidia-smi --gpu-reset")


def test_a_lab_that_was_left_running_blocks_nothing_and_down_leaves_nothing():
    def command(*arguments):
        subprocess.run([sys.executable, "-m", "tests.lab", *arguments], cwd=REPOSITORY, check=True)

    command("up", lab.inventory)
    assert lab.packages("h100", "*nvidia*") == {}

    command("down")
    assert not RUNNING.exists()
    assert list(NAMESPACES.glob("gpufleet*")) == []
    assert [group for top in cgroups.hierarchies().values() for group in top.glob("gpufleet*")] == []
