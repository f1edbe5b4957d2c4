"""Every distribution, architecture, GPU and branch, against package names that are written out."""

from itertools import product

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu.catalog import MODELS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver import fabric
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.distributions import (
    Mirror,
    distribution_of,
    repository_for,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.driver import (
    PROGRAMS,
    Candidates,
    Request,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.installed import driver_in

FOLDERS = {
    "ubuntu 22.04": "ubuntu2204",
    "ubuntu 24.04": "ubuntu2404",
    "debian 12": "debian12",
    "debian 13": "debian13",
    **{
        f"{name} {release}": f"rhel{release[:-2].rstrip('.')}"
        for name in ("rhel", "rocky", "almalinux")
        for release in ("8.10", "9.6", "10.0")
    },
    "amzn 2023": "amzn2023",
}
RELEASES = {
    int(version[:3]): version
    for version in [
        "535.309.01",
        "550.163.01",
        "570.211.01",
        "575.57.08",
        "580.196.07",
        "590.48.01",
        "595.112.07",
        "610.57.04",
        "615.71.10",
        "620.70.06",
    ]
}
# The first and the last branch that drive each GPU, and the only flavour that does, if one is ruled out.
GPUS = {
    "v100": (535, 580, "proprietary"),
    **dict.fromkeys(
        ("t4", "t4g", "a10", "a10g", "a30", "a40", "a100", "l4", "l40", "l40s", "h100", "h20"),
        (535, 620, None),
    ),
    "h200": (550, 620, None),
    "gh200": (535, 620, "open"),
    **dict.fromkeys(("b200", "gb200"), (570, 620, "open")),
    **dict.fromkeys(("b300", "gb300"), (580, 620, "open")),
    "rtxpro6000": (575, 620, "open"),
}


def driver_names(os, branch):
    """The open and the proprietary module, then the rest of a compute-only driver."""
    if os.startswith("ubuntu") and branch <= 580:
        utilities = (f"nvidia-utils-{branch}", f"nvidia-compute-utils-{branch}")
        programs = ("nvidia-persistenced",) if branch in (570, 580) else utilities
        rest = (f"libnvidia-compute-{branch}", *programs)
        return f"nvidia-dkms-{branch}-open", f"nvidia-dkms-{branch}", *rest
    if os.startswith("ubuntu"):
        return "nvidia-dkms-open", "nvidia-dkms", "libnvidia-compute", "nvidia-persistenced"
    if os.startswith("debian"):
        libraries = ("libcuda1", "nvidia-smi") if branch < 560 else ("nvidia-driver-cuda",)
        return "nvidia-kernel-open-dkms", "nvidia-kernel-dkms", *libraries, "nvidia-persistenced"
    return "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms", "nvidia-driver-cuda", "nvidia-persistenced"


def fabric_names(os, branch):
    """Fabric manager's package that has the driver's version, and IMEX's."""
    is_deb = os.startswith(("ubuntu", "debian"))
    if branch >= 620:
        return ("libnvidia-fmdrv1", "libnvidia-imex1") if is_deb else ("libnvidia-fmdrv", "libnvidia-imex")
    if branch >= 580:
        return "nvidia-fabricmanager", "nvidia-imex"
    return f"nvidia-fabricmanager-{branch}" if is_deb else "nvidia-fabric-manager", f"nvidia-imex-{branch}"


def branches_of(os):
    first = {"debian13": 590, "rhel10": 580}.get(FOLDERS[os], 0)
    return [branch for branch in RELEASES if branch >= first]


def repository(os):
    listing = {
        "nvlsm": ["2025.12.211-1"],
        "nvidia-fabricmanager-direct": ["2.0.0.rel106-1"],
        "nvidia-imex-direct": ["2.0.0.rel49-1"],
    }
    template = {"ubuntu": "{}-1ubuntu1", "debian": "{}-1"}.get(os.split()[0], "3:{}-1.el9")
    for branch in branches_of(os):
        opened, proprietary, *rest = driver_names(os, branch)
        for name in (opened, *([proprietary] if branch < 615 else []), *rest, *fabric_names(os, branch)):
            listing.setdefault(name, []).append(template.format(RELEASES[branch]))
    return listing


def system(os, architecture="x86_64"):
    return dict(zip(("distribution", "release", "architecture"), (*os.split(), architecture), strict=True))


@pytest.mark.parametrize("os", FOLDERS)
def test_each_has_its_folder_on_both_architectures(os):
    arm = "aarch64" if os == "amzn 2023" else "sbsa"
    assert repository_for(system(os), Mirror()).url.endswith(f"/repos/{FOLDERS[os]}/x86_64/")
    assert repository_for(system(os, "aarch64"), Mirror()).url.endswith(f"/repos/{FOLDERS[os]}/{arm}/")


@pytest.mark.parametrize("os", FOLDERS)
def test_every_request_gets_its_packages_or_a_refusal(os):
    distribution, listing = distribution_of(system(os)), repository(os)
    for model, requested_branch, requested_flavor in product(
        GPUS, [None, *RELEASES], (None, "open", "proprietary")
    ):
        case = f"{model} {requested_branch} {requested_flavor}"
        first, last, only = GPUS[model]
        last = min(last, 610) if "proprietary" in (only, requested_flavor) else last
        usable = [
            each
            for each in branches_of(os)
            if first <= each <= last and only in (None, requested_flavor or only)
        ]
        branch = requested_branch or next((each for each in (580, 620) if each in usable), None)
        bus, request = (
            fabric.board_of(model, with_fabric=None),
            Request(requested_branch, flavor=requested_flavor),
        )
        if branch not in usable:
            with pytest.raises(Refusal):
                Candidates(distribution, bus, listing, request).choose()
            continue

        candidates = Candidates(distribution, bus, listing, request)
        driver = candidates.driver(candidates.choose())
        flavor = requested_flavor or only or ("open" if branch >= 560 else "proprietary")
        assert (driver.version, driver.flavor) == (RELEASES[branch], flavor), case

        opened, proprietary, *rest = driver_names(os, branch)
        names = {
            *driver.packages(distribution),
            *(driver.program_package(each, distribution, listing) for each in PROGRAMS),
        } - {None}
        assert names == {opened if flavor == "open" else proprietary, *rest}, case
        assert driver_in({name: driver.version_of(name, listing) for name in names}).driver == driver, case
        if kind := fabric.kind_of(bus):
            matching = fabric_names(os, branch)[kind == "imex"]
            assert (
                driver.version in fabric.packages_for(kind, distribution, listing, driver.version)[matching]
            ), case


def test_the_table_has_every_gpu_from_volta_on():
    assert set(MODELS) - set(GPUS) == {"k80", "m60", "p4", "p100", "rtxpro4500"}


@pytest.mark.parametrize(
    ("os", "flavor", "packages"),
    [
        ("debian 12", None, "nvidia-kernel-dkms=535.309.01-0+deb12u1 libcuda1=535.309.01-0+deb12u1"),
        ("debian 12", "open", "nvidia-open-kernel-dkms=535.261.03-1 libcuda1=535.261.03-1"),
        (
            "ubuntu 24.04",
            None,
            "nvidia-dkms-580-server-open=580.126.20-0 libnvidia-compute-580-server=580.126.20-0",
        ),
    ],
)
def test_a_distributions_own_packages(os, flavor, packages):
    listing = {
        # Debian 12's security update lacks the open module.
        **dict.fromkeys(("nvidia-kernel-dkms", "libcuda1"), ("535.261.03-1", "535.309.01-0+deb12u1")),
        "nvidia-open-kernel-dkms": ["535.261.03-1"],
        "nvidia-persistenced": ["535.171.04-1~deb12u1"],
        # Ubuntu's retired branches lead on to a later one.
        **{
            f"{name}-{branch}-server{end}": ["580.126.20-0"]
            for name, end in (("nvidia-dkms", "-open"), ("libnvidia-compute", ""))
            for branch in (570, 580)
        },
    }
    distribution = distribution_of(system(os))
    candidates = Candidates(
        distribution,
        fabric.board_of("l4", with_fabric=None),
        listing,
        Request(flavor=flavor, source="distribution"),
    )
    driver = candidates.driver(candidates.choose())
    assert [
        f"{name}={driver.version_of(name, listing)}" for name in driver.packages(distribution)
    ] == packages.split()
    assert driver.version_of("nvidia-persistenced", listing) == "535.171.04-1~deb12u1"
