"""Which server the action `_kubernetes_node` would ask, and with what. Nothing is contacted."""

import json
import ssl
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cluster.plugins.action._kubernetes_node import ActionModule

OWN, OTHER = "https://own.test", "https://other.test"
TERRAFORMS = {
    "KUBE_HOST": OTHER,
    "KUBE_INSECURE": "true",
    "KUBE_TOKEN": "terraform",
    "KUBE_CTX": "other",
    "KUBE_CTX_CLUSTER": "other",
    "KUBE_CTX_AUTH_INFO": "other",
    "KUBE_IN_CLUSTER_CONFIG": "true",
    "KUBE_CONFIG_PATH": "config",
    "KUBE_CONFIG_PATHS": "config",
}


@pytest.fixture
def access(tmp_path, monkeypatch):
    def find(environment, **settings):
        config = {
            "current-context": "own",
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "clusters": [{"name": "own", "cluster": {"server": OWN}}],
            "users": [{"name": "own", "user": {"token": "own"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        api = ActionModule._api(
            SimpleNamespace(_setting=settings.get, _variables={"inventory_dir": tmp_path})
        )
        return api.url, api.headers["Authorization"], api.tls.verify_mode

    return find


@pytest.mark.parametrize(
    "environment",
    [
        *({name: value} for name, value in TERRAFORMS.items()),
        *(
            {"K8S_AUTH_HOST": host, "K8S_AUTH_API_KEY": "awx", "K8S_AUTH_VERIFY_SSL": "false"}
            for host in (OWN, OTHER)
        ),
    ],
)
def test_the_environment_changes_nothing_about_a_named_kubeconfig(access, environment):
    assert access(environment, kubernetes_agent_kubeconfig="config") == (OWN, "Bearer own", ssl.CERT_REQUIRED)


def test_awxs_credential_serves_where_no_kubeconfig_is_named(access):
    environment = {**TERRAFORMS, "K8S_AUTH_HOST": "https://awx.test", "K8S_AUTH_API_KEY": "awx"}
    assert access(environment) == ("https://awx.test", "Bearer awx", ssl.CERT_REQUIRED)
