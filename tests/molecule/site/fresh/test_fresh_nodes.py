"""What must leave new nodes untouched."""

import pytest

from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario

lab = Scenario(REPOSITORY / "terraform_state.yml", REPOSITORY / "site.yml")


@pytest.fixture(autouse=True)
def nothing_changes():
    def files():
        listing = "find /etc /boot /var/lib/apt /var/lib/dpkg/status /var/lib/gpufleet -printf '%p %C@\\n'"
        return {(name, line) for name in lab.hosts for line in lab[name].run(listing).stdout.splitlines()}

    files()  # overlayfs marks a folder when it first looks into it, which changes the folder's time.
    before = files()
    yield
    assert files() == before


def test_check_mode_shows_the_whole_plan():
    run = lab.play("--check", "--diff")

    assert run.changed == set(lab.hosts)
    for planned in (
        "nvidia-kernel-open-dkms=580.196.07-1",
        "cuda-toolkit-13-0=13.0.2-1",
        "nvidia-container-toolkit=1.20.2-1",
        "nvidia-fabricmanager=580.196.07-1",
        "+NodeName=lab-h100-[0-1] Name=gpu Type=h100 File=/dev/nvidia[0-7]",
    ):
        assert planned in run.text
    assert "h100 (lab-h100-[0-1]): driver 580.196.07, CUDA 13.0" in run.plan
    assert run.output.count("+blacklist nouveau") == 1


def test_a_cuda_that_the_driver_cannot_run_is_refused_before_the_driver_is_installed():
    run = lab.play("--limit=lab-l4-0", nvidia_driver_branch=575, cuda_version="13.0", fails=True)

    assert "CUDA 13.0 needs driver branch 580 or later" in run.text
    assert "The nearest possible is 12.9" in run.text
