import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._resolver.driver import Driver
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.cuda.role import ROLE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.cluster_versions import (
    LOCK_FILE,
    ClusterVersion,
)

from tests.unit.builders import B200, H100, LISTINGS, V100, driver, offline
from tests.unit.roles.gpu_stack import fingerprints, held_back, package_change, run_with

PROFILE, LINK = "/etc/profile.d/gpufleet-cuda.sh", "/usr/local/gpufleet-cuda"


def install(installed="580.95.05", **given):
    return run_with(ROLE, driver=driver(installed, installed), **given)


def home(work):
    return re.search("CUDA_HOME=(.*)", work.texts[PROFILE])[1]


def links(work):
    return {each.path: each.target for each in work.of("files") if hasattr(each, "target")}


@pytest.mark.parametrize(
    ("gpu", "installed", "package"),
    [
        (H100, "580.95.05", "cuda-toolkit-13-0=13.0.2-1"),
        (H100, "620.70.06", "cuda-toolkit-13-5=13.5.0-1"),
        (H100, "570.86.15", "cuda-toolkit-12-4=12.4.1-1"),
        (V100, "580.95.05", "cuda-toolkit-12-9=12.9.1-1"),
    ],
)
def test_the_default_is_the_newest_that_driver_and_gpu_support(gpu, installed, package):
    work = install(installed=installed, gpus=[gpu])
    assert (work.packages, work.notices) == ([package], [])


def test_before_the_driver_is_there_the_planned_one_counts():
    assert (
        home(install(installed=None, planned_driver=Driver("595.58.03", "open", "nvidia")))
        == "/usr/local/cuda-13.2"
    )


def test_a_toolkit_newer_than_its_driver_comes_with_a_warning():
    work = install(cuda_version=13.2)
    assert work.packages == ["cuda-toolkit-13-2=13.2.0-1"]
    assert "PTX" in work.notices[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuda_version": "13.0", "gpus": [V100]}, "no longer builds for Volta.*nearest possible is 12.9"),
        ({"cuda_version": "12.4", "gpus": [B200]}, "too old for Blackwell.*nearest possible is 12.9"),
        (
            {"cuda_version": "13.0", "installed": "575.57.08"},
            "needs driver branch 580.*nearest possible is 12.9",
        ),
        ({"cuda_version": "12.7"}, "not in the repository.*nearest possible is 12.9"),
        ({"cuda_extra_versions": ["13.0"], "gpus": [V100]}, "CUDA 13.0 no longer builds for Volta"),
        ({"cuda_extra_versions": {"a": "12.9"}}, "cuda_extra_versions is"),
        ({"cuda_nccl": "latest"}, "cuda_nccl is 'latest'"),
        ({"cuda_nccl": True}, "no NCCL for CUDA 13.0"),
        ({"cuda_version": 13}, 'Write it like "13.0"'),
    ],
)
def test_an_impossible_toolkit_is_refused(options, message):
    with pytest.raises(Refusal, match=message):
        install(**options)


def test_an_installed_toolkit_stays_without_reading_the_repository():
    work = install(packages={"cuda-toolkit-12-9": "12.9.1-1"}, listing=offline)
    assert (work.packages, home(work)) == ([], "/usr/local/cuda-12.9")


def test_an_installed_toolkit_that_cannot_work_is_reported():
    work = install(packages={"cuda-toolkit-13-0": "13.0.2-1"}, gpus=[V100], listing=offline)
    assert "13.0 no longer builds for Volta" in work.notices[0]


def test_a_node_without_a_gpu_is_left_alone():
    assert install(gpus=[], listing=offline).states == []


def test_without_any_driver_the_default_branch_counts():
    work = install(installed=None)
    assert (home(work), "No driver is installed" in work.notices[0]) == ("/usr/local/cuda-13.0", True)


def test_an_extra_toolkit_never_becomes_the_one_on_the_path():
    first = install(cuda_extra_versions=["13.2"])
    assert (home(first), len(first.packages)) == ("/usr/local/cuda-13.0", 2)
    both = {"cuda-toolkit-13-0": "13.0.2-1", "cuda-toolkit-13-2": "13.2.0-1"}
    assert home(install(cuda_extra_versions=["13.2"], packages=both)) == home(first)
    assert home(install(packages=both, texts={PROFILE: f"export CUDA_HOME={home(first)}\n"})) == home(first)


NCCL = [
    "2.27.5-1+cuda12.9",
    "2.28.9-1+cuda12.4",
    "2.28.9-1+cuda12.9",
    "2.28.9-1+cuda13.0",
    "2.32.6-1+cuda13.5",
]


@pytest.mark.parametrize(
    ("toolkit", "asked", "version"),
    [
        ("12.9", True, NCCL[2]),
        ("12.9", "2.27.5", NCCL[0]),
        ("12.4", "true", NCCL[1]),
        ("13.2", True, NCCL[3]),
    ],
)
@pytest.mark.parametrize("names", [("libnccl2", "libnccl-dev"), ("libnccl", "libnccl-devel")])
def test_nccl_is_built_for_the_toolkit_or_the_nearest_below_it(toolkit, asked, version, names):
    work = install(
        cuda_version=toolkit, cuda_nccl=asked, listing={**LISTINGS["debian12"], **dict.fromkeys(names, NCCL)}
    )
    assert work.packages[1:] == [f"{name}={version}" for name in names]


def test_a_library_for_another_cuda_stays_and_is_reported():
    work = install(
        cuda_nccl=True, packages={"cuda-toolkit-13-0": "13.0.2-1", "libnccl2": NCCL[0]}, listing=offline
    )
    assert "NCCL 2.27.5 for CUDA 12 stays" in held_back(work)[0]


@pytest.mark.parametrize(
    ("node", "default", "added"),
    [
        ({"cuda_toolkits": ["12.6", "12.8", "12.9", "13.0"]}, "13.0", []),
        ({"cuda_toolkits": ["12.6", "12.8"]}, "12.8", []),  # which the repository lacks
        ({"cuda_toolkits": ["12.9", "13.0"], "gpus": [V100]}, "12.9", []),
        ({"cuda_toolkits": ["12.9", "13.2"]}, "12.9", []),  # The driver lacks a part of 13.2.
        (
            {"cuda_toolkits": ["12.9", "13.0"], "cuda_version": "12.9", "cuda_extra_versions": ["13.0"]},
            "12.9",
            [],
        ),
        ({"cuda_toolkits": ["13.0"], "packages": {"cuda-compat-13-0": "580.95.05-1"}}, "13.0", []),
        ({"cuda_toolkits": ["12.4"], "gpus": [B200]}, "13.0", ["13-0"]),
        ({"cuda_toolkits": ["12.9"], "cuda_extra_versions": ["12.9"]}, "13.0", ["13-0"]),
        ({"cuda_toolkits": ["12.9"], "cuda_version": "13.0"}, "13.0", ["13-0"]),
        (
            {"cuda_toolkits": ["12.9"], "cluster_versions": {"cuda": [ClusterVersion("a", ["13.0"])]}},
            "13.0",
            ["13-0"],
        ),
        (
            {
                "cuda_toolkits": ["12.8", "13.0"],
                "cluster_versions": {"cuda": [ClusterVersion("a", ["12.8"])]},
            },
            "12.8",
            [],
        ),
        ({"cuda_toolkits": ["12.9.old"]}, "13.0", ["13-0"]),
    ],
)
def test_a_runfiles_toolkit_is_used_and_never_overwritten(node, default, added):
    work = install(**node)
    assert home(work) == f"/usr/local/cuda-{default}"
    assert [each.partition("=")[0] for each in work.packages] == [f"cuda-toolkit-{each}" for each in added]


@pytest.mark.parametrize(
    "chosen",
    [
        {"texts": {PROFILE: "export CUDA_HOME=/usr/local/cuda-12.8\n"}},
        {"cluster_versions": {"cuda": [ClusterVersion(LOCK_FILE, ["12.8"])]}},
    ],
)
def test_a_runfiles_toolkit_that_was_chosen_stays_without_reading_the_repository(chosen):
    work = install(cuda_toolkits=["12.8", "13.0"], listing=offline, **chosen)
    assert (work.packages, home(work)) == ([], "/usr/local/cuda-12.8")


@pytest.mark.parametrize("state", ["packages", "unfinished_packages"])
def test_half_a_packaged_toolkit_is_not_taken_for_a_runfiles(state):
    work = install(cuda_toolkits=["13.0"], **{state: {"cuda-nvcc-13-0": "13.0.88-1"}})
    assert work.packages == ["cuda-toolkit-13-0=13.0.2-1"]


def test_extra_toolkits_may_be_given_as_on_the_command_line():
    assert (
        install(cuda_extra_versions="12.4,12.9").packages
        == install(cuda_extra_versions=["12.4", "12.9"]).packages
    )


def test_the_link_follows_the_default_toolkit_and_is_otherwise_left_alone():
    first = install()
    assert links(first) == {LINK: "/usr/local/cuda-13.0"}
    packages = {"cuda-toolkit-13-0": "13.0.2-1"}
    node = {
        "packages": packages,
        "held_packages": list(packages),
        "texts": {PROFILE: first.texts[PROFILE]},
        "fingerprints": fingerprints(first),
    }
    assert links(install(**node)) == links(first)
    assert not any(install(changed_at={LINK: 1.0}, listing=offline, **node).differences)
    assert links(install(cuda_version="12.9", changed_at={LINK: 1.0}, **node)) == {
        LINK: "/usr/local/cuda-12.9"
    }


def test_a_toolkit_that_came_with_the_image_is_held():
    work = install(packages={"cuda-toolkit-12-9": "12.9.1-1"}, listing=offline)
    assert re.fullmatch(package_change(work).hold, "cuda-toolkit-12-9")


def test_an_upgrade_replaces_a_library_for_another_cuda():
    work = install(
        cuda_nccl=True,
        upgrading=True,
        packages={"cuda-toolkit-13-0": "13.0.2-1", "libnccl2": NCCL[0]},
        listing={**LISTINGS["debian12"], **dict.fromkeys(("libnccl2", "libnccl-dev"), NCCL)},
        cluster_versions={"nccl": [ClusterVersion("a", ["2.27.5"])]},
    )
    assert (package_change(work).replaced, work.packages[0]) == (["libnccl2"], f"libnccl2={NCCL[3]}")


def test_the_lock_file_comes_before_the_toolkit_on_the_path():
    work = install(
        packages={"cuda-toolkit-12-9": "12.9.1-1", "cuda-toolkit-13-0": "13.0.2-1"},
        texts={PROFILE: "export CUDA_HOME=/usr/local/cuda-13.0\n"},
        cluster_versions={"cuda": [ClusterVersion(LOCK_FILE, ["12.9"])]},
    )
    assert home(work) == "/usr/local/cuda-12.9"


@pytest.mark.parametrize(("asked", "is_reported"), [("2.32.6", True), ("2.28.9", False), (True, False)])
def test_a_library_in_another_release_stays_and_is_reported(asked, is_reported):
    packages = {"cuda-toolkit-13-0": "13.0.2-1", "libnccl2": NCCL[3]}
    work = install(cuda_nccl=asked, packages=packages, listing=offline)
    assert (work.packages, bool(held_back(work))) == ([], is_reported)
