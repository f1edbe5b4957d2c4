import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.builders import KERNEL, slurm_state, unit, workload
from tests.unit.node.test_storage import disk
from tests.unit.roles.outcomes import commands, folders, guarded, is_idle, removed
from tests.unit.roles.storage_nodes import DATA, PROGRAM, RECORD, SERVICE, mount

MOVED = {**DATA, "server": "other"}
MOUNT, AUTOMOUNT = "/etc/systemd/system/data.mount", "/etc/systemd/system/data.automount"
IN_SLURM = {"workload": workload(schedulers=["slurm"])}
STARTED = [("data.automount", "started"), ("data.mount", "started")]


def unmounted(mounts, after):
    """The role's second pass, after its tasks have stopped the units."""
    stopped = unit(active=False, enabled=False)
    place = {
        "mounted": None,
        "is_covered": False,
        "folder": {"entries": [], "is_locked": True},
        "units": dict.fromkeys(("data.mount", "data.automount"), stopped),
    }
    return mount(mounts, after=after, place=place, done={"unmount": {}})


def is_untouched(found):
    return is_idle(found) and not (found.details["unmount"] or found.details["stop"])


def test_a_new_mount_is_tried_locked_and_started_after_its_automount():
    found = mount()
    assert (found.events, list(found.details["new"])) == (["unmount"], ["/data"])
    assert (list(folders(found)), commands(found)) == (["/data"], ["chattr +i /data"])
    assert list(found.texts) == [RECORD, AUTOMOUNT, MOUNT]
    assert list(found.units.items()) == STARTED
    assert guarded(found)["units"] == ["data.mount"]


def test_no_mount_changes_before_the_servers_are_tried():
    found = mount([MOVED], after=mount())
    trial = next(number for number, state in enumerate(found.states) if state.event)
    assert not any(found.differences[: trial + 1])
    assert MOUNT in found.texts


def test_slurmd_waits_for_a_mount_and_the_boot_does_not():
    text = mount().texts[MOUNT]
    assert "\nBefore=slurmd.service" in text
    assert "nofail\nTimeoutSec=30\n" in text


def test_a_converged_node_only_has_its_server_asked():
    both = {"scratch": "/scratch", "disks": [disk(), disk()]}
    found = mount(after=mount(**both), **both)
    assert is_untouched(found)
    assert (found.events, list(found.details["mounted"]), found.details["new"]) == (
        ["unmount"],
        ["/data"],
        {},
    )


def test_nothing_asked_for_is_nothing_done():
    assert is_untouched(mount([]))
    assert mount([]).events == []


def test_check_mode_starts_no_unit_that_is_not_written():
    assert mount(check_mode=True).units == {}


@pytest.mark.parametrize(("os", "client"), [("debian 12", "nfs-common"), ("rocky 9.6", "nfs-utils")])
def test_packages_follow_the_need(os, client):
    assert mount(os=os).packages == ["e2fsprogs", client]
    assert mount([], "/scratch", disks=[disk()], os=os).packages == ["e2fsprogs"]
    assert mount([], "/scratch", disks=[disk(), disk()], os=os).packages == ["e2fsprogs", "mdadm"]


def test_lustres_client_is_there_or_named():
    fsx = [{**DATA, "type": "lustre"}]
    assert mount(fsx, programs=["mount.lustre"]).packages == ["e2fsprogs"]
    assert mount(fsx, lustre=["modules-KERNEL", "utils=2.15"]).packages[1:] == [
        f"modules-{KERNEL}",
        "utils=2.15",
    ]
    with pytest.raises(Refusal, match=r"has no mount\.lustre"):
        mount(fsx)
    with pytest.raises(Refusal, match="Give name or name=version"):
        mount(fsx, lustre=["--nogpgcheck"])


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"in_fstab": True}, "/etc/fstab has an entry"),
        ({"folder": {"entries": ["thesis"], "is_locked": False}}, r"hide what is in it \(thesis\)"),
        ({"is_covered": True, "mounted": "/dev/sdb"}, "/dev/sdb is there already"),
        ({"texts": {"data.mount": "[Mount]", "data.automount": None}}, "data.mount is not this role's"),
        ({"obstacle": "/data is a symbolic link"}, "symbolic link"),
    ],
)
def test_a_place_that_is_taken_is_refused(place, message):
    with pytest.raises(Refusal, match=message):
        mount(place=place)


@pytest.mark.parametrize("mounts", [[MOVED], []])
@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({**IN_SLURM, "slurm_state": slurm_state("IDLE")}, "Drain it"),
        ({**IN_SLURM, "slurm_state": slurm_state("IDLE"), "place": {"mounted": None}}, "Drain it"),
        ({"place": {"users": ["rsync (pid 7)"]}}, "used by rsync (pid 7)"),
        ({"done": {"unmount": {}}}, "in use a moment ago"),
    ],
)
def test_a_change_or_removal_waits_and_says_so(mounts, given, why):
    found = mount(mounts, after=mount(), **given)
    assert is_untouched(found)
    assert why in found.notices[0]
    assert MOUNT in guarded(found)["files"]


def test_a_drained_node_changes_its_mount_after_a_trial():
    found = mount([MOVED], after=mount(), **IN_SLURM, slurm_state=slurm_state("IDLE+DRAIN"))
    assert (found.details["new"]["/data"]["source"], found.details["mounted"]) == ("other:/srv", {})
    assert (found.details["unmount"], found.details["stop"]) == (
        ["data.mount"],
        ["data.mount", "data.automount"],
    )

    found = unmounted([MOVED], mount())
    assert (list(found.texts), removed(found), commands(found)) == ([RECORD, MOUNT], [], [])
    assert list(found.units.items()) == STARTED


def test_a_removal_leaves_no_file_and_no_lock():
    first = mount(scratch="/scratch", disks=[disk()])
    assert mount([], after=first).events == ["unmount"]

    found = unmounted([], first)
    assert commands(found) == ["chattr -i /data", "chattr -i /scratch"]
    units = [MOUNT, AUTOMOUNT, "/etc/systemd/system/scratch.mount"]
    assert removed(found) == [*units, RECORD, PROGRAM, SERVICE]  # A killed run still finds its units' record.
    assert guarded(found)["files"] == []


def test_an_edited_unit_is_put_right_without_unmounting():
    found = mount(after=mount(), edits={MOUNT: "[Mount]\n"}, **IN_SLURM)
    assert (list(found.texts), found.units, found.details["stop"]) == ([MOUNT], {}, [])


def test_a_lost_record_is_written_again():
    assert list(mount(after=mount(), edits={RECORD: None}).texts) == [RECORD]


def test_no_automount_is_started_over_its_mount():
    units = {"data.mount": unit(), "data.automount": unit(active=False)}
    assert mount(after=mount(), place={"units": units}).units == {}


def test_a_node_without_local_disks_says_so():
    found = mount([], "/scratch")
    assert is_untouched(found)
    assert "no instance-store" in found.notices[0]


def test_a_disk_with_data_is_refused():
    with pytest.raises(Refusal, match="no disk was touched"):
        mount([], "/scratch", disks=[disk(), disk(type="xfs")])


def test_a_disk_that_reads_as_noise_is_taken_only_with_leave():
    noisy = {"mounts": [], "scratch": "/scratch", "disks": [disk(content="noise")]}
    assert SERVICE in mount(**noisy, noise_is_blank=True).texts
    with pytest.raises(Refusal, match="no disk was touched"):
        mount(**noisy)


def test_a_check_run_shows_a_change_though_it_has_unmounted_nothing():
    found = mount([MOVED], after=mount(), check_mode=True, done={"unmount": {}})
    assert (list(found.texts), found.notices) == ([RECORD, MOUNT], [])


def test_a_check_run_does_not_look_at_a_mount_that_it_would_remove():
    assert mount([], after=mount(), check_mode=True).of("commands") == []


def test_an_automount_is_not_part_of_the_early_boot():
    assert "\nDefaultDependencies=no\n" in mount().texts[AUTOMOUNT]
