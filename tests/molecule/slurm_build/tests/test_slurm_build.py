"""A cluster moves from Debian's Slurm to one that it builds, under jobs. Then a new node takes that."""

import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from tests.lab import downloads, extra_packages
from tests.lab.downloads import SLURM
from tests.lab.host import REPOSITORY
from tests.lab.network import MIRROR
from tests.molecule.scenario import wait_until
from tests.molecule.slurm_cluster import Cluster

lab = replace(Cluster.of(__file__), playbook=REPOSITORY / "site.yml")
upgrade = lab.playbook_named("upgrade")
OLD = "--limit=head,c1"
TARBALL = f"slurm-{SLURM}.tar.bz2"
# One step runs through the upgrade, and one starts after it.
JOB = (
    "echo kept >/tmp/note; srun sh -c 'until [ -e /srv/shared/go ]; do sleep 1; done' "
    "&& srun --container-image=any cat /tmp/note"
)


@pytest.fixture(scope="module")
def mirror():
    folder, checksums = downloads.serve(downloads.slurm, downloads.container_stand_ins)
    packages = f"{downloads.BUILD_TOOLS} {downloads.SLURM_NEEDS} libslurm-dev"
    entry = extra_packages.source_line("slurm-build", "trixie", packages)
    for name in lab.hosts:
        lab[name].check_output("sh -c %s", f"echo '{entry}' >/etc/apt/sources.list.d/build.list")
    return SimpleNamespace(
        folder=folder, variables={"slurm_mirror": f"{MIRROR}/downloads", "slurm_checksums": checksums}
    )


@pytest.fixture(scope="module")
def jobs(mirror):
    lab.play(OLD, **mirror.variables)
    lab.run("srun --job-name=before --container-image=any true")
    running = lab.run(f'sbatch --parsable --no-requeue -o /var/tmp/result --job-name=under --wrap="{JOB}"')
    waiting = lab.run(f"sbatch --parsable -o /dev/null --job-name=behind -d afterok:{running} --wrap=true")
    wait_until(lambda: lab["c1"].run("pgrep -fx 'sleep 1'").succeeded)
    return SimpleNamespace(running=running, waiting=waiting)


@pytest.fixture
def play(mirror, jobs):
    def run(playbook, *options, **variables):
        return playbook.play(*options, **mirror.variables | {"slurm_version": SLURM} | variables)

    return run


def queue():
    return lab.run("squeue --noheader --sort=i --format='%j %T'").splitlines()


def test_site_only_names_the_upgrade(play):
    run = play(lab, OLD)
    assert f"The playbook upgrade moves it to {SLURM}" in run.text
    assert run.changed == set()


def test_a_source_with_another_checksum_is_not_built(play, mirror):
    wrong = mirror.variables["slurm_checksums"] | {TARBALL: "0" * 64}
    run = play(upgrade, OLD, slurm_checksums=wrong, slurm_mirror=str(mirror.folder), fails=True)
    assert f"{TARBALL}: FAILED" in run.failures["head"]
    assert "could not be had" in run.failures["c1"]
    assert lab.packages("head", "slurm-smd*") == {}
    assert lab["head"].file("/opt/gpufleet/packages/lock").mode == 0o600


def test_upgrade_moves_every_daemon_after_a_backup(play):
    assert f"from packages to {SLURM}" in play(upgrade, OLD, "--check").text
    assert "Slurm was moved on c1,head" in play(upgrade, OLD).text

    for name, daemons in (("head", ("slurmdbd", "slurmctld")), ("c1", ("slurmd",))):
        lab[name].check_output(f"dpkg --purge {' '.join(daemons)}")
        assert lab.packages(name, "slurm-wlm*", "libslurm*") == {}
        for daemon in daemons:
            assert lab.packages(name, f"slurm-smd-{daemon}") == {f"slurm-smd-{daemon}": f"{SLURM}-1"}
            pid = lab[name].check_output(f"systemctl show --value -p MainPID {daemon}")
            assert lab[name].check_output(f"readlink /proc/{pid}/exe") == f"/usr/sbin/{daemon}"
    backup = f"/var/backups/gpufleet-slurm/before-{SLURM}"
    assert lab["head"].file(f"{backup}/accounting.sql").contains("'before'")
    assert "slurmctld/job_state" in lab["head"].check_output(f"tar --list --file={backup}/state.tar")
    assert queue() == ["under RUNNING", "behind PENDING"]
    assert lab.states()["c1"].startswith(("mixed", "allocated"))


def test_the_jobs_end_well_and_the_accounting_is_whole(jobs):
    lab["head"].check_output("touch /srv/shared/go")
    wait_until(lambda: not queue())
    assert lab["c1"].file("/var/tmp/result").content_string.splitlines()[-1] == "kept"
    recorded = partial(lab.run, "sacct --allocations --noheader --parsable2 --format=JobName,State")
    wait_until(
        lambda: recorded().split() == [f"{name}|COMPLETED" for name in ("before", "under", "behind")], 60
    )
    assert lab.states() == {"c1": "idle"}


def test_a_new_node_gets_the_packages_from_the_controller_and_has_nvml_and_pmix(play):
    play(lab, "--limit=g0", slurm_mirror=f"{MIRROR}/nothing")
    assert lab.packages("g0", "debhelper") == {}
    assert "L4" in lab.run("timeout 90 srun --gres=gpu:1 nvidia-smi -L")
    assert sorted(lab.run("timeout 90 srun -N2 --mpi=pmix printenv PMIX_RANK").split()) == ["0", "1"]


def test_the_cluster_records_its_slurm_and_then_nothing_is_due(play):
    play(lab)
    assert json.loads(lab["head"].file("/var/lib/gpufleet/stack.json").content)["versions"]["slurm"] == SLURM
    assert play(lab, slurm_version="").changed == set()
    assert "No member needs another Slurm" in play(upgrade).text
