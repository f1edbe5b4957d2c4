"""The first run on each node is killed one change later than that on the node before."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario

lab = Scenario(Path(__file__).parents[1] / "inventory.yml", REPOSITORY / "site.yml")

STATE = """
dpkg-query -W -f '${Status} ${Package} ${Version}\\n'
find /etc /boot -type f \\( -path '*gpufleet*' -o -name 'initrd*' \\) -exec md5sum {} + | sort
systemctl list-unit-files 'nvidia*' --state=enabled
systemctl list-units 'nvidia*' --no-legend
systemctl show 'nvidia*' --property=NeedDaemonReload --value | sort -u
nvidia-smi -q -x | grep -v -e uuid -e timestamp
ls /dev/nvidia* /run/cdi /usr/sbin
journalctl --list-boots --quiet | wc -l
"""


def test_the_next_run_leaves_each_node_as_an_undisturbed_run_would(tmp_path):
    def kill(changes, name):
        # An inventory of its own, so that the run asks no peer.
        alone = replace(lab, inventory=tmp_path / f"{name}.ini")
        alone.inventory.write_text(f"[gpu]\n{name} ansible_host={lab.hosts[name]['ansible_host']}\n")
        return alone.kill_after(changes)

    names = sorted(lab.hosts)
    with ThreadPoolExecutor(3) as pool:
        was_killed = list(pool.map(kill, range(1, len(names) + 1), names))
    assert was_killed[15]
    assert not was_killed[-1], "site makes more changes than the inventory has nodes"

    lab.play()
    undisturbed = lab[names[-1]].check_output(STATE)
    assert undisturbed.count("<state>Completed<") == 8
    for name in names[:-1]:
        assert lab[name].check_output(STATE) == undisturbed, name
