import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import names

HOST = {"address": "192.0.2.20", "hostname": "ip-20", "version": "24.11"}
TABLE = "192.0.2.10 head\n192.0.2.20 gpu-0 ip-20"
BLOCK = f"# BEGIN gpufleet.cluster\n{TABLE}\n# END gpufleet.cluster\n"


def rewritten(text, **host):
    once = names.hosts_file(text, TABLE, "gpu-0", HOST | host)
    assert names.hosts_file(once, TABLE, "gpu-0", HOST | host) == once
    return once


def entries(text):
    return [line.partition(" # ")[0] for line in text.replace(BLOCK, "").splitlines()]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("127.0.1.1\tip-20.example.org ip-20", ["192.0.2.20 ip-20.example.org ip-20"]),
        ("127.0.0.1 localhost IP-20 gpu-0", ["127.0.0.1 localhost", "192.0.2.20 IP-20 gpu-0"]),
        ("::1 {{ fqdn }} {{hostname}}", ["192.0.2.20 {{fqdn}} {{hostname}}"]),
    ],
)
def test_a_nodes_own_names_leave_loopback_and_keep_their_order(before, after):
    assert entries(rewritten(f"## template:jinja\n{before}\n{BLOCK}")) == ["## template:jinja", *after]


def test_other_lines_stay_as_they_are_around_the_new_table():
    head, tail = "127.0.0.1\tlocalhost ip-200  # mine\n\n# 127.0.1.1 ip-20\n", "198.51.100.1 ip-20"
    assert rewritten(head + BLOCK.replace("head", "gone") + tail) == head + BLOCK + tail
    assert rewritten(head + tail) == f"{head}{tail}\n{BLOCK}"


def test_a_moved_name_follows_the_address_and_leaves_a_copy_of_the_machine():
    first = rewritten("127.0.1.1 ip-20\n")
    assert entries(rewritten(first, address="192.0.2.21")) == ["192.0.2.21 ip-20"]
    assert entries(rewritten(first, address="192.0.2.21", hostname="ip-21")) == []


@pytest.mark.parametrize("host", [{"hostname": "localhost"}, {"address": "gpu-0.example.org"}])
def test_nothing_moves_without_a_name_or_an_address_to_move(host):
    text = "127.0.0.1 localhost\n127.0.1.1 ip-20\n"
    assert rewritten(text, **host) == text + BLOCK
