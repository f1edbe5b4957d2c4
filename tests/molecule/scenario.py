"""What a scenario's tests do with its lab. A file's tests run in order, and later ones change nodes."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import testinfra
import yaml

from tests.lab.host import REPOSITORY
from tests.lab.network import SSH_CONFIG
from tests.lab.nodes import node_for, read_inventory

# In the output of -vvv: a module's answer, since one task calls several, or the end of a reboot.
CHANGE = re.compile(r"""^<\S+> \(0, b.*"changed": true|^ +rebooted: true""", re.MULTILINE)


@dataclass(frozen=True)
class Run:
    status: int
    output: str

    @property
    def text(self):
        """The output on one line, since Ansible wraps its messages."""
        return " ".join(self.output.split())

    @property
    def plan(self):
        """The lines of `site`'s plan that say what a kind of node gets."""
        shown = re.search(r"(?ms)^TASK \[Show the plan\].*?^ +msg:$(.*?)^$", self.output)
        return "\n".join(line for line in yaml.safe_load(shown[1]) if line[0].isdigit())

    @property
    def changed(self):
        """The hosts with a changed task."""
        recap = re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.output)
        assert recap, self.output
        return {host for host, count in recap if count != "0"}

    @property
    def failures(self):
        """The message of each host that failed."""
        found = re.findall(r"(?ms)^fatal: \[(\S+)\]: FAILED! =>(.*?)^(?=\S)", self.output)
        return {host: " ".join(result.split()).replace("''", "'") for host, result in found}


@dataclass
class Scenario:
    inventory: Path
    playbook: Path
    checkout: Path = REPOSITORY  # whose collection runs

    @classmethod
    def of(cls, test_file):
        folder = Path(test_file).parents[1]
        return cls(folder / "inventory.yml", folder / "converge.yml")

    @cached_property
    def hosts(self):
        return read_inventory([self.inventory])

    def __getitem__(self, name):
        """A node, as root."""
        address = self.hosts[name]["ansible_host"]
        place = f"[{address}]" if ":" in address else address
        return testinfra.get_host(f"ssh://admin@{place}", ssh_config=str(SSH_CONFIG), sudo=True)

    def node(self, name):
        return node_for(name, self.hosts[name])

    def as_user(self, name, command):
        """Run a command in a login shell of the user `admin`."""
        return self[name].run("runuser --login admin --command %s", command)

    def play(self, *options, fails=False, **variables):
        """Run the playbook as a user would, from the root of the checkout."""
        with self._start(options, variables) as process:
            output, _ = process.communicate()
        assert (process.returncode != 0) == fails, output
        assert "Traceback" not in output
        return Run(process.returncode, output)

    def kill_after(self, changes, *options, **variables):
        """Kill the run once so many calls have changed a node. False, if it ended before that."""
        with self._start(("-vvv", *options), variables) as process:
            for line in process.stdout:
                changes -= bool(CHANGE.match(line))
                if changes == 0:
                    _kill_with_descendants(process.pid)
                    return True
        assert process.returncode == 0
        return False

    def _start(self, options, variables):
        command = [
            Path(sys.executable).with_name("ansible-playbook"),
            f"--inventory={self.inventory}",
            "--extra-vars=@group_vars/cluster_gpufleet_lab.yml",
            f"--extra-vars={json.dumps(variables)}",
            *options,
            self.playbook,
        ]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        return subprocess.Popen(
            command,
            cwd=self.checkout,
            env={**inherited, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def packages(self, name, *patterns):
        """The version of each installed package that matches."""
        listing = (
            self[name].run("dpkg-query -W -f %s" + " %s" * len(patterns), _PACKAGE_ROW, *patterns).stdout
        )
        return dict(row.split()[1:] for row in listing.splitlines() if row.startswith("installed "))

    def upgrades(self, name):
        """The packages that `apt-get dist-upgrade` would install or replace."""
        return re.findall(r"(?m)^Inst (\S+)", self[name].check_output("apt-get --simulate dist-upgrade"))

    def boots(self, name):
        return len(json.loads(self[name].check_output("journalctl --list-boots --output=json")))

    def reboot(self, *names):
        before = {name: self.boots(name) for name in names}
        for name in names:
            self[name].check_output("systemd-run --on-active=0.1 --timer-property=AccuracySec=1ms reboot")
        for name in names:
            wait_until(lambda name=name: self._has_booted(name, before[name] + 1))

    def _has_booted(self, name, boots):
        try:
            return self.boots(name) == boots and self[name].run("systemctl is-system-running").succeeded
        except (RuntimeError, AssertionError):  # The node is not reachable yet.
            return False


_PACKAGE_ROW = r"${db:Status-Status} ${Package} ${Version}\n"


def _kill_with_descendants(pid):
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _kill_with_descendants(int(child))
        os.kill(pid, signal.SIGKILL)


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"still not so after {seconds} seconds"
        time.sleep(0.5)
