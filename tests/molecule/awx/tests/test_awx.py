"""The example's cluster, built and audited as AWX would: by ansible-runner, from a sync's JSON alone."""

import base64
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.integration.awx_runs import REPOSITORY, Job, Sync, for_a_job, project_in
from tests.molecule.slurm_cluster import Cluster
from tests.slow.awx_packages import attach
from tests.unit.inventory.web_servers import Server

lab = Cluster.of(__file__)

MUNGE_KEY = b"SECRET munge key" * 6
SECRETS = {
    "gpufleet munge key": base64.b64encode(MUNGE_KEY).decode(),
    "gpufleet PagerDuty": "SECRET".ljust(32, "0"),
    "gpufleet Slurm database": "SECRET {{ password",
}


@pytest.fixture(scope="module")
def pagerduty():
    with Server(lambda _: (202, {"status": "success"})) as server:
        yield server


@pytest.fixture(scope="module")
def launch(tmp_path_factory, pagerduty):
    """Syncs once. Then it runs a playbook's slices at the same time, and gives their outcomes."""
    folder = tmp_path_factory.mktemp("awx")
    state = shutil.copy(REPOSITORY / "tests/fixtures/example/terraform.tfstate", folder / "state")
    project = project_in(folder, sources=[str(state)])
    # In `all`, since a slice that lacks the controller reaches it with that group's settings.
    everyones = project / "inventory/group_vars/all"
    shutil.copytree(REPOSITORY / "group_vars", everyones)
    alerts = {"audit_alert_on": "warning", "audit_pagerduty_url": pagerduty.url}
    (everyones / "alerts.json").write_text(json.dumps(alerts))
    with Sync(project) as sync:
        exported = sync.exported()
    state.unlink()

    def launch(playbook, *options, slices=1, fails=(), **answers):
        with ExitStack() as stack, ThreadPoolExecutor() as pool:
            inventories = (for_a_job(exported, number + 1, slices) for number in range(slices))
            jobs = [stack.enter_context(Job(project, inventory)) for inventory in inventories]
            for job in jobs:
                for kind, secret in SECRETS.items():
                    attach(job, kind, secret=secret)
            outcomes = list(pool.map(lambda job: job.run(playbook, "--forks=50", *options, **answers), jobs))
        for number, outcome in enumerate(outcomes, 1):
            assert (outcome.status != 0) == (number in fails), outcome.output[-6000:]
            kept = outcome.output + json.dumps(outcome.events)
            assert [each for each in ("SECRET", SECRETS["gpufleet munge key"][:20]) if each in kept] == []
        return outcomes

    return launch


def hosts_of(outcome):
    return sorted(set(outcome.totals["ok"]) - {"localhost"})


def findings_of(outcome):
    return {(each["node"], each["check"]) for each in outcome.artifacts["audit_findings"]}


def test_two_slices_at_once_build_a_cluster_that_runs_a_gpu_job(launch):
    launch("site.yml", "--limit=slurm_controller", "--diff", "-vvvv")
    first, second = launch("site.yml", "--diff", "-vvvv", slices=2, nvidia_driver_reboot="true")
    assert hosts_of(first) == ["lab-controller", "lab-h100-1", "lab-login"]
    assert hosts_of(second) == ["lab-h100-0", "lab-l4-0"]
    job = "srun --immediate=60 --gres=gpu:2 -N2 sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'"
    assert sorted(lab.run(job, on="lab-login").splitlines()) == ["lab-h100-0 0,1", "lab-h100-1 0,1"]
    assert {lab[name].file("/etc/munge/munge.key").content for name in lab.hosts} == {MUNGE_KEY}


def test_slurm_is_configured_the_same_by_the_whole_and_by_slices(launch):
    def files():
        return [lab.conf(name, on="lab-controller") for name in ("slurm.conf", "gres.conf")]

    sliced = files()
    (whole,) = launch("site.yml")
    assert hosts_of(whole) == sorted(lab.hosts)
    assert files() == sliced
    assert [outcome.totals["changed"] for outcome in launch("site.yml", slices=2)] == [{}, {}]


def test_the_audit_tells_a_workflow_what_it_saw_and_the_next_job_resolves_its_alert(launch, pagerduty):
    def events():
        return [json.loads(request.body) for request in pagerduty.requests]

    lab["lab-l4-0"].check_output("sed -i.kept 1d /etc/default/slurmd")
    first, second = launch("audit.yml", "-vvvv", slices=2, fails=[2], audit_fail_on="warning")
    assert [each.artifacts["audit_scope"] for each in (first, second)] == ["slice", "slice"]
    assert (findings_of(first), findings_of(second)) == (set(), {("lab-l4-0", "file")})
    (trigger,) = events()
    assert trigger["routing_key"] == SECRETS["gpufleet PagerDuty"]

    lab["lab-l4-0"].check_output("mv /etc/default/slurmd.kept /etc/default/slurmd")
    (whole,) = launch("audit.yml")
    assert (whole.artifacts["audit_scope"], findings_of(whole)) == ("whole", set())
    assert [(each["event_action"], each["dedup_key"]) for each in events()[1:]] == [
        ("resolve", trigger["dedup_key"])
    ]


def test_the_other_templates_take_their_surveys_answers(launch):
    def state():
        return lab.run("sinfo --noheader --partition=infer --format='%T %E'", on="lab-login")

    launch("drain.yml", fleet_nodes="lab-l4-0", drain_reason="new cables", drain_timeout=60)
    assert state().startswith("drained gpufleet:admin:")
    assert state().endswith("new cables")
    launch("resume.yml", fleet_nodes="lab-l4-0")
    assert state().startswith("idle")
    answers = {"nvidia_driver_branch": 620, "upgrade_batch_size": "50%", "upgrade_os_packages": "false"}
    (preview,) = launch("upgrade.yml", "--check", **answers)
    assert preview.artifacts["upgrade_remaining"] == ["lab-h100-0", "lab-h100-1", "lab-l4-0"]
