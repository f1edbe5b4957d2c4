"""The accounting in a backup, on real MariaDB 10.11 and 11.8: dumps, binary logs and loading them."""

import json
import shlex

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state import node_program
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.templates import render

from tests.lab import host, slurm_sandbox

pytestmark = pytest.mark.skipif(bool(host.obstacle()), reason=f"the lab needs {host.obstacle()}")

FOLDER = "/var/lib/gpufleet-backup/accounting"
START = (
    "(mariadbd --user=mysql >/dev/null 2>&1 &); until mariadb-admin ping >/dev/null 2>&1; do sleep 0.2; done"
)


class Controller:
    def __init__(self, box):
        self.box, self.staged = box, None

    def call(self, expression):
        imports = "import json, pathlib; from gpufleet._slurm.backup.accounting import *"
        script = f"{imports}; folder = pathlib.Path({FOLDER!r}); print(json.dumps({expression}))"
        return json.loads(self.box.output(f"PYTHONPATH=/node.pyz python3 -c {shlex.quote(script)}"))

    def sql(self, statements):
        return self.box.output(f"mariadb --skip-column-names -e {shlex.quote(statements)}")

    def record(self, jobs, size=10):
        self.sql(
            f"USE acct; INSERT INTO c_job_table (script) SELECT REPEAT('é', {size}) FROM seq_1_to_{jobs}"
        )

    def stage(self):
        self.staged = self.call(f"stage('acct', folder, {self.staged!r})")
        return self.staged["dump"]

    def contents(self):
        return self.sql("SELECT COUNT(*), SUM(CRC32(CONCAT(id, script))) FROM acct.c_job_table")


@pytest.fixture(params=["bookworm", "trixie"])
def controller(request, tmp_path):
    host.write(tmp_path / "upper/etc/mysql/conf.d/tuning.cnf", render("slurm/mariadb.cnf"))
    (tmp_path / "upper/node.pyz").write_bytes(node_program.archive("_slurm.backup.accounting"))
    with slurm_sandbox.started(request.param, tmp_path) as box:
        box.output(f"mkdir -p {FOLDER} && install -d -o mysql /run/mysqld && {START}")
        yield Controller(box)


def test_logs_go_on_from_one_dump_until_they_outweigh_it_and_all_of_it_loads(controller):
    controller.sql("CREATE DATABASE acct; CREATE TABLE acct.tres_table (id INT)")
    assert not controller.call("has_history('acct')")
    controller.sql("CREATE TABLE acct.c_job_table (id SERIAL, script LONGTEXT CHARSET utf8mb4)")
    controller.record(100)
    first = controller.stage()
    controller.box.output(
        f"mariadb-admin shutdown; while pgrep -x mariadbd -r S,R,D; do sleep 0.2; done; {START}"
    )
    controller.record(100)
    assert (controller.stage(), controller.call(f"needs_new_dump(folder, {controller.staged!r})")) == (
        first,
        False,
    )

    for _ in range(5):
        controller.record(100, size=70_000)
    assert (controller.stage(), controller.call(f"needs_new_dump(folder, {controller.staged!r})")) == (
        first,
        True,
    )
    controller.call("dump('acct')")
    controller.record(100)
    assert controller.stage() != first
    controller.sql("FLUSH BINARY LOGS; UPDATE acct.c_job_table SET script = 'done' WHERE id < 50")
    controller.stage()
    assert len(controller.sql("SHOW BINARY LOGS").splitlines()) == 2
    assert len(controller.box.output(f"ls {FOLDER}").split()) == 3

    copied = controller.contents()
    controller.record(1)
    controller.call(f"load(folder, {controller.staged!r})")
    assert (controller.contents(), controller.call("has_history('acct')")) == (copied, True)
