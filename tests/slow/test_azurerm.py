"""The Azure SDK against Azurite."""

from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._inventory import limits
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._inventory.backends import azurerm
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._inventory.backends.objects import (
    MissingObject,
)
from azure.storage.blob import ContainerClient, generate_container_sas

from tests.integration.inventory.stores import backend, listed_from, saved, unique, workspaces_read
from tests.integration.inventory.workdir import Workdir, sole_error
from tests.servers import entra as known
from tests.servers.azurite import azurite
from tests.unit.inventory.builders import SAMPLES, load, refused

ENDPOINT = f"https://{known.ACCOUNT}.blob.{known.STORAGE_SUFFIX}"
APPLICATION = {"tenant_id": known.TENANT, "client_id": known.CLIENT, "client_secret": known.CLIENT_SECRET}
MANAGED = APPLICATION | {"resource_group_name": known.GROUP, "subscription_id": known.SUBSCRIPTION}
KEY = {"access_key": known.ACCOUNT_KEY}


@pytest.fixture(scope="module", autouse=True)
def _azurite():
    with known.entra() as cloud, azurite(cloud) as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def container():
    with ContainerClient(
        ENDPOINT, unique(), {"account_name": known.ACCOUNT, "account_key": known.ACCOUNT_KEY}
    ) as client:
        client.create_container()
        client.upload_blob("gpu.tfstate", saved("a"))
        yield client


def source(container, workspaces=None, **config):
    blob = {"storage_account_name": known.ACCOUNT, "container_name": container.container_name}
    return backend("azurerm", blob | {"key": "gpu.tfstate"} | config, workspaces)


@pytest.mark.parametrize(
    "config",
    [KEY, MANAGED, MANAGED | {"resource_group_name": "not-asked", "use_azuread_auth": True}],
    ids=["key", "listed-key", "entra"],
)
def test_a_leased_state_is_listed(tmp_path, container, config):
    container.get_blob_client("gpu.tfstate").acquire_lease()
    listed = listed_from(Workdir(tmp_path), source(container, **config))
    assert listed == ([f"{container.url}/gpu.tfstate"], ["a"])


def test_a_failed_sign_in_prints_one_line(tmp_path, container):
    work = Workdir(tmp_path)
    work.configure(sources=[source(container, **APPLICATION | {"client_secret": "SECRET-stale"})])
    assert "signing in to Azure failed" in sole_error(work.list())


def test_a_sas_that_only_reads_serves_names_but_no_patterns(container, monkeypatch):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    token = generate_container_sas(
        known.ACCOUNT, container.container_name, known.ACCOUNT_KEY, permission="r", expiry=expiry
    )
    monkeypatch.setenv("ARM_SAS_TOKEN", f"?{token}")
    assert list(load(source(container))) == ["a"]
    with refused("AuthorizationPermissionMismatch") as caught:
        load(source(container, "*"))
    assert "sig=" not in str(caught.value)


def test_workspaces_but_no_neighbours(container):
    for name in ("env:prod", "env:staging", "env:nested/state", ".backup"):
        container.upload_blob(f"gpu.tfstate{name}", saved(name))
    assert workspaces_read(source(container, "*", **KEY)) == ["default", "prod", "staging"]


def test_a_missing_blob_can_be_told_from_other_refusals(container):
    config = source(container, **KEY)["backend_config"]
    with pytest.raises(MissingObject, match="absent does not exist"):
        azurerm.open_backend(config, SAMPLES).read_object("absent")
    with refused("ContainerNotFound"):
        load(source(container, container_name="absent", **KEY))
    with refused(r"Azure answered \w*Auth"):
        load(source(container, access_key="c3RhbGU="))
    with refused("the connection for .* failed"):
        load(source(container, storage_account_name="unknown", **KEY))


def test_a_blob_of_several_ranges_and_one_past_the_limit(container, monkeypatch):
    container.upload_blob("gpu.tfstate", saved("large", padding="x" * 40 * 1024**2), overwrite=True)
    assert list(load(source(container, **KEY))) == ["large"]
    monkeypatch.setattr(limits, "MAX_STATE_BYTES", 1000)
    with refused("larger than the limit"):
        azurerm.open_backend(source(container, **KEY)["backend_config"], SAMPLES).read("default")
