import json
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.program import REFUSED
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._roles.node_health.role import ROLE
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state import node_program

from tests.unit.builders import H100, host, run, unit
from tests.unit.roles.outcomes import fingerprints_after, is_idle

SETTINGS = "/etc/gpufleet/health.json"
TIMER, WATCH = "gpufleet-health.timer", "gpufleet-xid-watch.service"


def install(on_the_bus=8, before=None, programs=(), declared_gpus=None, facts=(), **options):
    variables = {f"node_health_{name}": value for name, value in options.items()}
    texts = {SETTINGS: before and json.dumps({"format": 1, "expected_gpus": before})}
    node = {"gpus": [H100] * on_the_bus, "texts": texts, "programs": list(programs), **dict(facts)}
    return run(ROLE, {"fleet_gpu_count": declared_gpus, **variables}, **node)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ({"on_the_bus": 4, "declared_gpus": 8}, 4),
        ({"on_the_bus": 7, "before": 8, "declared_gpus": 8}, 8),
        ({"on_the_bus": 0, "before": 1}, 1),
        ({"on_the_bus": 4, "before": 8, "declared_gpus": 4}, 4),
        ({"on_the_bus": 7, "before": 8, "expected_gpus": 7}, 7),
    ],
)
def test_a_wrong_inventory_drains_no_new_node_and_a_lost_gpu_is_not_forgotten(node, expected):
    assert json.loads(install(**node).texts[SETTINGS])["expected_gpus"] == expected


def test_single_codes_are_stored_with_their_kind():
    stored = json.loads(install(ignore=[109, "pcie", "sxid:22013", "xid:109"]).texts[SETTINGS])
    assert stored["ignore"] == ["pcie", "sxid:22013", "xid:109"]


def test_it_needs_gpus_or_slurm_and_a_node_without_slurm_gets_no_hook():
    assert is_idle(install(on_the_bus=0))
    assert SETTINGS in install(on_the_bus=0, programs=["slurmd"]).texts
    assert not any("slurm" in path for path in install().texts)
    assert "/etc/slurm/health.d/gpufleet" in install(programs=["slurmd"]).texts


@pytest.mark.parametrize(
    "given",
    [{"ignore": ["xids"]}, {"max_drained": "some"}, {"interval": 1}, {"metrics_file": "/etc/passwd"}],
)
def test_a_bad_variable_is_named(given):
    with pytest.raises(Refusal, match=f"node_health_{next(iter(given))}"):
        install(**given)


def test_the_archive_holds_all_that_it_imports_and_is_always_the_same(tmp_path):
    archive = tmp_path / "health.pyz"
    [program] = (each for each in install().of("files") if each.path.endswith(archive.name))
    archive.write_bytes(program.content)
    script = (
        "import sys; sys.path[:0] = sys.argv[1:]; import gpufleet._health.program as w; print(w.__file__)"
    )
    imported = subprocess.check_output([sys.executable, "-ISc", script, archive], text=True)
    assert imported.startswith(str(archive))
    assert node_program.archive(program.module) == archive.read_bytes()


def test_a_converged_node_is_left_alone_and_a_stopped_or_stale_unit_is_started():
    converged = {"fingerprints": fingerprints_after(install())}
    assert is_idle(install(facts=converged))
    units = {TIMER: unit(active=False), WATCH: unit(stale=True)}
    assert install(facts=converged | {"units": units}).units == {TIMER: "started", WATCH: "restarted"}


def test_the_nodes_spread_their_checks_over_a_tenth_of_the_interval():
    timer = install(interval="305").texts[f"/etc/systemd/system/{TIMER}"]
    assert "OnUnitInactiveSec=305\nRandomizedDelaySec=30\n" in timer


def test_a_node_that_has_the_check_takes_new_settings_without_any_gpu():
    assert json.loads(install(on_the_bus=0, before=8, expected_gpus=0).texts[SETTINGS])["expected_gpus"] == 0


def test_a_new_program_makes_the_watch_stale():
    [program] = (each.path for each in install().of("files") if each.path.endswith(".pyz"))
    assert program in ROLE.configured(host()).query["units"][WATCH]


@pytest.mark.parametrize(
    ("hook", "status", "fails"),
    [("prolog", 0, False), ("prolog", REFUSED, True), ("prolog", 127, False), ("epilog", 127, False)],
)
def test_a_hook_fails_only_where_the_check_refuses_the_job(hook, status, fails):
    script = install(programs=["slurmd"]).texts[f"/etc/slurm/{hook}.d/00-gpufleet-health"]
    script = f"check() {{ return {status}; }}\n" + script.replace("/usr/bin/systemd-cat", "check")
    assert bool(subprocess.run(["sh", "-c", script], check=False).returncode) == fails
