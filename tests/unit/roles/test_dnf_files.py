import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.dnf import SOURCE_FILE, STREAM_FILE
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.versionlock import LIST_FILE, Locks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import V100, boot, driver, kernel, offline
from tests.unit.roles.gpu_stack import install_driver, package_change

OLD, NEW = "3:580.95.05-1.el9", "3:595.58.03-1.el9"
OPEN = "kmod-nvidia-open-dkms"
LISTING = {
    **{name: [OLD, NEW] for name in (OPEN, "kmod-nvidia-latest-dkms", "nvidia-driver-cuda", "libnvidia-ml")},
    "nvidia-fabricmanager": ["580.95.05-1", "595.58.03-1.el9"],
    "libnvidia-container1": ["1.20.2-1"],
    "cuda-compat-13-0": ["580.95.05-1.el9"],
}
STREAMS = ("580", "580-open", "580-dkms", "open-dkms")
EL9 = "5.14.0-570.el9.x86_64"
OWN = {"dkms": ["3.2.1-1.el9"], "kernel-devel": ["5.14.0-570.el9", "5.14.0-611.el9"]}
INSTALLED = {
    "packages": {OPEN: OLD, "nvidia-driver-cuda": OLD, "dkms": "3.2.1-1.el9"},
    "programs": ["nvidia-smi", "nvidia-persistenced"],
    "driver": driver("580.95.05", "580.95.05"),
    "boot": boot(kernel(EL9, module="580.95.05", headers=True)),
}


def install(**changes):
    usual = {"os": "rocky 9.6", "listing": LISTING, "own": OWN, "streams": STREAMS, "boot": boot(kernel(EL9))}
    return install_driver(**(usual | changes))


def dnf_files(work):
    return {path: text for path, text in work.texts.items() if not path.startswith("/etc/modprobe.d/")}


def enabled(stream, profiles=""):
    return f"[nvidia-driver]\nname=nvidia-driver\nstream={stream}\nprofiles={profiles}\nstate=enabled\n"


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({}, enabled("580-open")),
        ({"gpus": [V100]}, enabled("580-dkms")),
        ({"nvidia_driver_branch": 595}, enabled("open-dkms")),
        ({"package_files": {STREAM_FILE: enabled("latest", "fm")}}, enabled("580-open", "fm")),
        (
            {"package_files": {STREAM_FILE: enabled("580-open").replace("=enabled", "=disabled")}},
            enabled("580-open"),
        ),
        ({"package_files": {STREAM_FILE: enabled("580-open", "default")}}, None),
        ({"streams": ()}, None),
    ],
)
def test_the_drivers_stream_is_enabled_where_there_are_streams(changes, text):
    assert install(**changes).texts.get(STREAM_FILE) == text


def test_a_mirror_that_would_hide_the_driver_is_refused():
    with pytest.raises(Refusal, match="lacks the stream 580-dkms"):
        install(gpus=[V100], streams=["open-dkms"])


def test_the_drivers_packages_are_awaited_in_its_release_and_the_users_lines_stay():
    work = install(package_files={LIST_FILE: "# mine\nkernel-0:5.14.0-570.el9.*"})

    assert Locks.parse(work.texts[LIST_FILE]) == Locks(
        ["# mine", "kernel-0:5.14.0-570.el9.*"],
        awaited={
            **dict.fromkeys((OPEN, "kmod-nvidia-latest-dkms", "nvidia-driver-cuda", "libnvidia-ml"), OLD),
            "nvidia-fabricmanager": "580.95.05-1",
        },
    )


def test_a_converged_node_needs_no_repository_and_follows_only_a_new_proxy():
    files = dnf_files(install())
    [url] = (line.removeprefix("baseurl=") for line in files[SOURCE_FILE].splitlines() if "baseurl" in line)
    converged = {
        **INSTALLED,
        "listing": offline,
        "package_files": files,
        "package_sources": {SOURCE_FILE: [url]},
    }

    assert dnf_files(install(**converged)) == {}
    assert dnf_files(
        install(**converged, nvidia_driver_repository={"proxy": "http://proxy.example:3128"})
    ) == {SOURCE_FILE: files[SOURCE_FILE] + "proxy=http://proxy.example:3128\n"}


def test_what_a_failed_replacement_wrote_is_taken_back():
    before = {LIST_FILE: Locks(held={OPEN: OLD}).text(), STREAM_FILE: enabled("580-open")}
    written = install(
        **INSTALLED,
        package_files=before,
        nvidia_driver_branch=595,
        nvidia_driver_replace=True,
        streams=["595-open"],
    ).texts
    assert Locks.parse(written[LIST_FILE]).held == {OPEN: OLD}

    assert dnf_files(install(**INSTALLED, package_files=written, listing=offline)) == before


def test_precompiled_modules_keep_their_stream_and_get_a_warning():
    packages = {"kmod-nvidia-580.95.05-5.14.0-570": OLD, "nvidia-driver-cuda": OLD}
    work = install(**INSTALLED | {"packages": packages}, package_files={STREAM_FILE: enabled("580")})

    assert STREAM_FILE not in work.texts
    assert "a new kernel would have none" in work.notices[0]


@pytest.mark.parametrize(
    ("os", "release", "names", "wanted"),
    [
        ("rocky 9.6", EL9, "kernel-devel kernel-devel-matched kernel-debug-devel kernel-modules-extra", 2),
        ("rhel 9.6", "5.14.0-570.el9.aarch64+64k", "kernel-64k-devel kernel-devel", 1),
        ("amzn 2023", "6.12.64-87.122.amzn2023.x86_64", "kernel6.12-devel kernel6.12-modules-extra", 2),
    ],
)
def test_headers_are_those_of_the_running_kernel(os, release, names, wanted):
    version = "1:" + release.rpartition(".")[0]
    own = {"dkms": ["3.2.1-1"], **{name: [version, "7.0-1"] for name in names.split()}}

    work = install(os=os, own=own, boot=boot(kernel(release)))

    assert package_change(work).prerequisites[:-1] == [f"{name}={version}" for name in names.split()[:wanted]]


def test_another_vendors_kernel_is_found_by_what_its_headers_provide():
    release = "6.12.9-1.el9.elrepo.x86_64"
    work = install(own={**OWN, "kernel-devel-uname-r": [EL9, release]}, boot=boot(kernel(release)))

    assert package_change(work).prerequisites[0] == f"kernel-devel-uname-r={release}"
    with pytest.raises(Refusal, match="has its headers"):
        install(own={**OWN, "kernel-devel-uname-r": [EL9]}, boot=boot(kernel(release)))


def test_dkms_comes_from_epel_which_rhel_has_no_package_for():
    headers = {"kernel-devel": OWN["kernel-devel"]}

    assert (
        "epel-release" in package_change(install(own={**headers, "epel-release": ["9-10.el9"]})).prerequisites
    )
    with pytest.raises(Refusal, match="Enable EPEL"):
        install(os="rhel 9.6", own=headers)
