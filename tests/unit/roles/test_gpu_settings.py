import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu import settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._gpu.settings import Settings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._state.items import Absent

from tests.unit.builders import H100, driver, unit
from tests.unit.roles.gpu_stack import IDLE, JOB, VERSION, fingerprints, held_back, run_driver
from tests.unit.roles.partitioned import HALVES, gpu, showing

STORED, FOLDER = "/etc/gpufleet/gpu-settings.json", "/usr/local/lib/gpufleet-gpu-settings"
UNIT = "gpufleet-gpu-settings.service"
UNIT_FILE, PROGRAM = f"/etc/systemd/system/{UNIT}", f"{FOLDER}/enforce.pyz"
REFRESH, SPEC, CHANGED = "nvidia-cdi-refresh.service", "/var/run/cdi/nvidia.yaml", "/run/gpufleet-mig-changed"
NEW = {UNIT: unit(active=False, enabled=False)}
# The GPUs are checked only after these states, and here they stay as they are.
UP_TO_THE_UNIT = 6


def converge(*cards, stored=None, **given):
    cards = cards or [gpu(), gpu()]
    facts = showing(*cards)
    if given.get("nvidia_driver_mig") is None:
        del facts["mig"]
    if stored:
        given["texts"] = {STORED: settings.dumps(stored)}
        given["changed_at"] = {UNIT_FILE: 1.0, **given.get("changed_at", {})}
    return run_driver(gpus=[H100] * len(cards), **facts | given)


def applied(work):
    return settings.loads(work.details["settings"]) if "gpu_settings" in work.events else None


def at_boot(work):
    return settings.loads(work.texts[STORED]) if STORED in work.texts else None


def summaries(work):
    return [state.event.summary for state in work.states if state.event]


def test_new_settings_are_applied_and_then_kept_for_the_next_boot():
    work = converge(
        nvidia_driver_power_limit="500", nvidia_driver_mig={1: HALVES}, units=NEW, states=UP_TO_THE_UNIT
    )
    assert applied(work) == at_boot(work) == Settings(500, {"1": HALVES})
    assert summaries(work) == ["GPU 1: MIG 3g.40gb, 3g.40gb; a power limit of 500 W"]
    assert [each.path for each in work.differences[-1].files] == [PROGRAM, UNIT_FILE, STORED]
    assert (work.states[-1].event, work.units) == (None, {UNIT: None})


def test_a_converged_node_needs_nothing_even_while_it_is_busy():
    card, node = (
        gpu(HALVES, watts=500),
        {
            "nvidia_driver_power_limit": 500,
            "nvidia_driver_mig": HALVES,
            "stored": Settings(500.0, HALVES),
            **IDLE,
        },
    )
    work = converge(card, fingerprints=fingerprints(converge(card, **node)), **node)
    assert (any(work.differences), work.events, work.notices) == (False, [], [])


@pytest.mark.parametrize(
    ("options", "card", "words"),
    [
        ({"nvidia_driver_power_limit": 800}, gpu(), "is 800, and GPU 0 (H100) takes 200 to 700 W"),
        ({"nvidia_driver_power_limit": 199.99}, gpu(), "takes 200 to 700 W"),
        ({"nvidia_driver_power_limit": 300}, gpu(power_limit_range=None), "has no limit that can be set"),
        ({"nvidia_driver_mig": HALVES}, gpu(mig_mode=None), "has no MIG"),
        ({"nvidia_driver_mig": ["3g.20gb"]}, gpu(), "has only the profiles 1g.10gb, 1g.10gb+me,"),
        (
            {"nvidia_driver_mig": [*HALVES, "1g.10gb"]},
            gpu(),
            "Of its 8 memory slices, 1g.10gb takes 1 (at most 7)",
        ),
        ({"nvidia_driver_mig": {1: HALVES}}, gpu(), "names GPU 1, and this node's last is 0"),
        *(
            ({"nvidia_driver_power_limit": bad}, gpu(), "Write watts")
            for bad in (0, -5, True, "500W", "nan", [500], 1.234)
        ),
        *(
            ({"nvidia_driver_mig": bad}, gpu(), "in place of a list")
            for bad in (True, False, "3g.40gb", {0: None})
        ),
        *(
            ({"nvidia_driver_mig": [bad]}, gpu(), "no profile's name")
            for bad in (9, "3g.40gb\n", "1c.3g.40gb", "-dgi", [])
        ),
        *(
            ({"nvidia_driver_mig": {bad: []}}, gpu(), "no GPU's index")
            for bad in ("all", -1, "0-3", "01", True)
        ),
    ],
)
def test_an_impossible_request_is_refused_also_on_a_busy_node(options, card, words):
    with pytest.raises(Refusal) as refusal:
        converge(card, **options, **IDLE)
    assert words in str(refusal.value)


def test_mig_off_is_no_error_on_a_gpu_without_it():
    assert converge(gpu(mig_mode=None), nvidia_driver_mig=[]).events == []


@pytest.mark.parametrize("before", [None, ["7g.80gb"]])
def test_a_busy_node_gets_the_limit_and_keeps_its_layout_also_at_boot(before):
    work = converge(
        gpu(before),
        nvidia_driver_power_limit=500,
        nvidia_driver_mig=HALVES,
        stored=Settings(600.0, before),
        states=UP_TO_THE_UNIT,
        **IDLE,
    )
    assert (applied(work), at_boot(work)) == (Settings(500, None), Settings(500, before))
    assert "MIG change of GPU 0 is pending" in held_back(work)[0]


def test_a_layout_that_is_held_back_installs_no_unit():
    work = converge(nvidia_driver_mig=HALVES, units=NEW, **JOB)
    assert (work.events, at_boot(work), work.units) == ([], None, {})


def test_the_same_profiles_in_other_places_are_a_change():
    """The next boot would give them other device files than Slurm has on record."""
    card = gpu(["3g.40gb"])
    card["partitioning"]["instances"][0]["start"] = 4
    assert summaries(converge(card, nvidia_driver_mig=["3g.40gb"], states=UP_TO_THE_UNIT)) == [
        "GPU 0: MIG 3g.40gb"
    ]


@pytest.mark.parametrize(("mig", "is_held"), [([], True), (["7g.80gb"], False)])
def test_mig_is_turned_off_only_while_fabric_manager_runs(mig, is_held):
    units = {"nvidia-fabricmanager.service": unit(active=False)}
    work = converge(gpu(HALVES), nvidia_driver_mig=mig, switches=4, units=units, states=UP_TO_THE_UNIT)
    assert (bool(held_back(work)), applied(work) is None) == (is_held, is_held)


@pytest.mark.parametrize("hindrance", [{"nvidia_driver_reboot": False}, JOB])
def test_a_mode_that_waits_for_a_reboot_is_reported_until_one_is_allowed(hindrance):
    waiting, node = (
        gpu(mig_mode_pending=True),
        {"nvidia_driver_mig": HALVES, "stored": Settings(mig=HALVES)},
    )
    work = converge(waiting, **node, **hindrance)
    assert (work.events, at_boot(work)) == ([], Settings(mig=HALVES))
    assert "A reboot is pending" in held_back(work)[0]
    assert converge(waiting, **node).events == ["gpu_settings", "mig_reboot"]


def test_a_new_mode_that_needs_a_forbidden_reboot_is_kept_for_the_next_boot():
    work = converge(
        gpu(mig_mode_pending=True),
        nvidia_driver_mig=HALVES,
        nvidia_driver_reboot=False,
        done={"gpu_settings": None},
    )
    assert ("mig_reboot" in work.events, at_boot(work)) == (False, Settings(mig=HALVES))
    assert "A reboot is pending" in held_back(work)[0]


def test_a_reboot_that_did_not_bring_the_mode_is_not_repeated():
    with pytest.raises(Refusal, match="journalctl"):
        converge(
            gpu(mig_mode_pending=True),
            nvidia_driver_mig=HALVES,
            done={"gpu_settings": None, "mig_reboot": None},
        )


def test_what_is_unset_leaves_the_next_boot():
    work = converge(gpu(HALVES, watts=500), nvidia_driver_power_limit=500, stored=Settings(500.0, HALVES))
    assert (work.events, at_boot(work)) == ([], Settings(500, None))
    assert "last only until the next boot" in work.notices[0]


def test_the_unit_goes_once_nothing_is_set():
    work = converge(stored=Settings(500.0, HALVES))
    assert [(each.name, each.state, each.enabled) for each in work.of("units")] == [(UNIT, "stopped", False)]
    assert work.differences[-1].files == [Absent(STORED), Absent(FOLDER), Absent(UNIT_FILE)]


def test_nothing_new_is_kept_while_the_driver_waits_for_a_reboot():
    waiting = {"driver": driver("580.65.06", VERSION), "nvidia_driver_reboot": False}
    work = converge(nvidia_driver_mig=HALVES, stored=Settings(500.0, ["7g.80gb"]), **waiting)
    assert (work.events, at_boot(work)) == ([], Settings(None, ["7g.80gb"]))
    assert "MIG layout are pending" in held_back(work)[-1]


def test_an_upgrade_leaves_the_settings_as_they_are():
    work = converge(nvidia_driver_mig=HALVES, stored=Settings(500.0), upgrading=True)
    assert (work.events, at_boot(work)) == ([], None)


@pytest.mark.parametrize("mode", ["baking", "check_mode"])
def test_without_a_working_driver_an_image_or_a_check_run_gets_the_unit(mode):
    absent = {"status": "absent", "error": "nvidia-smi is not on PATH", "gpus": []}
    work = converge(
        nvidia_driver_power_limit=500, nvidia_driver_mig=HALVES, smi=absent, units=NEW, **{mode: True}
    )
    assert (work.events, at_boot(work), work.units) == ([], Settings(500, HALVES), {UNIT: None})


@pytest.mark.parametrize(("text", "words"), [("[", "damaged"), ('{"format": 2}', "Upgrade")])
def test_stored_settings_that_cannot_be_read_are_not_replaced(text, words):
    with pytest.raises(Refusal, match=words):
        converge(nvidia_driver_power_limit=500, texts={STORED: text})


@pytest.mark.parametrize(("written", "units"), [(100, {REFRESH: "restarted"}), (300, {}), (None, {})])
def test_cdi_is_refreshed_even_if_the_run_that_changed_mig_was_killed(written, units):
    times = {SPEC: written, CHANGED: 200}
    assert (
        converge(gpu(HALVES), nvidia_driver_mig=HALVES, stored=Settings(mig=HALVES), changed_at=times).units
        == units
    )


def test_an_old_specification_that_no_service_keeps_is_reported():
    facts = {"changed_at": {SPEC: 100, CHANGED: 200}, "units": {REFRESH: unit(exists=False, enabled=False)}}
    work = converge(gpu(HALVES), nvidia_driver_mig=HALVES, **facts)
    assert (work.units, "nvidia-ctk cdi generate" in work.notices[0]) == ({}, True)


def test_the_unit_is_not_started_where_it_would_change_a_busy_nodes_layout():
    node = {
        "nvidia_driver_mig": HALVES,
        "stored": Settings(mig=HALVES),
        "units": {UNIT: unit(active=False)},
        **IDLE,
    }
    assert converge(gpu(["7g.80gb"]), **node).units == {}
    assert converge(gpu(HALVES), **node).units == {UNIT: "started"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nvidia_driver_power_limit": 500}, "has not kept the power limit"),
        ({"nvidia_driver_mig": HALVES}, "journalctl"),
    ],
)
def test_settings_that_did_not_hold_fail_the_run(options, words):
    with pytest.raises(Refusal, match=words):
        converge(gpu(), done={"gpu_settings": None}, **options)


def test_the_boot_units_program_needs_nothing_but_its_own_files(tmp_path):
    [program] = (each for each in converge(nvidia_driver_power_limit=700).of("files") if each.path == PROGRAM)
    (tmp_path / "enforce.pyz").write_bytes(program.content)
    script = "import sys; sys.path.append('enforce.pyz'); from gpufleet._gpu.enforce import main"
    subprocess.run([sys.executable, "-IS", "-c", script], cwd=tmp_path, check=True)


def test_the_boot_unit_runs_before_a_monitoring_agent_opens_the_gpus():
    lines = converge(nvidia_driver_power_limit=700).texts[UNIT_FILE].splitlines()
    later = " ".join(line.removeprefix("Before=") for line in lines if line.startswith("Before=")).split()
    assert {"google-cloud-ops-agent-opentelemetry-collector.service", "datadog-agent.service"} <= set(later)


def test_a_layout_that_the_gpus_were_not_given_stays_out_of_the_boot_unit():
    work = converge(
        nvidia_driver_power_limit=700,
        nvidia_driver_mig=HALVES,
        done={"gpu_settings": {"held_mig_back": True}},
    )
    assert at_boot(work) == Settings(700, None)
    assert "in use a moment ago" in work.notices[-1]
