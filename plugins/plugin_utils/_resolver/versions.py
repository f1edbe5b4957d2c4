"""Version numbers as NVIDIA's repository writes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from .._refusal import Refusal

Listing = Mapping[str, Sequence[str]]  # a repository: each package's versions


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def upstream(package_version: str) -> str:
    """1:580.95.05-0ubuntu1 as 580.95.05."""
    return re.sub(r"^\d+:|-[^-]*$", "", package_version)


def branch_of(driver_version: str) -> int:
    return numbers(driver_version)[0]


def newest(versions: Iterable[str]) -> str | None:
    return max(versions, key=numbers, default=None)


def nearest(request: str, versions: Iterable[str]) -> str:
    """The first of `versions` from the request upwards, else the newest."""
    ordered = sorted(versions, key=numbers)
    return next((version for version in ordered if numbers(version) >= numbers(request)), ordered[-1])


def available(listing: Listing, package: str, release: str) -> str | None:
    """The package's full version for a release. Revisions differ, so only the listing can tell."""
    return newest(version for version in listing.get(package, ()) if upstream(version) == release)


def requested(pattern: str, example: str) -> Callable[[object, str], str | None]:
    """Reads a version from a user's variable, which YAML may have taken for a number."""

    def read(value: object, variable: str) -> str | None:
        if value is None or value == "":
            return None
        if not re.fullmatch(pattern, str(value).strip(), re.ASCII):
            raise Refusal(f"{variable} is {str(value)!r}. Write it like {example}, or leave it unset.")
        return str(value).strip()

    return read
