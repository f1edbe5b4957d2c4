"""The GPU stack in a machine image."""

from .builder import ROLE, check

__all__ = ["ROLE", "check"]
