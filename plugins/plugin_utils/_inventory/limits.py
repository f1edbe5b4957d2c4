"""How large and how deep an input may be. A few kilobytes can otherwise unfold into all of the memory."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .errors import FleetError

MAX_STATE_BYTES = 1024**3
# A state of 100,000 EC2 instances has 3 million collections and 10 million values.
MAX_JSON_COLLECTIONS = 10_000_000
MAX_JSON_VALUES = 50_000_000
MAX_ENTRIES = 1_000_000  # resources in a state, hosts in an output, or items in a list
MAX_YAML_VALUES = 3_000_000
MAX_DEPTH = 100

_SPLIT_IT = "Check that it is the state, or split the project."


class TooLarge(FleetError):
    def __init__(self, limit: int, what: str, remedy: str = _SPLIT_IT) -> None:
        super().__init__(f"it has more than the limit of {limit:,} {what}", remedy)


class TooDeep(FleetError):
    def __init__(self) -> None:
        super().__init__(
            f"it is nested too deeply, past the limit of {MAX_DEPTH} levels",
            "Check that it is the right file, or write it more simply.",
        )


def check_entries(count: int, what: str) -> None:
    if count > MAX_ENTRIES:
        raise TooLarge(MAX_ENTRIES, what)


def check_json(text: str) -> None:
    """Before parsing, so by the punctuation, that in strings included: `{}` takes 30 times its length."""
    if len(text) > MAX_JSON_COLLECTIONS and text.count("{") + text.count("[") > MAX_JSON_COLLECTIONS:
        raise TooLarge(MAX_JSON_COLLECTIONS, "JSON objects and lists")
    if len(text) > MAX_JSON_VALUES and text.count(",") > MAX_JSON_VALUES:
        raise TooLarge(MAX_JSON_VALUES, "JSON values")


@contextmanager
def within_the_process() -> Iterator[None]:
    """An input within the limits can still be too much for a process with a cap on its memory."""
    try:
        yield
    except RecursionError:
        raise TooDeep from None
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)  # they hold what took the memory
        raise FleetError(
            "it does not fit in this process's memory limit", "Raise that limit, or split the project."
        ) from None


def read_within_limit(read: Callable[[int], bytes], expected: int = 0) -> bytes:
    """Read in pieces, since a pipe or a device does not tell its size. One piece needs no copy."""
    pieces, size = [], 0
    while piece := read(max(expected - size, 1024**2)):
        size += len(piece)
        check_size(size)
        pieces.append(piece)
    return b"".join(pieces)


def check_size(size: int) -> None:
    if size > MAX_STATE_BYTES:
        raise FleetError("it is larger than the limit of 1 GiB", "Check that it is a state, or split it.")
