"""Write the example state: real Terraform applies examples/aws to moto, a mock of AWS on loopback.

Run as ``python -m tests.lab.example_state``. The state's machines are the lab's nodes.
"""

import argparse
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from .aws_example import ExampleError, example_project
from .host import REPOSITORY

EXAMPLE_STATE = REPOSITORY / "tests/fixtures/example/terraform.tfstate"

# Documentation addresses and no public ones, so that nothing in the state leads to a real machine.
LAB_VARIABLES: Mapping[str, object] = {
    "cluster": "gpufleet-lab",
    "name_prefix": "lab",
    "network_cidr": "192.0.2.0/24",
    "ssh_cidr": "192.0.2.1/32",
    "public": False,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.lab.example_state", description=__doc__)
    parser.add_argument("--output", type=Path, default=EXAMPLE_STATE, help="default: the committed state")
    output: Path = parser.parse_args().output
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with example_project(LAB_VARIABLES) as project:
            project.terraform("apply", "-auto-approve")
            shutil.copyfile(project.state, output)
    except (ExampleError, OSError) as error:
        sys.exit(f"Cannot write the example state: {error}")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
