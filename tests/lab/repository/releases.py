"""The driver releases that the stand-in repositories hold."""

from dataclasses import dataclass

from ..images import Image
from .debs import Files, Package

# Each release, and the CUDA that it came with.
CUDA_OF = {
    "575.57.08": "12.9",
    "580.95.05": "13.0",
    "580.126.20": "13.0",
    "580.196.07": "13.0",
    "595.112.07": "13.2",
    "615.71.10": "13.4",
    "620.70.06": "13.5",
}
_FIRST_BRANCH = {"debian13": 590}


@dataclass(frozen=True)
class Release:
    number: str
    on_ubuntu: bool

    @property
    def branch(self) -> int:
        return int(self.number.partition(".")[0])

    def version(self, *, of_fabric: bool = False) -> str:
        if not self.on_ubuntu:
            return f"{self.number}-1"
        if tuple(map(int, self.number.split("."))) >= (580, 196):
            return f"{self.number}-1ubuntu1"
        return f"{self.number}-1" if of_fabric else f"{self.number}-0ubuntu1"

    def package(self, name: str, *depends: str, files: Files | None = None, replaces: str = "") -> Package:
        """In `depends`, a trailing `=` or `>=` ties a name to this release."""
        tied = (
            f"{each.rstrip('>= ')} ({each.rpartition(' ')[2]} {self.version()})"
            if each.endswith("=")
            else each
            for each in depends
        )
        source = name if name in ("nvidia-modprobe", "nvidia-persistenced") else "nvidia-graphics-drivers"
        return Package(name, self.version(), tuple(tied), files or {}, replaces, source)


def releases_for(image: Image) -> list[Release]:
    releases = (Release(number, image.family == "ubuntu") for number in CUDA_OF)
    return [release for release in releases if release.branch >= _FIRST_BRANCH.get(image.name, 0)]
