"""Ubuntu's and NVIDIA's drivers have the same package names, and Ubuntu's retired ones are empty."""

import os
import re
import shutil
import subprocess

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.apt import PIN_FILE
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.apt_listing import parse_listing
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver import fabric
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.installed import driver_in

from tests.unit.builders import KERNEL, driver, offline
from tests.unit.roles.gpu_stack import install_driver, package_change

RETIRED = {550: "550.163.01-0ubuntu0.24.04.2", 570: "570.211.01-0ubuntu1.24.04.1"}
UBUNTUS_580, NVIDIAS_580 = "580.95.05-0ubuntu0.24.04.2", "580.95.05-0ubuntu1"
PARTS = ("nvidia-dkms-{}-open", "nvidia-kernel-common-{}", "libnvidia-compute-{}")

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")


def stanza(name, version, depends=""):
    fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\nFilename: {name}.deb\nSize: 1\n"
    return fields + (f"Depends: {depends}\n\n" if depends else "\n")


def release(series, version, *programs):
    module, common, libraries = (part.format(series) for part in PARTS)
    rest = "".join(stanza(name, version) for name in (common, libraries, *programs))
    return stanza(module, version, f"{common} (= {version})") + rest


def retired(series, successor):
    return "".join(stanza(part.format(series), RETIRED[570], part.format(successor)) for part in PARTS)


NVIDIA = (
    release(570, "570.172.08-0ubuntu1", "nvidia-utils-570", "nvidia-compute-utils-570")
    + release(570, "570.211.01-0ubuntu1", "nvidia-persistenced")
    + release(580, "580.65.06-0ubuntu1", "nvidia-utils-580", "nvidia-persistenced")
    + release(580, NVIDIAS_580, "nvidia-persistenced")
)
UBUNTU = (
    stanza(f"linux-headers-{KERNEL}", "1")
    + retired(570, 580)
    + retired("570-server", "580-server")
    + release(580, UBUNTUS_580, "nvidia-utils-580")
    + release("580-server", UBUNTUS_580, "nvidia-utils-580-server")
)


def install(**given):
    listings = {"listing": parse_listing(NVIDIA, ["*"]), "own": parse_listing(UBUNTU, ["*"])}
    return install_driver(os="ubuntu 24.04", **{**listings, **given})


def installed_by_apt(folder, pin, packages):
    """What the real apt would install, from indexes that it is handed as files."""
    for name, text in {"pin": pin, "Packages": NVIDIA + UBUNTU, "status": ""}.items():
        (folder / name).write_text(text)
    (folder / "apt.conf").write_text(
        f'Dir "{folder}"; Dir::Etc::Preferences "{folder}/pin"; Dir::State::status "{folder}/status";'
        'Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";\n'
    )
    command = ["apt-get", "--simulate", f"--with-source={folder}/Packages", "install", *packages]
    environment = {**os.environ, "APT_CONFIG": str(folder / "apt.conf")}
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return dict(re.findall(r"(?m)^Inst (\S+) \((\S+)", outcome.stdout))


@needs_apt
def test_nvidias_570_is_installed_although_ubuntus_empty_packages_have_a_higher_version(tmp_path):
    work = install(nvidia_driver_branch=570)
    installed = installed_by_apt(tmp_path, work.texts[PIN_FILE], work.packages)
    assert "nvidia-kernel-common-570" in installed
    assert set(installed.values()) == {"570.211.01-0ubuntu1"}


@needs_apt
def test_ubuntus_driver_gets_no_part_of_nvidias_although_that_has_a_higher_version(tmp_path):
    packages = {part.format(580): UBUNTUS_580 for part in PARTS}
    work = install(packages=packages, driver=driver("580.95.05", "580.95.05"))
    installed = installed_by_apt(tmp_path, work.texts[PIN_FILE], ["libnvidia-compute-580"])
    assert installed == {"libnvidia-compute-580": UBUNTUS_580}


@pytest.mark.parametrize(
    ("version", "programs"),
    [
        ("570.172.08", ["nvidia-utils-570", "nvidia-compute-utils-570"]),
        ("570.211.01", ["nvidia-persistenced"]),
        ("580.65.06", ["nvidia-utils-580", "nvidia-persistenced"]),
        ("580.95.05", ["nvidia-persistenced"]),
    ],
)
def test_nvidia_utils_comes_only_with_the_releases_that_have_it(version, programs):
    assert install(nvidia_driver_version=version).packages[2:] == [
        f"{name}={version}-0ubuntu1" for name in programs
    ]


def test_a_branch_that_ubuntu_has_retired_is_not_offered_from_there():
    with pytest.raises(Refusal, match=r"570 is not in the repository.*nearest possible is 580"):
        install(nvidia_driver_branch=570, nvidia_driver_source="distribution")


@pytest.mark.parametrize(
    ("empty", "series", "version", "source"),
    [
        ({"libnvidia-compute-550": RETIRED[550]}, 580, UBUNTUS_580, "distribution"),
        ({"libnvidia-compute-550": RETIRED[550]}, 580, NVIDIAS_580, "nvidia"),
        ({part.format(570): RETIRED[570] for part in PARTS}, 580, UBUNTUS_580, "distribution"),
        (
            {part.format("570-server"): RETIRED[570] for part in PARTS},
            "580-server",
            UBUNTUS_580,
            "distribution",
        ),
        ({f"libnvidia-compute-{each}": RETIRED[each] for each in RETIRED}, 580, NVIDIAS_580, "nvidia"),
    ],
)
def test_an_empty_package_is_no_second_driver(empty, series, version, source):
    work = install(
        packages=empty | {part.format(series): version for part in PARTS},
        programs=["nvidia-smi", "nvidia-persistenced"],
        driver=driver("580.95.05", "580.95.05"),
        listing=offline,
    )
    kept = work.states[0].driver
    assert (kept.version, kept.source, work.packages, package_change(work).replaced) == (
        "580.95.05",
        source,
        [],
        [],
    )


@pytest.mark.parametrize(
    "packages",
    [
        {"libnvidia-compute-550": RETIRED[550], "nvidia-dkms-580-open": UBUNTUS_580},
        {"nvidia-dkms-550": RETIRED[550], "libnvidia-compute-580": UBUNTUS_580},
        {"libnvidia-compute-570": RETIRED[570], "nvidia-dkms-570-open": "570.211.01-0ubuntu1"},
    ],
)
def test_one_without_a_successor_is_still_a_second_driver(packages):
    assert driver_in(packages).mix


def test_an_empty_fabric_manager_is_for_no_other_driver():
    packages = {"nvidia-fabricmanager-570": RETIRED[570], "nvidia-fabricmanager-580": UBUNTUS_580}
    assert fabric.FABRIC_MANAGER.tied_to_driver(packages) == {"nvidia-fabricmanager-580": UBUNTUS_580}
