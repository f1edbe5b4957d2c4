"""`site` from a user's own folder, with the collection installed into an empty Python environment."""

import shutil
import subprocess
import sys

import pytest

from tests.integration.building import (
    COLLECTION,
    REPOSITORY,
    build_tarball,
    build_wheel,
    commit_work_tree,
    git_url,
    loaded_from,
    run,
)
from tests.molecule.scenario import Run, Scenario

lab = Scenario(REPOSITORY / "terraform_state.yml", REPOSITORY / "site.yml")

NODE, FILE = "lab-l4-0", "/etc/profile.d/gpufleet-cuda.sh"


def new_environment(home, requirement):
    """It has the requirement and what that declares. Returns its site-packages."""
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=home)
    # Not through `run`, since the caller's settings say where pip's index is.
    pip = [sys.executable, "-m", "pip", "--python", home / "venv/bin/python", "install", "--quiet"]
    pins = ["--constraint", REPOSITORY / "constraints.txt"]
    subprocess.run([*pip, "--no-compile", *pins, requirement], check=True)
    [site_packages] = home.glob("venv/lib/python*/site-packages")
    return site_packages


def from_the_wheel(repository, home):
    return new_environment(home, build_wheel(repository, home, "--wheel"))


def from_a_git_url(repository, home):
    return new_environment(home, git_url(repository))


def from_the_tarball(repository, home):
    new_environment(home, "ansible-core")
    tarball = build_tarball(repository, home)
    run(home / "venv/bin/ansible-galaxy", "collection", "install", "--offline", tarball, cwd=home)
    return home / ".ansible/collections"


def write_project(folder):
    shutil.copy(REPOSITORY / "tests/fixtures/example/terraform.tfstate", folder)
    shutil.copytree(REPOSITORY / "group_vars", folder / "group_vars")
    (folder / "fleet.yml").write_text("plugin: gpufleet.cluster.terraform_state\n")
    (folder / "ansible.cfg").write_text("[connection]\npipelining = true\n")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return commit_work_tree(tmp_path_factory.mktemp("repository"))


@pytest.mark.parametrize("install", [from_the_wheel, from_the_tarball, from_a_git_url])
def test_site_repairs_a_node(install, repository, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")  # a short path, for SSH's sockets
    collections = install(repository, home)
    write_project(home)
    right = lab[NODE].file(FILE).content
    lab[NODE].check_output(f"truncate --size=0 {FILE}")

    site = [home / "venv/bin/ansible-playbook", "-vvvv", "-i", "fleet.yml", "gpufleet.cluster.site"]
    output = run(*site, "--limit", NODE, cwd=home)

    assert loaded_from(output) == {collections / COLLECTION}
    assert Run(0, output).changed == {NODE}
    assert lab[NODE].file(FILE).content == right
