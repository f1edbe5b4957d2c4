"""Every way of getting the collection gives the same, working collection. Nothing here uses the network."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.integration.building import (
    COLLECTION,
    LOCAL_FILES,
    REPOSITORY,
    build_tarball,
    build_wheel,
    commit_work_tree,
    git_url,
    loaded_from,
    run,
)

EXAMPLE_STATE = REPOSITORY / "tests/fixtures/example/terraform.tfstate"
EXAMPLE_HOSTS = {"lab-controller", "lab-login", "lab-h100-0", "lab-h100-1", "lab-l4-0"}
SITE_ROLES = {"nvidia_driver", "cuda", "container_toolkit", "fabric_manager", "slurm"}

CONTENT = ("docs", "meta", "playbooks", "plugins", "roles")


@dataclass(frozen=True)
class Installation:
    root: Path
    environment: dict[str, str]
    """What tells Ansible where to look."""


def clone(repository, scratch):
    run("git", "clone", repository, "clone", cwd=scratch)
    return scratch / "clone"


def pip_install(requirement, scratch):
    site_packages = scratch / "site-packages"
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site_packages, requirement, cwd=scratch)
    return Installation(site_packages / COLLECTION, {"PYTHONPATH": str(site_packages)})


def galaxy_install(requirement, scratch):
    environment = {"ANSIBLE_COLLECTIONS_PATH": str(scratch / "collections")}
    run("ansible-galaxy", "collection", "install", "--offline", requirement, cwd=scratch, **environment)
    return Installation(scratch / "collections" / COLLECTION, environment)


def bare_clone(repository, scratch):
    checkout = clone(repository, scratch)
    environment = {"ANSIBLE_CONFIG": str(checkout / "ansible.cfg")}
    return Installation(checkout / "collections" / COLLECTION, environment)


def wheel_file(repository, scratch):
    return pip_install(build_wheel(repository, scratch, "--wheel"), scratch)


def wheel_file_from_sdist(repository, scratch):
    # With no target named, `build` makes the sdist and then the wheel from it.
    return pip_install(build_wheel(repository, scratch), scratch)


def wheel_from_git(repository, scratch):
    return pip_install(git_url(repository), scratch)


def galaxy_tarball(repository, scratch):
    return galaxy_install(build_tarball(repository, scratch), scratch)


def galaxy_from_git(repository, scratch):
    return galaxy_install(git_url(repository), scratch)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return commit_work_tree(tmp_path_factory.mktemp("repository"))


@pytest.fixture(
    scope="module",
    params=[bare_clone, wheel_file, wheel_file_from_sdist, wheel_from_git, galaxy_tarball, galaxy_from_git],
)
def installation(request, repository, tmp_path_factory):
    return request.param(repository, tmp_path_factory.mktemp(request.param.__name__))


@pytest.fixture
def project(tmp_path):
    """A user's own folder, away from any clone."""
    inventory = {"plugin": "gpufleet.cluster.terraform_state", "sources": [str(EXAMPLE_STATE)]}
    (tmp_path / "fleet.yml").write_text(yaml.safe_dump(inventory))
    return tmp_path


def content_of(root):
    return {
        str(path.relative_to(root)): path.read_bytes()
        for folder in CONTENT
        for path in (root / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def hosts_in(graph):
    return set(re.findall(r"\|--([^@\s]+)$", graph, re.MULTILINE))


def test_holds_the_same_content_as_the_tree(installation, repository):
    assert content_of(installation.root) == content_of(repository)


def test_holds_nothing_that_belongs_to_a_checkout(installation):
    unwanted = ("tests", "collections", ".git", *LOCAL_FILES)
    assert [name for name in unwanted if os.path.lexists(installation.root / name)] == []


def test_holds_no_broken_or_looping_link(installation):
    links = [path for path in installation.root.rglob("*") if path.is_symlink()]
    assert [link for link in links if not link.exists() or link.resolve() in link.parents] == []


def test_inventory_reads_the_example_state(installation, project):
    command = ["ansible-inventory", "-vvvv", "-i", "fleet.yml", "--graph"]
    output = run(*command, cwd=project, **installation.environment)
    assert loaded_from(output) == {installation.root}
    assert hosts_in(output) == EXAMPLE_HOSTS


def test_site_finds_its_roles(installation, project):
    command = ["ansible-playbook", "-vvvv", "-i", "fleet.yml", "gpufleet.cluster.site", "--list-tasks"]
    output = run(*command, cwd=project, **installation.environment)
    assert loaded_from(output) == {installation.root}
    roles = run("ansible-doc", "--type=role", "--list", "--json", cwd=project, **installation.environment)
    included = set(re.findall(r"Run the role (\w+)", output))
    assert SITE_ROLES <= included <= set(re.findall(r'"gpufleet\.cluster\.(\w+)"', roles))


def test_a_clone_runs_its_own_example_with_no_setup(repository, tmp_path):
    checkout = clone(repository, tmp_path)
    command = ["ansible-playbook", "-vvvv", "-i", "terraform_state.yml", "site.yml", "--list-hosts"]
    output = run(*command, cwd=checkout)
    assert loaded_from(output) == {checkout / "collections" / COLLECTION}
    assert set(output.split()) >= EXAMPLE_HOSTS
