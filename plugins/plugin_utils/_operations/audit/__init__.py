"""The state, the cloud, the nodes and Slurm, compared."""

from .examination import ask, examine
from .variables import compare

__all__ = ["ask", "compare", "examine"]
