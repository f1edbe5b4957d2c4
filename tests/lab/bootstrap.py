"""What the lab's images share: how mmdebstrap makes them, and their mirrors of downloaded packages."""

from pathlib import Path

from .host import run

HOOKS = (
    'chroot "$1" useradd --create-home --shell /bin/bash admin',
    'chroot "$1" apt-get clean',
)
DOWNLOAD = 'chroot "$1" apt-get install --yes --download-only --no-install-recommends'


def options_for(installed: str, *hooks: str) -> tuple[str, ...]:
    """They are the key of an image in the cache, so any change builds every image again."""
    return (
        "--mode=root",
        "--variant=apt",
        f"--include={installed}",
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--dpkgopt=path-exclude=/usr/share/man/*",
        *(f"--customize-hook={hook}" for hook in hooks),
    )


def hosts_mirrors(label: str) -> list[str]:
    return run("apt-get", "indextargets", "--format=$(REPO_URI)", f"Label: {label}").split()


def index(mirror: Path) -> None:
    # apt escapes an epoch's colon in a file's name, and the web server would unescape it.
    for package in mirror.glob("*%3a*"):
        package.rename(package.with_name(package.name.replace("%3a", ".")))
    (mirror / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=mirror))
    (mirror / "Release").write_text(run("apt-ftparchive", "release", ".", cwd=mirror))
