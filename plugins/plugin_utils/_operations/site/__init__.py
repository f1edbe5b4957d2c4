"""Each node's plan, made before anything changes, and the run's summary."""

from .roles import ROLES
from .stack import installed

__all__ = ["ROLES", "installed"]
