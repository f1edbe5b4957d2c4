import subprocess

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.identity import PROBE, Answer, check
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

UUID, SWAPPED = "00112233-4455-6677-8899-aabbccddeeff", "33221100-5544-7766-8899-aabbccddeeff"
OTHER = "99999999-4455-6677-8899-aabbccddeeff"
STRANGE = {"id": "x", "mark": "of another machine"}


def host(provider, identifier, **more):
    return {"fleet_provider": provider, "fleet_id": identifier, **more}


@pytest.mark.parametrize(
    ("declared", "right", "wrong"),
    [
        (host("aws", "i-0a"), Answer(board_asset_tag="i-0a"), Answer(board_asset_tag="i-0b")),
        (host(None, "i-0a"), Answer(cloud_init="i-0a"), Answer(cloud_init="i-0b")),
        (host("gcp", 123), Answer(cloud_init="123"), Answer(cloud_init="124")),
        (
            host("oci", "ocid1.Instance.a"),
            Answer(cloud_init="ocid1.instance.a"),
            Answer(cloud_init="ocid1.b"),
        ),
        (host("azure", "/vm", fleet_uuid=UUID), Answer(product_uuid=SWAPPED), Answer(product_uuid=OTHER)),
        (
            host("hetzner", "7"),
            Answer(product_serial="7", sys_vendor="hetzner"),
            Answer(product_serial="8", sys_vendor="hetzner"),
        ),
        (  # Bare metal has a UUID of its own.
            host("openstack", UUID, fleet_uuid=UUID),
            Answer(product_uuid=OTHER, cloud_init=UUID),
            Answer(product_uuid=OTHER, cloud_init=OTHER),
        ),
    ],
)
def test_what_the_provider_tells_a_machine_decides_whatever_is_remembered(declared, right, wrong):
    check("gpu-0", declared, Answer(**vars(right) | {"machine_id": "new"}), STRANGE)
    with pytest.raises(Refusal, match="The machine that answers for gpu-0 is"):
        check("gpu-0", declared, wrong, None)


@pytest.mark.parametrize(
    "declared", [host("lambda", "ab12"), host("gcp", "projects/p/instances/x"), host("proxmox", "100")]
)
def test_elsewhere_the_first_answer_counts(declared):
    answer = Answer(product_uuid=UUID, machine_id="m", cloud_init="555")
    check("gpu-0", declared, answer, None)
    check("gpu-0", declared, answer, {"id": "x", "mark": UUID})
    check("gpu-0", declared | {"fleet_reinstalled": "gpu-1,gpu-0"}, answer, STRANGE)
    with pytest.raises(Refusal, match="fleet_reinstalled=gpu-0"):
        check("gpu-0", declared | {"fleet_reinstalled": "gpu-01"}, answer, STRANGE)


def test_the_probe_gives_every_field_and_a_banner_none():
    output = subprocess.run(["sh", "-c", PROBE], capture_output=True, text=True, check=True).stdout
    assert [line.split()[1] for line in output.splitlines()] == list(vars(Answer()))
    assert Answer.of("Welcome\r\nidentity theft is a crime\r\nidentity cloud_init I-0A\r\n") == Answer(
        cloud_init="i-0a"
    )
