"""The real apt and dpkg, on a root of their own."""

import shutil
import subprocess
from hashlib import sha256

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import apt, commands
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import NodeError

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="apt is not installed")

DEPENDS = {"toolkit": "compiler, libs", "compiler": "runtime", "runtime": "", "libs": "", "stray": "absent"}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Leaves a package as a dpkg does that dies before it gets to the dependencies."""
    for folder in ("repo", "source/DEBIAN", "etc/apt", "var/cache/apt", "var/lib/dpkg", "var/log/apt"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "var/lib/apt").mkdir()
    (tmp_path / "source/DEBIAN").chmod(0o755)
    stanzas = []
    for name, depends in DEPENDS.items():
        for version in "12":
            control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
            control += f"Depends: {depends}\n" if depends else ""
            (tmp_path / "source/DEBIAN/control").write_text(control)
            deb = tmp_path / f"repo/{name}_{version}.deb"
            subprocess.run(["dpkg-deb", "--build", tmp_path / "source", deb], check=True, capture_output=True)
            size, digest = deb.stat().st_size, sha256(deb.read_bytes()).hexdigest()
            stanzas.append(f"{control}Filename: ./{deb.name}\nSize: {size}\nSHA256: {digest}\n")
    (tmp_path / "repo/Packages").write_text("\n".join(stanzas))
    (tmp_path / "var/lib/dpkg/status").touch()
    (tmp_path / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{tmp_path}/repo ./\n")
    options = [f"--root={tmp_path}", f"--log={tmp_path}/dpkg.log", "--force-not-root,bad-path"]
    (tmp_path / "apt.conf").write_text(
        f'Dir "{tmp_path}"; Dir::State::status "{tmp_path}/var/lib/dpkg/status";\n'
        + "".join(f'DPkg::Options:: "{each}";\n' for each in options)
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path / "var/lib/dpkg"))
    monkeypatch.setattr(apt, "_POLICY", tmp_path / "policy-rc.d")
    monkeypatch.setattr(apt, "_LOCKS", ())
    monkeypatch.setattr(apt, "_ROOM_TO_BUILD", 0)
    return lambda name: subprocess.run(
        ["dpkg", *options, "--unpack", tmp_path / f"repo/{name}_1.deb"], check=True, capture_output=True
    )


def test_an_installation_that_died_while_unpacking_is_finished_in_its_versions(unpack):
    unpack("compiler")
    apt.change([], ["toolkit=1", "compiler=1", "runtime=1"], [])
    assert apt.installed(["*"]) == ({"toolkit": "1", "compiler": "1", "runtime": "1", "libs": "2"}, {})


def test_a_replacement_that_died_is_finished_in_spite_of_the_holds(unpack):
    apt.change([], ["libs=1"], [])
    apt.hold(["libs"])
    unpack("toolkit")
    apt.change([], ["toolkit=1", "libs=2"], ["libs", "toolkit"])
    assert apt.installed(["toolkit", "libs"]) == ({"toolkit": "1", "libs": "2"}, {})


@pytest.mark.parametrize("replaced", [[], ["libs"]])
def test_someone_elses_broken_package_is_not_removed(unpack, replaced):
    unpack("stray")
    with pytest.raises(NodeError, match="stray"):
        apt.change([], ["libs=1"], replaced)
    assert apt.installed(["*"]) == ({}, {"stray": "1"})


@pytest.mark.usefixtures("unpack")
def test_way_is_made_only_between_the_download_and_the_installation(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "_PAUSES", ())
    found = []
    (tmp_path / "repo/libs_2.deb").unlink()
    with pytest.raises(NodeError, match="could not download"):
        apt.change([], ["libs=2"], [], lambda: found.append("too early"))
    apt.change([], ["libs=1"], [], lambda: found.append(apt.installed(["*"])[0]))
    assert (found, apt.installed(["*"])[0]) == ([{}], {"libs": "1"})
