"""Running Ansible as a user of a clone does, and counting its calls to nodes."""

import re
import sys
from collections import Counter
from pathlib import Path

from ..lab.host import REPOSITORY, run


def ansible(program: str, *arguments: str | Path, **environment: str) -> str:
    settings = (f"{name}={value}" for name, value in environment.items())
    return run("env", *settings, Path(sys.executable).with_name(program), *arguments, cwd=REPOSITORY)


def calls(verbose_output: str) -> Counter[str]:
    """By address, from the output of -vvv."""
    return Counter(re.findall(r"<(\S+)> SSH: EXEC", verbose_output))
