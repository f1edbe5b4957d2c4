"""What `make test` covers, and how its scenarios are run."""

import re
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_a_scenario_of_make_test_exercises_each_role_and_playbook():
    roles = {path.name for path in REPOSITORY.glob("roles/[!_]*")}
    playbooks = {path.stem for path in REPOSITORY.glob("playbooks/*.yml")}
    exercised = {
        name
        for file in REPOSITORY.glob("tests/molecule/*/tests/test_*.py")
        if not (file.parents[1] / "slow").exists()
        for mark in re.findall(r"(?m)^ *@pytest\.mark\.exercises\((.*)\)", file.read_text())
        for name in re.findall(r"\w+", mark)
    }

    assert exercised == roles | playbooks, "Mark the test that checks its result, as CONTRIBUTING.md says."


def test_make_each_goes_on_after_a_failure_and_names_it(tmp_path):
    (tmp_path / "Makefile").write_text("step:\n\ttest $(NAME) != bad\n")

    def make_each(*names):
        command = [REPOSITORY / "tests/make-each", "make", *(f"step NAME={name}" for name in names)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    run = make_each("bad", "good")
    rows = re.findall(r"(?m)^(\w+) +\d+:\d\d  step NAME=(\w+)$", run.stdout)
    assert (run.returncode, rows) == (1, [("FAILED", "bad"), ("passed", "good")])
    assert run.stdout.endswith("\nFAILED: make step NAME=bad\n")
    assert make_each("good").returncode == 0
