"""Real RPM packages from the same descriptions as the Debian ones, and dnf repositories of them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..host import run, write
from .debs import Package, lay_out
from .signing import Key

MODULE = "nvidia-driver"
DEFAULT_STREAM = "open-dkms"

# A script runs once the old version's files are gone, as it does under dpkg.
_SCRIPTS = {"DEBIAN/postinst": "%posttrans", "DEBIAN/prerm": "%preun"}
_RENAMED = {
    r"nvidia-fabricmanager-5\d\d": "nvidia-fabric-manager",
    r"(libnvidia-fmdrv|libnvidia-imex)1": r"\1",
    "libibumad3": "libibumad",
    "libnccl2": "libnccl",
    r"(libnccl|libcudnn9)-dev": r"\1-devel",
}
_MACROS = (
    "_build_id_links none",
    "__os_install_post %{nil}",
    "_binary_payload w0.ufdio",
    "_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm",
    "_wrong_version_format_terminate_build 0",  # The host's kernel release can have any form.
)


@dataclass(frozen=True)
class Rpm(Package):
    tags: tuple[str, ...] = ()  # further lines of the spec file, such as "Provides: x"
    architecture: str = "x86_64"


@dataclass(frozen=True)
class Content:
    packages: Sequence[Package]
    streams: Mapping[str, Sequence[Package]] = field(default_factory=dict)  # of the module nvidia-driver


def renamed(package: Package) -> Package:
    """Under the names that RPM repositories use."""

    def rename(text: str) -> str:
        for debian, rpm in _RENAMED.items():
            text = re.sub(rf"\b{debian}\b", rpm, text)
        return text

    return replace(package, name=rename(package.name), depends=tuple(map(rename, package.depends)))


def build_repository(content: Content, key: Key, folder: Path) -> None:
    build(content.packages, folder)
    key.sign_rpms(folder.glob("*.rpm"))
    run("createrepo_c", "--no-database", folder)
    if content.streams:
        write(folder / "modules.yaml", _modules(content.streams))
        run("modifyrepo_c", "--mdtype=modules", folder / "modules.yaml", folder / "repodata")


def build(packages: Iterable[Package], folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        specs = [_write_spec(package, Path(scratch, str(index))) for index, package in enumerate(packages)]
        macros = (f"--define={macro}" for macro in (*_MACROS, f"_topdir {scratch}", f"_rpmdir {folder}"))
        run("rpmbuild", "-bb", "--quiet", "--nodeps", f"--dbpath={scratch}", *macros, *specs)


def _write_spec(package: Package, tree: Path) -> Path:
    epoch, version, release = _parts(package.version)
    lines = [
        f"Name: {package.name}",
        *([f"Epoch: {epoch}"] if epoch != "0" else []),
        f"Version: {version}",
        f"Release: {release}",
        f"BuildArch: {_architecture(package)}",
        "Summary: A stand-in for tests",
        "License: GPL-3.0-or-later",
        "AutoReqProv: no",
        *(f"Requires: {_dependency(each)}" for each in package.depends),
        *(f"{tag}: {package.replaces}" for tag in ("Provides", "Conflicts") if package.replaces),
        *(package.tags if isinstance(package, Rpm) else ()),
        "%description",
    ]
    files = {path: text for path, text in package.files.items() if not path.startswith("DEBIAN/")}
    lay_out(files, tree)
    if files:
        lines += ["%install", f"cp -a {tree}/. %{{buildroot}}"]
    lines += [
        "%files",
        *(("%config(noreplace) /" if path.startswith("etc/") else "/") + path for path in files),
    ]
    for path, section in _SCRIPTS.items():
        if path in package.files:
            # NVIDIA's scripts never fail a transaction.
            lines += [section, "(", str(package.files[path]).replace("%", "%%"), ") || :"]
    spec = tree.with_suffix(".spec")
    write(spec, "\n".join(lines) + "\n")
    return spec


def _dependency(debian: str) -> str:
    choices = [re.sub("[()]", "", each).strip() for each in debian.split("|")]
    return choices[0] if len(choices) == 1 else f"({' or '.join(choices)})"


def _parts(full_version: str) -> tuple[str, str, str]:
    epoch, _, rest = full_version.rpartition(":")
    version, _, release = rest.partition("-")
    return epoch or "0", version, release or "1"


def _architecture(package: Package) -> str:
    return package.architecture if isinstance(package, Rpm) else "x86_64"


def _modules(streams: Mapping[str, Sequence[Package]]) -> str:
    documents = [
        *(("modulemd", 2, _stream(*each)) for each in streams.items()),
        ("modulemd-defaults", 1, {"module": MODULE, "stream": DEFAULT_STREAM}),
    ]
    return "".join(
        f"---\ndocument: {kind}\nversion: {version}\ndata: {json.dumps(data)}\n...\n"
        for kind, version, data in documents
    )


def _stream(name: str, packages: Sequence[Package]) -> dict[str, object]:
    artifacts = [
        "{}-{}:{}-{}.{}".format(each.name, *_parts(each.version), _architecture(each)) for each in packages
    ]
    return {
        "name": MODULE,
        "stream": name,
        "version": 1,
        "context": "00000000",
        "arch": "x86_64",
        "summary": f"Nvidia driver for {name} branch",
        "description": "A stand-in for tests",
        "license": {"module": ["MIT"]},
        "profiles": {"default": {"rpms": sorted({each.name for each in packages})}},
        "artifacts": {"rpms": artifacts},
    }
