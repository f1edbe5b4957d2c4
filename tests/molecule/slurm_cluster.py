"""What the scenarios of Slurm do with a cluster."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from tests.lab.host import REPOSITORY
from tests.molecule.scenario import Scenario, wait_until


def secrets_file(folder, **variables):
    """As an option. Ansible itself repeats the command line under -vvvv."""
    (folder / "secrets.json").write_text(json.dumps(variables))
    return f"--extra-vars=@{folder}/secrets.json"


@dataclass
class Cluster(Scenario):
    def run(self, command, on="head"):
        """As the user `admin`."""
        result = self.as_user(on, command)
        assert result.succeeded, result.stdout + result.stderr
        return result.stdout.strip()

    def playbook_named(self, name):
        return replace(self, playbook=REPOSITORY / "playbooks" / f"{name}.yml")

    def release(self):
        return tuple(map(int, self.run("sinfo -V").split()[1].split(".")[:2]))

    def conf(self, name="slurm.conf", on="head"):
        return self[on].file(f"/etc/slurm/{name}").content_string

    def munge_key(self, name):
        return self[name].file("/etc/munge/munge.key").sha256sum

    def states(self):
        """Each compute node's state and reason, once the epilogs have ended."""
        wait_until(lambda: not self.run("squeue --noheader --states=COMPLETING"))
        # Slurm stars a node that was resumed, until that has answered. A dead one keeps its star.
        with suppress(AssertionError):
            wait_until(lambda: not re.search(r"(idle|mixed|allocated)\*", self.run("sinfo -hNo %T")), 20)
        rows = self.run("sinfo --noheader --Node --format='%N %T %E'").splitlines()
        return {name: rest.removesuffix(" none") for name, _, rest in (row.partition(" ") for row in rows)}

    def record_history(self, on="head"):
        """Past the wait for its timer. A start would only join a look that has begun, with older states."""
        state = "systemctl show --value --property=ActiveState gpufleet-history"
        wait_until(lambda: self[on].check_output(state) != "activating")
        self[on].check_output("systemctl start gpufleet-history")

    def time_after_all_faults(self, on="head"):
        """In the history, a fault lasts until its node has answered the resume and a look has seen that."""
        wait_until(lambda: set(self.run("sinfo --noheader --format=%T", on).split()) == {"idle"})
        self.record_history(on)
        time.sleep(1)  # The history has whole seconds.
        return int(time.time())

    def ran_on(self, options, on="head"):
        return sorted(self.run(f"timeout 90 srun {options} printenv SLURMD_NODENAME", on).split())

    def started_at(self, unit, *names):
        return [self[name].check_output(f"systemctl show --value -p InvocationID {unit}") for name in names]

    def start_job(self, node, machine=None, options=""):
        machine = self[machine or node]
        number = self.run(
            f"sbatch --parsable --no-requeue -o /dev/null -w {node} {options} --wrap='exec sleep 3000'"
        )
        wait_until(lambda: machine.run("pgrep -fx 'sleep 3000'").succeeded)
        return Job(self, machine, number, machine.check_output("pgrep -fx 'sleep 3000'"))


@dataclass
class Job:
    cluster: Cluster
    machine: object
    number: str
    pid: str

    def check_alive(self, on="head"):
        assert self.cluster.run(f"squeue --noheader --format=%T --job={self.number}", on) == "RUNNING"
        assert self.machine.check_output("pgrep -fx 'sleep 3000'") == self.pid

    def cancel(self):
        self.cluster.run(f"scancel {self.number}")
        wait_until(lambda: self.number not in self.cluster.run("squeue --noheader --format=%i").split())
