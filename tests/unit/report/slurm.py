"""A cluster on paper, whose commands the real recorder reads. The scenarios run it on real Slurm."""

import csv
import json
import re
from collections import Counter
from datetime import datetime
from types import SimpleNamespace

from ansible_collections.gpufleet.cluster.plugins.module_utils._history import (
    accounting,
    inventory,
    queue,
    recorder,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.commands import Outcome
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import drains, record
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report import publishing
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report.account import Account
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report.period import Period
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report.prices import Prices

BROKE = "gpufleet: requeued 1 of at most 5 times. g1 broke under it: Xid 79"
START = 1_796_079_600  # 2026-11-30T23:00Z, an hour before a new month


def address(gpu):
    return f"0000:1{gpu}:00.0"


def xid(gpu, code=79):
    return f"gpufleet:health: xid: Xid {code} on GPU {address(gpu)}: pid=42, name=secret-model, Ch 1"


def seconds(hours):
    """The classes that have any, in GPU-seconds."""
    return {kind: round(3600 * each) for kind, each in hours["gpu_hours"].items() if each}


def classes(slurm):
    return [(row["job"], row["class"], row["cause"]) for row in slurm.rows("runs")]


def accounted(job, start, end, state="COMPLETED", used=""):
    own = (START + start, START + end, state)
    tres = "cpu=2,gres/gpu:h100=4,gres/gpu=4,node=2"
    step = (f"{job}.0", *own, "", "vision", "", "g[0-1]", tres, used, "python")
    return [(job, *own, "ada", "vision", "all", "g[0-1]", tres, "", "train"), step]


class Slurm:
    def __init__(self, folder, monkeypatch):
        self.folder, self.history, self.now = folder, folder / "history", START
        self.nodes, self.states, self.jobs, self.declared, self.accounted = {}, {}, {}, {}, None
        self.retired, self.windows = {}, []  # What sacct was asked for.
        monkeypatch.setattr(recorder, "time", SimpleNamespace(time=lambda: self.now))
        monkeypatch.setattr(recorder.os, "environ", {})
        monkeypatch.setattr(recorder.os, "fsync", lambda _: None)
        monkeypatch.setattr(record, "load", self._record)
        for module in (drains, queue, accounting):
            monkeypatch.setattr(module, "run", self._run)

    def add(self, name, machine, *, joins=True, board=None, gpus=None, **declared):
        about = {
            "gpus": 8,
            "model": "h100",
            "type": "p5",
            "resource": f"aws_instance.{name}",
            "partition": "train",
        }
        self.declared[name] = {"id": machine, **about, **declared}
        if joins:
            ids = [(f"GPU-{board or machine}-{each}", f"S-{board or machine}-{each}") for each in range(8)]
            self.nodes[name] = {
                "machine": machine or f"own-{name}",
                "computes": True,
                "partition": "train",
                "features": ["h100"],
                "gpus": gpus or [{"type": "h100", "minor": each} for each in range(8)],
                "boards": [
                    {"address": address(each), "minor": each, "uuid": uuid, "serial": serial}
                    for each, (uuid, serial) in enumerate(ids)
                ],
            }
            self.set(name)

    def declare(self, *gone):
        self.declared = {name: each for name, each in self.declared.items() if name not in gone}
        inventory.note(self.history, self.declared, self.now)

    def set(self, name, flags="IDLE", reason=None, by="root"):
        self.states[name] = f"   State={flags} X=1\n" + f"   Reason={reason} [{by}@{self.now}]\n" * bool(
            reason
        )

    def start(self, job, user="ada", name="train", state="RUNNING", **gres):
        """Each node has its GRES as scontrol shows them, or the number of its first GPUs."""
        gres = {
            node: f"gpu:h100:{each}(IDX:0-{each - 1})" if isinstance(each, int) else each
            for node, each in gres.items()
        }
        earlier = self.jobs.get(job, {"RestartCnt": 0, "admin_comment": "(null)"})
        self.jobs[job] = earlier | {
            "JobId": job,
            "State": state,
            "StartTime": self.now,
            "EndTime": "NONE",
            "SubmitTime": START,
            "UserName": user,
            "Account": "vision",
            "Partition": "all",
            "NodeList": ",".join(gres),
            "Reason": "Resources",
            "Name": name,
            "tres-per-node": "gres/gpu:1",
            "gres": gres,
        }

    def end(self, job, state="COMPLETED"):
        self.jobs[job] |= {"State": state, "EndTime": self.now}

    def complete(self, job, nodes, restarts=0):
        """The queue then lists only the nodes that are still at it."""
        self.end(job, "COMPLETING")
        self.jobs[job] |= {"NodeList": nodes, "RestartCnt": self.jobs[job]["RestartCnt"] + restarts}

    def requeue(self, job, comment=None):
        own = self.jobs[job]
        was_counted = own["State"] == "COMPLETING"
        own |= {"State": "PENDING", "StartTime": "N/A", "NodeList": "", "gres": {}, "Reason": "BeginTime"}
        own |= {"SubmitTime": self.now, "RestartCnt": own["RestartCnt"] + (not was_counted)}
        own["admin_comment"] = comment or own["admin_comment"]

    def look(self):
        return recorder.look(self.history)

    def wait(self, duration):
        """With a look at every full 20 seconds."""
        for _ in range(duration):
            self.now += 1
            if self.now % 20 == 0:
                self.look()

    def account(self, start=START, end=None, prices=None):
        return Account({"atlas": self.history}, Period(start, end or self.now), prices or Prices())

    def report(self, *period, **options):
        self.look()
        publishing.write(self.account(*period, **options), self.folder)
        return json.loads((self.folder / "report.json").read_text())

    def rows(self, name):
        with (self.folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))

    def _record(self):
        database = None if self.accounted is None else "localhost"
        return {
            "nodes": self.nodes,
            "controllers": {"head": {}},
            "retired": self.retired,
            "settings": {"database": database},
        }

    def _run(self, program, *arguments, **_):
        if program == "squeue":
            columns = re.findall(r"([\w-]+):(\|\w+\|)", arguments[-1])
            rows = (
                "".join(f"{job.get(field, 'N/A')}{end}" for field, end in columns)
                for job in self.jobs.values()
            )
            return Outcome(0, "".join(f"{row}\n" for row in rows))
        if program == "sacct":
            return self._sacct(dict(each.partition("=")[::2] for each in arguments))
        if "nodes" in arguments:
            rest = "   Partitions=all,train \n   BootTime=1 SlurmdStartTime=1\n"
            return Outcome(
                0, "\n".join(f"NodeName={name} Arch=x\n{rest}{self.states[name]}" for name in self.nodes)
            )
        return Outcome(0, "\n".join(map(_shown, self.jobs.values())))

    def _sacct(self, options):
        if self.accounted == "down":
            return Outcome(1, stderr="Connection refused")
        since, until = (
            datetime.fromisoformat(f"{each}Z").timestamp()
            for each in (options["--starttime"], options["--endtime"])
        )
        self.windows.append((since, until))
        rows, end = (row for row in self.accounted if since <= row[2] <= until), options["--delimiter"]
        return Outcome(0, "".join("".join(f"{cell}{end}" for cell in row) + "\n" for row in rows))


def _shown(job):
    """Once a job has ended, Slurm tells only the sum of its GPUs."""
    counts = Counter()
    for kind, count in re.findall(r"(gpu:[^:]+):(\d+)", ",".join(job["gres"].values())):
        counts[kind] += int(count)
    total = ",".join(f"{kind}:{count}" for kind, count in counts.items())
    lines = (
        f"     Nodes={node} CPU_IDs=0-1 Mem=1 GRES={gres * (job['State'] == 'RUNNING')}\n"
        for node, gres in job["gres"].items()
    )
    times = f"   StartTime={job['StartTime']} EndTime={job['EndTime']} Deadline=N/A\n"
    head = f"JobId={job['JobId']} JobName={job['Name']}\n{times}   Partition={job['Partition']} X=1\n"
    return f"{head}   JOB_GRES={total or '(null)'}\n" + "".join(lines)
