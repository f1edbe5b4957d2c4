import json
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.node.test_storage import disk
from tests.unit.roles.storage_nodes import DATA, RECORD, mount


def recorded(mounts, scratch=""):
    work = mount(mounts, scratch, disks=[disk()], programs=["mount.lustre"])
    return json.loads(work.texts[RECORD])["mounts"]


def entry(**change):
    return recorded([{**DATA, **change}])["/data"]


@pytest.mark.parametrize(
    ("change", "kind", "source"),
    [
        ({"path": "/data/"}, "nfs", "files:/srv"),
        ({"server": "2001:db8::1"}, "nfs", "[2001:db8::1]:/srv"),
        ({"type": "efs", "export": None}, "nfs", "files:/"),
        ({"type": "filestore", "export": "share1"}, "nfs", "files:/share1"),
        ({"type": "lustre", "export": "abcdefgh"}, "lustre", "files@tcp:/abcdefgh"),
        ({"type": "lustre", "server": "a@o2ib:b@o2ib1"}, "lustre", "a@o2ib:b@o2ib1:/srv"),
    ],
)
def test_the_source_has_the_form_of_its_type(change, kind, source):
    assert (entry(**change)["type"], entry(**change)["source"]) == (kind, source)


def test_an_option_takes_the_place_of_the_vendors_on_the_same_subject():
    found = entry(type="efs", options=["vers=4.0,soft", "resvport", "timeo=150", "ro"])["options"]
    assert found == "vers=4.0,rsize=1048576,wsize=1048576,soft,timeo=150,retrans=2,resvport,ro"
    assert entry(type="lustre", options="noatime, localflock")["options"] == "noatime,localflock"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(
            ({"path": path}, "[0].path is")
            for path in ("/", "data", "/a/../etc", "/a b", "/%h", "/a\n", None)
        ),
        ({"server": None}, "[0].server is empty. If it comes from a Terraform output"),
        *(({"server": each}, "[0].server is") for each in ("a:/b", "-o", "a@tcp", ["a"], "fe80::1%h")),
        ({"export": ""}, "Give the exported folder"),
        ({"export": "/a\nExecStart=x"}, "[0].export is"),
        ({"type": "cifs"}, "Use nfs, efs, filestore, lustre"),
        ({"opts": "ro"}, "has 'opts'"),
        ({"options": ["ro\n[Unit]"]}, "Give mount options"),
        *(({"options": [each]}, "Leave it out") for each in ("bg", "x-systemd.automount", "noauto")),
    ],
)
def test_a_bad_entry_is_named(change, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        recorded([{**DATA, **change}])


@pytest.mark.parametrize(
    ("mounts", "scratch", "message"),
    [
        ([DATA, DATA], "", "/data twice"),
        ([DATA], "/data/tmp", "/data/tmp within /data"),
        (DATA, "", "not a list"),
        (["/data"], "", "not a mapping"),
        ([], True, "shared_storage_scratch is 'True'"),
    ],
)
def test_what_does_not_fit_together_is_refused(mounts, scratch, message):
    with pytest.raises(Refusal, match=message):
        recorded(mounts, scratch)


def test_a_common_prefix_is_no_nesting():
    assert list(recorded([DATA], "/data2")) == ["/data", "/data2"]
