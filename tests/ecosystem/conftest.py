import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.integration.building import COLLECTION, build_tarball, commit_work_tree

# `make ecosystem` puts them beside the other tools, with which they cannot share an environment.
CHECKERS = Path(sys.prefix, "checkers")


@dataclass(frozen=True)
class Copy:
    """The tarball, unpacked where the checkers expect a collection. They do not follow a clone's links."""

    home: Path

    @property
    def root(self):
        return self.home / COLLECTION

    def run(self, program, *arguments, **settings):
        environment = {
            "PATH": f"{CHECKERS}/bin{os.pathsep}{os.defpath}",
            "HOME": str(self.home),
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(self.home),
        }
        return subprocess.run(
            [CHECKERS / "bin" / program, *arguments],
            cwd=self.root,
            env=environment | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def check(self, *command, **settings):
        result = self.run(*command, **settings)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def files(self, pattern):
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob(pattern))


@pytest.fixture(scope="session")
def checkers():
    assert CHECKERS.exists(), "Run these tests with `make ecosystem`, which installs the checkers."
    [site_packages] = CHECKERS.glob("lib/python*/site-packages")
    return site_packages


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    folder = commit_work_tree(tmp_path_factory.mktemp("source"))
    # Galaxy refuses a collection without an address, and this one has none yet.
    metadata = {"repository": "https://example.com/unpublished"}
    metadata |= yaml.safe_load((folder / "galaxy.yml").read_text())
    (folder / "galaxy.yml").write_text(yaml.safe_dump(metadata))
    return folder


@pytest.fixture(scope="session")
def tarball(source, tmp_path_factory):
    return build_tarball(source, tmp_path_factory.mktemp("dist"))


@pytest.fixture
def copy(checkers, source, tarball, tmp_path):
    unpacked = Copy(tmp_path)
    with tarfile.open(tarball) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        archive.extractall(unpacked.root)
    shutil.copy(source / "galaxy.yml", unpacked.root)
    return unpacked
