"""Asking for the facts that several roles or steps need, in one visit."""

from __future__ import annotations

from functools import reduce
from typing import cast

from ...module_utils._node.facts import Query


def merged(*queries: Query) -> Query:
    return cast(Query, reduce(_merged, queries, cast(object, {})))


def _merged(first: object, second: object) -> object:
    if isinstance(first, dict) and isinstance(second, dict):
        return {**first, **{key: _merged(first.get(key), each) for key, each in second.items()}}
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return list(dict.fromkeys([*first, *second]))
    return first or second
