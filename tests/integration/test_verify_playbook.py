"""What the playbook `verify` does before it has reached any node."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def verify(tmp_path, refusing_address):
    def run(hosts, *options):
        inventory = tmp_path / "hosts.ini"
        inventory.write_text(f"[gpu]\n{hosts}\n[gpu:vars]\nansible_host=127.0.0.1\n")
        port = refusing_address.partition(":")[2]
        program = Path(sys.executable).with_name("ansible-playbook")
        done = subprocess.run(
            [program, "-i", inventory, f"-eansible_port={port}", *options, "gpufleet.cluster.verify"],
            cwd=REPOSITORY,
            env={**os.environ, "ANSIBLE_SHOW_CUSTOM_STATS": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 2, done.stdout + done.stderr
        return " ".join(done.stdout.split())

    return run


def test_an_empty_inventory_fails(verify):
    assert "The inventory is empty" in verify("")


def test_a_bad_value_is_one_error(verify):
    output = verify("a\nb\nc", "-everify_dcgm_level=9")
    assert "verify_dcgm_level is" in output
    assert output.count("fatal:") == 1


def test_unreachable_nodes_are_reported_to_awx_though_no_host_is_left(verify):
    output = verify("n1\nn2\nn3 verify_timeout=soon")
    assert "FAILED connection on n[1-2] - unreachable" in output
    stats = output.partition("CUSTOM STATS")[2]
    assert "verify_failed_nodes: - n1 - n2 - n3 verify_outcome: failed verify_passed: false" in stats
