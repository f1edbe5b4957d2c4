"""The report after the soak, beside what the scenario did and what Slurm's accounting says."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

import pytest

from tests.molecule.fleet import Fleet

# A second history, which is kept as on a cluster without accounting.
_WITHOUT_ACCOUNTING = """
import pathlib, sys, time
sys.path.insert(0, "/usr/local/lib/gpufleet/history.pyz")
from gpufleet._history import accounting, recorder
accounting.ended_between = lambda since, until: []
while True:
    try:
        recorder.look(pathlib.Path("/var/lib/plain-history"))
    except recorder.NodeError as error:
        print(error)
    time.sleep(20)
"""
_NOTICED = 150  # a run of reconcile, and Slurm's pings


def _in_utc(moment):
    return time.strftime("%FT%T", time.gmtime(moment))


def _seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


@dataclass
class Timeline:
    fleet: Fleet
    began: int
    came: dict = field(default_factory=dict)
    broke: float = 0
    went: float = 0

    @classmethod
    def of(cls, fleet):
        fleet.lab["head"].check_output("systemd-run python3 -c %s", _WITHOUT_ACCOUNTING)
        return cls(fleet, fleet.lab.time_after_all_faults())

    def check_the_report(self):
        self._check_against_the_scenario(self._report(report_from=_in_utc(self.began)))
        self._check_against_slurm(self._report())

    def _report(self, **variables):
        folder = self.fleet.folder / "report"
        print(self.fleet.playbook("report").play(report_dir=str(folder), **variables).text[-1200:])
        return json.loads((folder / "report.json").read_text())

    def _check_against_the_scenario(self, report):
        end = _seconds(report["period"][1])
        machines = {each["id"]: each for each in report["machines"]}
        seconds = {
            key: {kind: round(3600 * each) for kind, each in own["gpu_hours"].items()}
            for key, own in machines.items()
        }
        lives = {
            "m-0": end - self.began,
            "m-1": end - self.began,
            "m-2": self.went - self.began,
            "m-3": self.went - self.came["m-3"],
            "m-4": end - self.came["m-4"],
        }
        for key, life in lives.items():
            print(f"{key} lived {life:.0f} s: {seconds[key]}")
        assert {key: (each["name"], bool(each["gone_at"])) for key, each in machines.items()} == {
            "m-0": ("g0", False),
            "m-1": ("g1", False),
            "m-2": ("g2", True),
            "m-3": ("g3", True),
            "m-4": ("g2", False),
        }
        for key, life in lives.items():
            assert seconds[key]["paid"] == pytest.approx(life, abs=1 if key in ("m-0", "m-1") else _NOTICED)
        assert [seconds[key]["unknown"] for key in ("m-0", "m-1", "m-4")] == [0, 0, 0]
        assert seconds["m-3"]["unready"] > 0 < seconds["m-4"]["unready"]
        assert seconds["m-2"]["maintenance"] > 0
        assert seconds["m-1"]["sick"] == pytest.approx(end - self.broke, abs=30)
        assert 0 < seconds["m-0"]["sick"] < seconds["m-1"]["sick"]

        faults = {each["machine_id"]: each for each in report["faults"] if each["gpu_uuid"]}
        assert {key: _seconds(each["time"]) for key, each in faults.items()} == {
            key: pytest.approx(self.broke, abs=20) for key in ("m-0", "m-1")
        }
        assert report["lemons"] == []

    def _check_against_slurm(self, report):
        def ask(command):
            return self.fleet.lab["head"].check_output(f"env TZ=UTC {command}")

        rows = ask("sacct -anPXD --starttime=now-1day --format=AllocTRES,NodeList,Start,End")
        found = re.findall(r"gres/gpu=(\d+).*\|(\S+)\|(\S+)\|(\S+)", rows)
        runs = [
            (int(gpus), node, _seconds(f"{start}Z"), _seconds(f"{end}Z")) for gpus, node, start, end in found
        ]
        by_sacct = sum(gpus * (end - start) for gpus, _, start, end in runs)
        since_the_start = sum(gpus * (end - start) for gpus, _, start, end in runs if start >= self.began)
        gone = {each["name"]: _seconds(each["gone_at"]) for each in report["machines"] if each["gone_at"]}
        unpaid = sum(end - gone[node] for _, node, start, end in runs if start < gone.get(node, 0) < end)
        # sreport knows only hours that have been rolled up, and shows this one only by itself.
        hours = [_in_utc((time.time() // 3600 + each) * 3600) for each in (-1, 0, 1)]
        ask(f"sacctmgr --immediate rollup {hours[0]} {hours[-1]}")
        usage = "sreport -nP -t seconds --tres=gres/gpu cluster utilization format=Allocated"
        answers = (ask(f"{usage} start={start} end={end}") for start, end in pairwise(hours))
        by_sreport = sum(int(each) for answer in answers for each in re.findall(r"(?m)^\d+$", answer))
        logged = map(json.loads, ask("sh -c 'cat /var/lib/plain-history/*.runs.jsonl'").splitlines())
        plain = [run for run in logged if isinstance(run, list) and run[1] >= self.began]
        without = sum((run[2] - run[1]) * sum(run[8].values()) for run in plain)
        allocated = 3600 * report["allocated_gpu_hours"]
        print(f"GPU-seconds: report {allocated:.0f}, sacct {by_sacct}, sreport {by_sreport}")
        tests = sum(each["gpu_hours"] for each in report["wastes"] if each["cause"] == "a test")
        in_classes = 3600 * (report["gpu_hours"]["used"] + report["gpu_hours"]["lost"] + tests)
        print(f"In the classes {in_classes:.0f}, and {unpaid:.0f} on machines that were gone")
        print(f"In the soak: without accounting {without:.0f}, sacct {since_the_start}")
        assert in_classes + unpaid == pytest.approx(by_sacct, rel=0.01)
        assert allocated == pytest.approx(by_sacct, rel=0.01)
        assert allocated == pytest.approx(by_sreport, rel=0.01)
        # It can miss the one run that began and was requeued between two looks, for each of four blows.
        assert since_the_start - 4 * 20 <= without <= since_the_start * 1.01
