"""Reading a user's variable, which may also come as text from the command line or an AWX survey."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from .._refusal import Refusal

_Value = TypeVar("_Value")
# The spellings of Ansible's filter `bool`.
_ON, _OFF = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def optional(read: Callable[[object, str], _Value]) -> Callable[[object, str], _Value | None]:
    """Before ansible-core 2.19, an expression that gives none arrives as an empty string."""
    return lambda value, origin: None if value in (None, "") else read(value, origin)


def text(value: object, origin: str) -> str:
    return "" if value is None else str(value)


def mapping(value: object, origin: str) -> Mapping[object, object]:
    if value in (None, ""):
        return {}
    if not isinstance(value, Mapping):
        raise Refusal(f"{origin} is not a mapping. Make it one.")
    return value


def listed(values: object) -> list[object]:
    """A list, also where it was given as `-e variable=a,b`."""
    if isinstance(values, Sequence) and not isinstance(values, str):
        return list(values)
    return [] if values in (None, "") else [each.strip() for each in str(values).split(",")]


def whole_number(value: object, origin: str, *, least: int = 0) -> int:
    if not re.fullmatch("[0-9]{1,10}", str(value)) or int(str(value)) < least:
        raise Refusal(f"{origin} is {str(value)!r}. Make it a whole number from {least}.")
    return int(str(value))


def count_or_share(value: object, origin: str) -> str:
    if not re.fullmatch("[0-9]{1,10}|(100|[0-9]{1,2})%", str(value).strip()):
        raise Refusal(f"{origin} is {str(value)!r}. Make it a whole number, or a percentage such as 10%.")
    return str(value).strip()


def switch(value: object, origin: str) -> bool:
    word = str(value).strip().lower()
    if word not in (*_ON, *_OFF, "y", "t", "n", "f"):  # as an argument spec allows
        raise Refusal(f"{origin} is {str(value)!r}. Make it true or false.")
    return word in (*_ON, "y", "t")


def is_on(value: object) -> bool:
    """For a switch that a role reads too. As with its `| bool`, whatever is not on is off."""
    return str(value).lower() in _ON


def one_of(value: object, choices: Sequence[str], origin: str) -> str:
    if str(value).strip() not in choices:
        raise Refusal(f"{origin} has {str(value)!r}. Use {', '.join(choices)}.")
    return str(value).strip()


def choice(*choices: str) -> Callable[[object, str], str]:
    return lambda value, origin: one_of(value, choices, origin)


def some_of(values: object, choices: Sequence[str], origin: str) -> list[str]:
    return sorted({one_of(each, choices, origin) for each in listed(values)})


def metrics_file(value: object, origin: str) -> str:
    """For the node exporter's textfile collector."""
    if value and not re.fullmatch(r"/.*\.prom", str(value)):
        raise Refusal(f"{origin} is {str(value)!r}. Give a full path that ends in .prom, or nothing.")
    return str(value or "")
