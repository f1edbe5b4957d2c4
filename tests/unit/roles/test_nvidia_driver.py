import re
from datetime import date

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.apt import (
    KEY_FILE,
    PROXY_FILE,
    SOURCE_FILE,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.cluster_versions import (
    LOCK_FILE,
    ClusterVersion,
)

from tests.unit.builders import (
    B200,
    B300,
    K80,
    KERNEL,
    L4,
    LISTINGS,
    V100,
    boot,
    driver,
    kernel,
    offline,
    workload,
)
from tests.unit.roles.gpu_stack import IDLE, commands, fingerprints, held_back, install_driver, package_change

PIN = "/etc/apt/preferences.d/gpufleet-nvidia-driver"
BLACKLIST = "/etc/modprobe.d/gpufleet-nouveau.conf"
OPTIONS, OPTIONS_CHANGED = "/etc/modprobe.d/gpufleet-nvidia.conf", "/run/gpufleet-module-options-changed"
NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"
CONVERGED = {
    "packages": {"nvidia-kernel-open-dkms": "580.65.06-1", "nvidia-driver-cuda": "580.65.06-1"},
    "programs": ["nvidia-smi", "nvidia-persistenced"],
    "driver": driver("580.65.06", "580.65.06"),
}


def version_of(work):
    return work.states[0].driver.version


def test_nodes_with_and_without_switches_agree_on_a_release_that_has_a_fabric_manager():
    listing = {**LISTINGS["debian12"], "nvidia-fabricmanager": ["580.65.06-1"]}
    assert version_of(install_driver(switches=4, listing=listing)) == "580.65.06"
    assert version_of(install_driver(gpus=[L4], listing=listing)) == "580.65.06"


def test_headers_are_those_of_the_running_kernel_and_of_every_later_one():
    images = dict.fromkeys(
        [f"linux-image-{KERNEL}", "linux-image-cloud-amd64", "linux-image-unsigned-6.8"], "1"
    )
    headers = [f"linux-headers-{name}" for name in (KERNEL, "cloud-amd64", "6.1.0-99-cloud-amd64")]
    assert (
        package_change(install_driver(packages=images, own={name: ["1"] for name in headers})).prerequisites
        == headers[:2]
    )


def test_ubuntu_22_04_gets_the_compiler_of_its_newer_kernels():
    own = {f"linux-headers-{KERNEL}": ["1"], "gcc-12": ["1"]}
    assert (
        "gcc-12"
        in package_change(
            install_driver(os="ubuntu 22.04", listing=LISTINGS["ubuntu24.04"], own=own)
        ).prerequisites
    )


def test_a_converged_node_builds_for_a_newer_kernel_only():
    kernels = boot(kernel(module="580.65.06"), newest=kernel("6.1.0-99-amd64"))
    work = install_driver(boot=kernels, own={"linux-headers-6.1.0-99-amd64": ["1"]}, **CONVERGED)
    assert (package_change(work).prerequisites, commands(work)) == (
        ["linux-headers-6.1.0-99-amd64"],
        ["dkms autoinstall -k 6.1.0-99-amd64"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nvidia_driver_branch": 595, "gpus": [V100]}, "does not drive Volta GPUs.*nearest possible is 580"),
        (
            {"nvidia_driver_branch": 580, "os": "debian 13"},
            "not in the repository for Debian 13.*nearest possible is 595",
        ),
        (
            {"nvidia_driver_version": "580.65.06", "gpus": [B300]},
            "too old for the B300.*nearest possible is 580.95.05",
        ),
        (
            {"nvidia_driver_version": "580.95.05", "switches": 4},
            "no fabric manager.*nearest possible is 580.105.08",
        ),
        (
            {"nvidia_driver_version": "580.95.05", "nvidia_driver_branch": 595},
            "not in nvidia_driver_branch 595",
        ),
        ({"gpus": [V100], "os": "debian 13"}, "no driver for this node on Debian 13.*Volta"),
        ({"architecture": "ppc64le"}, "no packages for ppc64le"),
        ({"listing": {"nvidia-kernel-open-dkms": ["580.65.06-1"]}}, "lacks the package nvidia-driver-cuda"),
        ({"gpus": [K80]}, "Kepler"),
        ({"gpus": [V100, B200]}, "both Blackwell and Volta"),
        ({"listing": {}}, "lists none at all"),
        ({"nvidia_driver_branch": "latest"}, "nvidia_driver_branch is 'latest'. Write it like 580"),
        ({"nvidia_driver_version": "580.95.05\nPin: x"}, "nvidia_driver_version is"),
        ({"os": "rocky 7.9"}, "runs rocky 7.9. Use one of Debian 12"),
        ({"own": {"linux-headers-6.1.0-99-cloud-amd64": ["1"]}}, f"kernel {KERNEL}: none .* has its headers"),
        (
            {"nvidia_driver_flavor": "proprietary", "nvidia_driver_branch": 620},
            "no proprietary kernel modules.*nearest possible is 595",
        ),
        ({"nvidia_driver_flavor": "proprietary", "gpus": [B200]}, "does not drive Blackwell GPUs. Use open"),
        ({"nvidia_driver_flavor": "closed"}, "Write it like open or proprietary"),
        ({"nvidia_driver_module_options": {"NVreg_A": "1\ninstall x"}}, "no spaces or quotes"),
        ({"nvidia_driver_module_options": {"modeset": 1}}, "starts with NVreg_"),
        ({"nvidia_driver_repository": {"proxy": 'http://a";'}}, "proxy must be a plain"),
        ({"gpus": [], "fleet_gpu_count": 8}, r"8 GPU\(s\), and its PCI bus shows 0"),
        ({"nvidia_driver_repository": {"uri": "x"}}, "no other keys than url"),
        ({"nvidia_driver_repository": {"key_fingerprint": "3bf863cc"}}, "40 hexadecimal digits"),
        ({"nvidia_driver_repository": {"url": "http://192.0.2.1/a\nTrusted: yes"}}, "plain http"),
    ],
)
def test_an_impossible_request_is_refused_with_its_reason(options, message):
    with pytest.raises(Refusal, match=message):
        install_driver(**options)


def test_a_password_in_the_mirror_is_refused_and_not_repeated():
    with pytest.raises(Refusal, match=r"auth\.conf") as refusal:
        install_driver(nvidia_driver_repository={"url": "https://user:SECRET@192.0.2.1/nvidia"})
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("node", "folder", "fingerprint"),
    [
        ({}, "debian12/x86_64", "EB693B3035CD5710E231E123A4B469963BF863CC"),
        ({"os": "debian 13"}, "debian13/x86_64", "02182E60104FCDC26EAE1B8597A5D4CB8793F200"),
        ({"os": "ubuntu 24.04", "architecture": "aarch64"}, "ubuntu2404/sbsa", "3BF863CC"),
    ],
)
def test_the_source_is_nvidias_and_trusts_one_key(node, folder, fingerprint):
    source = install_driver(**node).texts[SOURCE_FILE]
    assert f"URIs: {NVIDIA}/{folder}/\n" in source
    assert source.splitlines()[-1].startswith(f"Signed-By: {KEY_FILE} ")
    assert source.endswith(f"{fingerprint}\n")


def test_an_existing_source_entry_is_not_doubled():
    sources = {"/etc/apt/sources.list.d/cuda.list": [f"{NVIDIA}/debian12/x86_64".replace("https", "http")]}
    assert list(install_driver(package_sources=sources).texts) == [BLACKLIST, PIN]


def test_our_source_entry_makes_way_for_one_that_came_later():
    url = [f"{NVIDIA}/debian12/x86_64/"]
    sources = {SOURCE_FILE: url, "/etc/apt/sources.list.d/cuda.list": url}
    assert "URIs" not in install_driver(package_sources=sources, **CONVERGED).texts[SOURCE_FILE]
    converged = install_driver(listing=offline, package_sources={**sources, SOURCE_FILE: []}, **CONVERGED)
    assert SOURCE_FILE not in converged.texts


def test_a_converged_node_follows_a_new_mirror_and_keeps_its_version():
    sources = {SOURCE_FILE: [f"{NVIDIA}/debian12/x86_64/"]}
    work = install_driver(
        nvidia_driver_repository={"url": "http://192.0.2.1/m/"}, package_sources=sources, **CONVERGED
    )
    assert "URIs: http://192.0.2.1/m/debian12/x86_64/\n" in work.texts[SOURCE_FILE]
    assert (version_of(work), work.packages) == ("580.65.06", [])


def test_an_installed_version_stays_and_the_difference_is_reported():
    work = install_driver(nvidia_driver_branch=595, listing=offline, **CONVERGED)
    assert work.packages == []
    assert "Pin: version 580.65.06-*" in work.texts[PIN]
    assert (
        "needs an upgrade: driver 580.65.06 (open modules) stays in spite of nvidia_driver_branch 595"
        in held_back(work)[0]
    )


def test_an_install_that_stopped_after_building_the_module_is_finished():
    node = {**CONVERGED, "packages": {}, "unfinished_packages": CONVERGED["packages"]}
    work = install_driver(**node)
    assert work.packages == ["nvidia-kernel-open-dkms=580.65.06-1", "nvidia-driver-cuda=580.65.06-1"]
    assert work.notices == []


def test_a_missing_part_that_the_repository_has_dropped_is_refused():
    node = {**CONVERGED, "packages": {"nvidia-kernel-open-dkms": "580.1.01-1"}}
    with pytest.raises(Refusal, match="lacks its package nvidia-driver-cuda"):
        install_driver(**node)


def test_a_proprietary_driver_is_not_given_the_open_modules():
    packages = {"nvidia-kernel-dkms": "580.65.06-1", "nvidia-driver-cuda": "580.65.06-1"}
    assert install_driver(**{**CONVERGED, "packages": packages}, listing=offline).packages == []


def test_a_missing_part_comes_in_the_installed_version():
    work = install_driver(**{**CONVERGED, "programs": ["nvidia-smi"]})
    assert work.packages == ["nvidia-persistenced=580.65.06-1"]


@pytest.mark.parametrize(
    ("os", "packages", "kind"),
    [
        ("debian 12", "nvidia-open-kernel-dkms=V-1 libcuda1=V-1", "open distribution"),
        (
            "debian 12",
            "nvidia-kernel-dkms=V-1 libcuda1=V-1 nvidia-alternative=V-1",
            "proprietary distribution",
        ),
        ("debian 12", "nvidia-kernel-open-dkms=V-1 libcuda1=V-1 nvidia-alternative=V-1", "open nvidia"),
        (
            "ubuntu 24.04",
            "nvidia-dkms-580=V-0ubuntu0.24.04.1 libnvidia-compute-580=V-0ubuntu0.24.04.1",
            "proprietary distribution",
        ),
        (
            "ubuntu 24.04",
            "nvidia-dkms-570-server=V-0 nvidia-dkms-580-server=V-0 libnvidia-compute-580-server=V-0",
            "proprietary distribution",
        ),
        (
            "ubuntu 24.04",
            "linux-modules-nvidia-580-server-open-gcp=6.14.0-1 libnvidia-compute-580-server=V-0",
            "open distribution",
        ),
    ],
)
def test_a_working_driver_is_adopted_and_held(os, packages, kind):
    installed = dict(each.replace("=V", "=580.65.06").split("=") for each in packages.split())
    work = install_driver(**{**CONVERGED, "packages": installed}, os=os, listing=offline)
    kept = work.states[0].driver
    assert (kept.version, f"{kept.flavor} {kept.source}", work.packages) == ("580.65.06", kind, [])
    assert list(work.texts) == [BLACKLIST, PIN]
    assert all(re.fullmatch(package_change(work).hold, name) for name in installed)
    assert bool(re.fullmatch(package_change(work).hold, "linux-image-gcp")) == ("linux-modules" in packages)


def test_ubuntus_headless_desktop_driver_gets_nvidia_smi_from_its_own_series():
    version = "580.65.06-0ubuntu0.24.04.1"
    packages = dict.fromkeys(("nvidia-dkms-580", "libnvidia-compute-580"), version)
    own = {name: [version] for name in ("nvidia-utils-580", "nvidia-utils-580-server")}
    node = {**CONVERGED, "packages": packages, "programs": ["nvidia-persistenced"]}
    assert install_driver(os="ubuntu 24.04", own=own, **node).packages == [f"nvidia-utils-580={version}"]


def test_a_held_and_pinned_node_has_no_work():
    written = fingerprints(install_driver(**CONVERGED))
    work = install_driver(
        fingerprints=written, held_packages=list(CONVERGED["packages"]), listing=offline, **CONVERGED
    )
    assert (any(work.differences), work.notices) == (False, [])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (
            {"programs": ["nvidia-uninstall"], "driver": driver("575.1", "575.1")},
            "575.1 was installed from a runfile",
        ),
        ({"driver": driver("575.1", "575.1")}, "came from no known package"),
        ({"packages": {"nvidia-kernel-dkms": "580.65.06-1", "libcuda1": "535.1-1"}}, "mixes two"),
        (
            {"packages": {"nvidia-dkms-580": "580.1-1ubuntu1", "libnvidia-compute-580": "580.1-0ubuntu0.24"}},
            "mixes two",
        ),
        ({"packages": {"libcuda1": "535.1-1"}}, "parts of another driver: libcuda1"),
        (
            {"driver": driver("575.1"), "workload": workload(schedulers=["kubernetes"])},
            "not replaced, because Kubernetes",
        ),
    ],
)
def test_what_cannot_be_added_to_is_named_and_refused(node, message):
    with pytest.raises(Refusal, match=message):
        install_driver(**node)


def test_a_branch_change_replaces_the_driver_and_its_fabric_manager_and_nothing_else():
    others = (
        "nvidia-container-toolkit",
        "libnvidia-container1",
        "nvlsm",
        "libxnvctrl0",  # Debian 13's Slurm needs it.
        "linux-image-6.8.0-1-nvidia",
        "cuda-toolkit-13-0",
    )
    old = ("nvidia-dkms-580-open", "libnvidia-compute-580", "nvidia-persistenced", "nvidia-fabricmanager")
    node = {
        **CONVERGED,
        "packages": {**dict.fromkeys(others, "1"), **dict.fromkeys(old, "580.65.06-0ubuntu1")},
    }
    work = install_driver(nvidia_driver_branch=595, nvidia_driver_replace=True, os="ubuntu 24.04", **node)
    assert package_change(work).replaced == sorted(old)
    assert work.packages == [
        f"{name}=595.58.03-1ubuntu1"
        for name in ("nvidia-dkms-open", "libnvidia-compute", "nvidia-persistenced")
    ]


def test_a_change_of_flavour_keeps_the_release_and_fabric_manager():
    node = {**CONVERGED, "packages": {**CONVERGED["packages"], "nvidia-fabricmanager": "580.65.06-1"}}
    work = install_driver(nvidia_driver_flavor="proprietary", nvidia_driver_replace=True, **node)
    assert work.packages[0] == "nvidia-kernel-dkms=580.65.06-1"
    assert package_change(work).replaced == ["nvidia-driver-cuda", "nvidia-kernel-open-dkms"]


def test_a_working_driver_is_not_traded_for_one_that_secure_boot_rejects():
    unenrolled = boot(secure_boot={"certificate": None, "enrolled": False})
    with pytest.raises(Refusal, match="not replaced: Secure Boot"):
        install_driver(nvidia_driver_branch=595, nvidia_driver_replace=True, boot=unenrolled, **CONVERGED)


def test_an_edited_lock_file_is_reported_and_followed_only_on_request():
    node = {**CONVERGED, "cluster_versions": {"driver": [ClusterVersion(LOCK_FILE, ["595.58.03"])]}}
    assert "in spite of 595.58.03 in the lock file" in install_driver(**node).notices[0]
    assert version_of(install_driver(nvidia_driver_replace=True, **node)) == "595.58.03"


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ({}, "580.65.06"),
        ({"nvidia_driver_branch": 580}, "580.65.06"),
        ({"nvidia_driver_branch": 595}, "595.58.03"),
        ({"nvidia_driver_branch": 620}, "620.70.06"),
        ({"nvidia_driver_version": "580.95.05"}, "580.95.05"),
    ],
)
def test_a_new_node_follows_the_first_version_that_its_variables_allow(options, version):
    known = [ClusterVersion(LOCK_FILE, ["580.65.06"]), ClusterVersion("a, b", ["580.105.08", "595.58.03"])]
    assert version_of(install_driver(cluster_versions={"driver": known}, **options)) == version


@pytest.mark.parametrize(
    ("versions", "gpu", "message"),
    [
        (["580.1.01"], L4, "By a, b, .* 580.1.01, which is not in the repository"),
        (["580.65.06"], B300, "which is too old for the B300"),
        (["580.65.06", "595.58.03"], L4, "has driver 580.65.06 and 595.58.03, by a, b. Say which"),
    ],
)
def test_a_node_that_cannot_follow_its_cluster_does_not_split_it(versions, gpu, message):
    with pytest.raises(Refusal, match=message):
        install_driver(cluster_versions={"driver": [ClusterVersion("a, b", versions)]}, gpus=[gpu])


@pytest.mark.parametrize(
    ("branch", "today", "warns"),
    [(575, date(2026, 12, 25), True), (595, date(2027, 3, 31), False), (595, date(2027, 4, 1), True)],
)
def test_a_branch_past_its_end_of_life_is_installed_with_a_warning(branch, today, warns):
    assert (
        any(
            "end of life" in each for each in install_driver(nvidia_driver_branch=branch, today=today).notices
        )
        == warns
    )


def test_an_unknown_newer_gpu_and_branch_follow_the_newest_rules_with_a_warning():
    work = install_driver(
        gpus=["3f00"],
        listing=dict.fromkeys(
            ("nvidia-kernel-open-dkms", "nvidia-driver-cuda"), ("620.70.06-1", "650.1.02-1")
        ),
    )
    assert work.packages[0] == "nvidia-kernel-open-dkms=650.1.02-1"
    assert [notice.partition(" is newer")[0] for notice in work.notices] == [
        "Driver branch 650",
        "GPU 10de:3f00",
    ]


def test_a_proxy_serves_the_repositorys_host_alone_and_goes_when_it_is_unset():
    text = install_driver(nvidia_driver_repository={"proxy": "http://192.0.2.1:3128"}).texts[PROXY_FILE]
    assert text.endswith('Acquire::https::Proxy::developer.download.nvidia.com "http://192.0.2.1:3128";\n')
    assert "Proxy" not in install_driver(package_files={PROXY_FILE: text}, **CONVERGED).texts[PROXY_FILE]


def test_options_under_a_loaded_module_are_marked_before_they_change():
    files = install_driver(nvidia_driver_module_options={"NVreg_EnableGpuFirmware": False}, **CONVERGED).texts
    assert list(files)[-2:] == [OPTIONS_CHANGED, OPTIONS]
    assert "options nvidia NVreg_EnableGpuFirmware=0\n" in files[OPTIONS]
    assert "NVreg" not in install_driver(texts={OPTIONS: files[OPTIONS]}).texts[OPTIONS]


def test_grace_blackwell_gets_its_options_unless_the_user_removes_them():
    listing = {**LISTINGS["debian12"], "nvidia-imex": ["580.105.08-1"]}
    work = install_driver(
        gpus=["2941"], listing=listing, nvidia_driver_module_options={"NVreg_CoherentGPUMemoryMode": None}
    )
    assert "options nvidia NVreg_CreateImexChannel0=1\n" in work.texts[OPTIONS]


def test_the_bus_decides():
    assert install_driver(gpus=[], listing=offline, os="rocky 7.9").states == []
    assert "its PCI bus shows 1" in install_driver(fleet_gpu_count="8").notices[0]


@pytest.mark.parametrize("text", [None, ""])
def test_no_options_ask_for_no_reboot(text):
    assert not {OPTIONS, OPTIONS_CHANGED} & set(install_driver(texts={OPTIONS: text}, **CONVERGED).texts)


def test_options_that_stay_or_precede_the_module_ask_for_no_reboot():
    wanted = {"nvidia_driver_module_options": {"NVreg_EnableGpuFirmware": 0}}
    first = install_driver(**wanted).texts
    assert OPTIONS_CHANGED not in first
    assert OPTIONS_CHANGED not in install_driver(texts={OPTIONS: first[OPTIONS]}, **wanted, **CONVERGED).texts


def test_an_upgrade_replaces_the_driver_without_being_told_to():
    assert version_of(install_driver(nvidia_driver_branch=595, upgrading=True, **CONVERGED)) == "595.58.03"


def test_a_runfiles_driver_is_uninstalled_on_request():
    work = install_driver(
        nvidia_driver_replace=True, programs=["nvidia-uninstall"], driver=driver("575.1", "575.1")
    )
    assert package_change(work).uninstall_runfile


def test_running_containers_keep_their_gpus_before_anything_is_installed():
    assert install_driver(exposed_containers=["abc"]).differences[0].exposed_containers == ["abc"]


@pytest.mark.parametrize("old", [{"packages": CONVERGED["packages"]}, {"programs": ["nvidia-uninstall"]}])
def test_a_driver_that_is_not_loaded_is_not_replaced_under_slurm_either(old):
    with pytest.raises(Refusal, match="not replaced, because Slurm"):
        install_driver(nvidia_driver_branch=595, nvidia_driver_replace=True, **old, **IDLE)


def test_a_change_of_flavour_builds_the_module_again():
    work = install_driver(nvidia_driver_flavor="proprietary", nvidia_driver_replace=True, **CONVERGED)
    assert commands(work) == [f"dkms autoinstall -k {KERNEL}"]


@pytest.mark.parametrize("name", ["nvidia-fabricmanager", "datacenter-gpu-manager-4-core"])
def test_what_has_to_match_the_driver_is_held_with_it(name):
    assert re.fullmatch(package_change(install_driver()).hold, name)
