"""What a check of acceptance says."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

from .._node.text import first_few, printable_line

Status = Literal["passed", "failed", "not_run", "not_applicable"]

NODE_CHECKS = ("health", "slurm", "cuda", "container", "dcgm")
CHECKS = (*NODE_CHECKS, "nccl")

_CAUSES_SHOWN = 3
_LONGEST = 300


class Result(TypedDict):
    check: str
    status: Status
    detail: str


class NotRun(Exception):
    """The check applies and cannot run, or not now, so the node is not proven. The text says why."""


class NotApplicable(Exception):
    """The node has nothing that the check could prove. The text says why."""


class Failed(Exception):
    """The check found a fault, which the text names."""


def result(check: str, status: Status, detail: object) -> Result:
    return {"check": check, "status": status, "detail": str(detail)}


def brief(text: object) -> str:
    """A program's words, on one line of bounded length."""
    return printable_line(str(text), _LONGEST)


def some(causes: Sequence[str]) -> str:
    distinct = [cause.rstrip(".") for cause in dict.fromkeys(causes)]
    return first_few(distinct, _CAUSES_SHOWN, "; ", before_rest="; ")
