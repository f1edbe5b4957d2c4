"""Checking the text that goes from a user's variables and tags into Slurm's files and commands."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._slurm.accounts import Account
from ....module_utils._slurm.database import Database
from ....module_utils._slurm.hostlist import NAME
from ..._refusal import Refusal
from ..._state.variables import listed, mapping, whole_number

_RESERVED = {"node": ("all", "default", "localhost"), "partition": ("default",)}
_DERIVED_KEYS = {"clustername", "slurmctldhost", "controlmachine", "nodename"}
_DATABASE: dict[str, object] = {"host": None, "port": 3306, "name": "slurm_acct_db", "user": "slurm"}


def is_name(text: object) -> bool:
    return isinstance(text, str) and bool(NAME.fullmatch(text))


def name(kind: str, value: object, origin: str) -> str:
    text = str(value)
    if not is_name(text) or text.lower() in _RESERVED.get(kind, ()):
        reserved = "".join(f", and not {word!r}" for word in _RESERVED.get(kind, ()) if word == text.lower())
        raise Refusal(
            f"{text!r} cannot be a {kind}'s name in Slurm. Change {origin} to at most 63 letters, digits, "
            f"dots, hyphens and underscores{reserved}."
        )
    return text


def names(kind: str, values: object, origin: str) -> list[str]:
    return [name(kind, each, origin) for each in listed(values)]


def address(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9:][A-Za-z0-9_.:-]*", str(value or "")):
        raise Refusal("It is not clear at which address Slurm reaches this node. Set slurm_address.")
    return str(value)


def config(given: object, origin: str) -> dict[str, str | None]:
    found = keys(given, origin)
    if derived := [key for key in found if key.lower() in _DERIVED_KEYS]:
        raise Refusal(f"{origin} cannot set {derived[0]}, which comes from the inventory. Remove it.")
    return found


def partitions(given: object, origin: str) -> dict[str, dict[str, str | None]]:
    return {
        name("partition", each, origin): _words(settings, f"{origin}.{each}")
        for each, settings in mapping(given, origin).items()
    }


def block_sizes(given: object, origin: str) -> list[int]:
    return [whole_number(each, f"One of {origin}", least=1) for each in listed(given)]


def database(given: object, origin: str) -> Database:
    chosen = _DATABASE | {str(key): each for key, each in mapping(given, origin).items() if each}
    if set(chosen) != set(_DATABASE):
        raise Refusal(f"slurm_database takes only {', '.join(_DATABASE)}. See also slurm_database_password.")
    for key, pattern in (("host", r"[A-Za-z0-9:][\w.:-]*"), ("name", r"\w{1,64}"), ("user", r"\w[\w.@-]*")):
        if chosen[key] and not re.fullmatch(pattern, str(chosen[key]), re.ASCII):
            raise Refusal(
                f"slurm_database.{key} has a character that no {key} of a database has. Correct it."
            )
    if not chosen["host"] and chosen["user"] in ("root", "mysql"):
        raise Refusal("slurm_database.user would take over one of MariaDB's own users. Choose another.")
    return {
        "host": str(chosen["host"]) if chosen["host"] else None,
        "port": whole_number(chosen["port"], "slurm_database.port", least=1),
        "name": str(chosen["name"]),
        "user": str(chosen["user"]),
    }


def qos(given: object, origin: str) -> dict[str, dict[str, str]]:
    return {
        name("QOS", each, origin).lower(): _limits(limits, f"{origin}.{each}")
        for each, limits in mapping(given, origin).items()
    }


def accounts(given: object, variable: str) -> list[Account]:
    """Each after its parent."""
    waiting: dict[str, Account] = {}
    for each, entry in mapping(given, variable).items():
        origin, own = f"{variable}.{each}", name("account", each, variable).lower()
        limits = dict(mapping(entry, origin))
        waiting[own] = {
            "name": own,
            "parent": name("account", limits.pop("parent", "root"), f"{origin}.parent").lower(),
            "users": names("user", limits.pop("users", None), f"{origin}.users"),
            "limits": _limits(limits, origin),
        }
    ordered = []
    while waiting:
        ready = [own for own, each in waiting.items() if each["parent"] not in waiting or own == "root"]
        if not ready:
            raise Refusal(f"The parents of {', '.join(waiting)} in slurm_accounts form a circle. Break it.")
        ordered += [waiting.pop(own) for own in ready]
    return ordered


def _limits(given: object, origin: str) -> dict[str, str]:
    limits = {key: value or "" for key, value in _words(given, origin).items()}
    if misplaced := [key for key in limits if key.lower() in ("name", "cluster", "parent", "where", "set")]:
        raise Refusal(f"{origin} cannot set {misplaced[0]}. An account's parent is the key `parent`.")
    return limits


def keys(given: object, origin: str) -> dict[str, str | None]:
    """With each value as Slurm's files write it."""
    found = {}
    for key, value in mapping(given, origin).items():
        if not re.fullmatch("[A-Za-z][A-Za-z0-9]*", str(key)):
            raise Refusal(f"{origin} has the key {str(key)!r}. Use the keys that Slurm's manual gives.")
        found[str(key)] = None if value is None else _value(value, f"{origin}.{key}")
    return found


def _words(given: object, origin: str) -> dict[str, str | None]:
    """For a line that holds several keys."""
    found = keys(given, origin)
    for key, value in found.items():
        if value is not None and not re.fullmatch(r"[^\s\"'|]+", value):
            raise Refusal(f"{origin}.{key} must be one word without quotes, or a list of such.")
        # YAML reads 12:00:00 as a number of seconds, which Slurm would take for minutes.
        if re.search("(?i)^(max|default)time$|wall", key) and isinstance(mapping(given, origin)[key], int):
            raise Refusal(f'{origin}.{key} is a number. Put a time in quotes, as in "12:00:00".')
    return found


def _value(value: object, origin: str) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    if isinstance(value, list):
        return ",".join(_value(item, origin) for item in value)
    if isinstance(value, Mapping) or not str(value).isprintable() or "\\" in str(value):
        raise Refusal(f"{origin} must be one line without a backslash, or a list of such.")
    return str(value).replace("#", r"\#")
